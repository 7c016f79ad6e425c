/* Stores the frames of stacks, in the form that struct nmt_cell describes, and reads them back. */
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

static inline uint32_t nmt_frame_code(uint32_t index)
{
    return *NMT_RECORD(NMT_TABLE_FRAMES, uint32_t, index);
}

/* The index of the next frame outwards, which must exist. */
static inline uint32_t nmt_frame_outwards(uint32_t index)
{
    return nmt_frame_code(index - 1) != 0 ? index - 1 : nmt_frame_code(index - 2);
}

#endif
