/* Copies regions, their totals and thread stacks out of a ledger, with no help from its process,
 * which may be running, stopped or dead. Trusts no byte, and takes time in proportion to the file.
 *
 * Categories, tickets and text are passed on as found: read their tables afterwards, and check
 * them. A stack is a ticket whose own category means nothing; NMT_NO_STACK is none. */
#ifndef NMT_REPORT_LEDGER_REGION_READER_H
#define NMT_REPORT_LEDGER_REGION_READER_H

#include "ledger/region_layout.h"
#include "report/collections.h"
#include "report/ledger/source.h"

/* With NMT_NO_STACK, a category's totals, which include its sites and descendants; otherwise a
 * site's. What a category holds beyond those has no stack. */
struct nmt_total_copy {
    nmt_space space;
    nmt_region_use use;
    nmt_category category;
    nmt_ticket stack;
    nmt_region_totals totals;
};

struct nmt_space_copy {
    nmt_space space;
    uint32_t name; /* text */
};

struct nmt_stack_copy {
    uint64_t base, bytes;
    nmt_category category;
    nmt_ticket stack;    /* that created the thread */
    nmt_stack_form form; /* the bytes of an NMT_STACK_LABEL belong in no total */
    uint32_t tid;        /* or 0 */
};

struct nmt_region_copy {
    nmt_space space;
    nmt_region region;
};

/* Start with zeroed memory. */
struct nmt_region_copies {
    NMT_ARRAY(struct nmt_space_copy) spaces; /* in order, with gaps */
    NMT_ARRAY(struct nmt_total_copy) totals;
    NMT_ARRAY(struct nmt_stack_copy) stacks;

    NMT_ARRAY(struct nmt_region_copy) regions; /* by space, then base */
    bool is_stitched; /* they changed faster than they could be read: each is true, of its moment */
    bool is_incomplete; /* some could not be read */
};

/* Reads all but the regions. False if the source fails or memory runs out. */
bool nmt_region_copies_read_totals(struct nmt_region_copies *copies,
                                   const struct nmt_ledger_source *source);

/* After the above: reads one version of each space. */
bool nmt_region_copies_read_regions(struct nmt_region_copies *copies,
                                    const struct nmt_ledger_source *source);

void nmt_region_copies_free(struct nmt_region_copies *copies);

/* How many bytes of a stack lie in pages that are resident or swapped out. pagemap is a descriptor
 * of its process's /proc/PID/pagemap. */
uint64_t nmt_stack_touched_bytes(int pagemap, const struct nmt_stack_copy *stack);

#endif
