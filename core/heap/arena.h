/* Arenas: memory inside counted memory, totalled by category apart from all else. */
#ifndef NMT_HEAP_ARENA_H
#define NMT_HEAP_ARENA_H

#include <nmt/base.h>

/* Counts in a known category and its ancestors. */
void nmt_arenas_add(nmt_category category, int64_t arenas, int64_t bytes);

#endif
