/* Where the bytes of a ledger's tables come from: a file, another process, or this one. */
#ifndef NMT_REPORT_LEDGER_SOURCE_H
#define NMT_REPORT_LEDGER_SOURCE_H

#include "ledger/storage.h"

struct nmt_ledger_source {
    /* What the table does not have reads as zeros. False, with errno set, if the source fails. */
    bool (*read)(void *context, unsigned table, uint32_t offset, void *out, size_t bytes);
    void *context;
    uint64_t most_bytes; /* that the tables can have together */
};

/* Every read goes through here. The rules in layout.h rest on each read seeing memory that is no
 * older than the last one saw, which a weakly ordered CPU does not promise by itself. The fence
 * pairs with the writers' releases. */
static inline bool nmt_source_read(const struct nmt_ledger_source *source, unsigned table,
                                   uint32_t offset, void *out, size_t bytes)
{
    nmt_fence();
    return source->read(source->context, table, offset, out, bytes);
}

/* A private copy of a table, for free(). It is aligned for any record, and a NUL follows it. */
#define NMT_COPY(type)                                                                             \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count;                                                                              \
        uint32_t first; /* the number that at[0] has in the table */                               \
    }

/* False, with errno set, if the source fails or memory runs out. The copy is then empty. */
#define NMT_COPY_TABLE(copy, source, table)                                                        \
    (((copy)->at = nmt_source_copy(source, table, sizeof *(copy)->at, &(copy)->count,              \
                                   &(copy)->first)) != NULL)

/* The same for records whose fields are written before a 32-bit mark that puts them in use. A
 * record whose mark changes meanwhile has none in the copy. */
#define NMT_COPY_MARKED_TABLE(copy, source, table, mark)                                           \
    (((copy)->at = nmt_source_copy_marked(source, table, sizeof *(copy)->at,                       \
                                          offsetof(__typeof__(*(copy)->at), mark), &(copy)->count, \
                                          &(copy)->first)) != NULL)

void *nmt_source_copy_marked(const struct nmt_ledger_source *source, unsigned table,
                             size_t record_bytes, size_t mark_offset, size_t *count,
                             uint32_t *first);
void *nmt_source_copy(const struct nmt_ledger_source *source, unsigned table, size_t record_bytes,
                      size_t *count, uint32_t *first);

#endif
