#include "stack/frames.h"

#include "ledger/mirror.h"

enum { BATCH_BYTES = 1024, WORD_BYTES = sizeof(uint32_t), RECENT_BITS = 10 };

/* A lossy cache from the hash of a stack's outer part to the index of its innermost frame. Threads
 * race on it: an entry that is torn fails its check. */
static struct recent {
    _Atomic uint64_t check;
    _Atomic uint32_t index;
} recent[1 << RECENT_BITS];

static struct recent *recent_of(const struct nmt_trail_frame *frame)
{
    return &recent[frame->hash * NMT_TRAIL_BASE >> (64 - RECENT_BITS)];
}

static uint64_t check_of(const struct nmt_trail_frame *frame, uint32_t index)
{
    return frame->hash + index * NMT_TRAIL_BASE;
}

/* A link must lead downwards, and not to what a fork child has left behind. */
static bool is_stored(const struct nmt_trail_frame *frame, struct nmt_range usable, uint32_t *index)
{
    const struct recent *entry = recent_of(frame);
    /* Acquire, pairs with the release in nmt_frames_store(): the frames come with the entry. */
    uint64_t check = atomic_load_explicit(&entry->check, memory_order_acquire);
    *index = nmt_load(&entry->index);
    return check == check_of(frame, *index) && nmt_range_holds(usable, *index * WORD_BYTES);
}

uint32_t nmt_frames_store(struct nmt_batch *batch, const struct nmt_trail *trail, uint32_t count)
{
    const struct nmt_range usable = {nmt_table_first_byte(NMT_TABLE_FRAMES),
                                     batch->next ?: nmt_table_used_bytes(NMT_TABLE_FRAMES)};
    const struct nmt_trail_frame *innermost = &trail->frames[trail->count];
    uint32_t new_count = 0, outer = 0;
    while (new_count < count && !is_stored(innermost - new_count, usable, &outer))
        new_count++;
    if (new_count == 0)
        return outer;

    const bool is_linked = new_count < count;
    const uint32_t bytes = (is_linked + new_count) * WORD_BYTES;
    const uint32_t offset = nmt_batch_take(batch, NMT_TABLE_FRAMES, bytes, BATCH_BYTES);
    if (offset == NMT_TABLE_FULL)
        return offset;
    uint32_t *words = nmt_table_at(NMT_TABLE_FRAMES, offset), last = bytes / WORD_BYTES - 1;
    words[0] = NMT_FRAME_LINK + outer;
    for (uint32_t i = 0; i < new_count; i++) {
        NMT_ASSERT((innermost - i)->code != 0 && (innermost - i)->code < NMT_FRAME_LINK);
        words[last - i] = (innermost - i)->code;
    }
    nmt_mirror_bytes(words, bytes);

    const uint32_t index = offset / WORD_BYTES + last;
    for (uint32_t i = 0; i < new_count && (is_linked || count == trail->count); i++) {
        struct recent *entry = recent_of(innermost - i);
        nmt_store(&entry->index, index - i);
        atomic_store_explicit(&entry->check, check_of(innermost - i, index - i),
                              memory_order_release);
    }
    return index;
}

static uint32_t word_at(uint32_t index)
{
    return *NMT_RECORD(NMT_TABLE_FRAMES, uint32_t, index);
}

void nmt_frames_visit(uint32_t innermost, uint32_t count,
                      void (*visit)(void *context, uint32_t position, uint32_t code), void *context)
{
    for (uint32_t position = 0, index = innermost; position < count; position++) {
        index = position > 0 ? nmt_frame_outwards(index, word_at(index - 1)) : index;
        visit(context, position, word_at(index));
    }
}
