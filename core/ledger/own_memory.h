/* nmt's own memory, for all that lies in no table. */
#ifndef NMT_LEDGER_OWN_MEMORY_H
#define NMT_LEDGER_OWN_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed private memory that is never freed and counts as nmt's own, or NULL. Aligned to a cache
 * line. It comes from room that is mapped ahead of need. */
void *nmt_own_memory(size_t bytes);
/* The same, for memory of which only about touched_bytes will ever be used. */
void *nmt_own_sparse_memory(size_t bytes, size_t touched_bytes);

/* nmt_os_reserve(), and whether the last such call failed. */
void *nmt_map_room(size_t bytes);
bool nmt_room_is_short(void);

#endif
