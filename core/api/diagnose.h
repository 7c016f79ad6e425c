#ifndef NMT_API_DIAGNOSE_H
#define NMT_API_DIAGNOSE_H

#include "heap/blocks.h"

#include <nmt/diagnose.h>

/* pool is NMT_NO_CATEGORY for a block of the heap. */
nmt_extent nmt_extent_of_block(nmt_category pool, uintptr_t address, struct nmt_block block);

/* The holder_of of struct nmt_upcalls. It enters no shard. */
struct nmt_holder nmt_holder_of(uintptr_t address, uintptr_t first_page);

#endif
