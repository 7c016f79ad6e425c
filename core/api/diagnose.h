#ifndef NMT_API_DIAGNOSE_H
#define NMT_API_DIAGNOSE_H

#include "heap/blocks.h"

#include <nmt/diagnose.h>

/* pool is NMT_NO_CATEGORY for a block of the heap. */
/* For a ticket from a block table: the open category that it counts in, and whether that lies
 * within one that is held. */
nmt_category nmt_ticket_owner(nmt_ticket ticket);
bool nmt_ticket_is_within(nmt_ticket ticket, const struct nmt_category_record *category);

/* That of the counted memory in which a new block of a pool lies, or NMT_NO_CATEGORY. */
nmt_category nmt_category_around(nmt_category pool, uintptr_t address, size_t bytes);

nmt_extent nmt_extent_of_block(nmt_category pool, uintptr_t address, struct nmt_block block);

/* The holder_of of struct nmt_upcalls. It enters no shard. */
struct nmt_holder nmt_holder_of(uintptr_t address, uintptr_t first_page);

#endif
