/* Stores the frames of stacks, in the form that nmt_frame_outwards() describes, and reads them
 * back. */
#ifndef NMT_STACK_FRAMES_H
#define NMT_STACK_FRAMES_H

#include "arch/stack.h"
#include "ledger/table.h"

/* One writer's state. Zeroed memory is a new one. */
struct nmt_frame_writer {
    struct nmt_batch batch;
    /* The last stack that it stored, outermost first: the next one shares its prefix. */
    uint32_t stored_count;
    struct nmt_stored_frame {
        uint32_t code, index;
    } stored[NMT_TRAIL_FRAMES];
};

/* Stores frames, given outermost first. Returns the index of the innermost, or NMT_TABLE_FULL. */
uint32_t nmt_frames_store(struct nmt_frame_writer *writer, const struct nmt_trail_frame *frames,
                          uint32_t count);

/* Calls visit with the code of each of the innermost count frames, from 0 outwards. */
void nmt_frames_visit(uint32_t innermost, uint32_t count,
                      void (*visit)(void *context, uint32_t position, uint32_t code),
                      void *context);

#endif
