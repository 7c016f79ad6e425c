/* Stores the frames of stacks, in the form that nmt_frame_outwards() describes, and reads them
 * back. */
#ifndef NMT_STACK_FRAMES_H
#define NMT_STACK_FRAMES_H

#include "arch/stack.h"
#include "ledger/table.h"

/* Stores the innermost count frames of a trail. They are linked to the longest outer part that is
 * known to be stored already. Returns the index of the innermost, or NMT_TABLE_FULL. */
uint32_t nmt_frames_store(struct nmt_batch *batch, const struct nmt_trail *trail, uint32_t count);

/* Calls visit with the code of each of the innermost count frames, from 0 outwards. */
void nmt_frames_visit(uint32_t innermost, uint32_t count,
                      void (*visit)(void *context, uint32_t position, uint32_t code),
                      void *context);

#endif
