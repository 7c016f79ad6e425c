/* Arenas: memory inside counted memory, totalled by category apart from all else. */
#ifndef NMT_HEAP_ARENA_H
#define NMT_HEAP_ARENA_H

#include "budget/share.h"

/* Counts in a held category and its ancestors. */
void nmt_arenas_add(struct nmt_category_record *category, int64_t arenas, int64_t bytes);

/* Counts a pool's block that lies in counted memory, in or out. Its bytes are arena bytes, and also
 * inner_bytes wherever they are in a budget. */
void nmt_arenas_count_block(const struct nmt_share *share, bool is_free);

#endif
