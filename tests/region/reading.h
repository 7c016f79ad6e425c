/* Reads regions as reports do. */
#ifndef NMT_TESTS_REGION_READING_H
#define NMT_TESTS_REGION_READING_H

#include "api/private.h"
#include "ledger/table.h"
#include "report/ledger/region_reader.h"
#include "support.h"

static inline bool read_own_ledger(void *unused, unsigned table, uint32_t offset, void *out,
                                   size_t bytes)
{
    (void)unused;
    return nmt_private()->read_ledger(table, offset, out, bytes);
}

static inline struct nmt_region_copies read_regions(struct nmt_ledger_source source)
{
    struct nmt_region_copies copies = {0};
    assert_true(nmt_region_copies_read_totals(&copies, &source));
    assert_true(nmt_region_copies_read_regions(&copies, &source));
    return copies;
}

static inline struct nmt_region_copies own_regions(void)
{
    return read_regions((struct nmt_ledger_source){read_own_ledger, NULL, UINT64_MAX});
}

static inline uint64_t losses(enum nmt_loss loss)
{
    struct nmt_ledger_header header;
    nmt_private()->read_ledger(NMT_TABLE_HEADER, 0, &header, sizeof header);
    return header.losses[loss];
}

#endif
