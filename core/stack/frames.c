#include "stack/frames.h"

#include "ledger/mirror.h"

enum { BATCH_BYTES = 1024, WORD_BYTES = sizeof(uint32_t) };

uint32_t nmt_frames_store(struct nmt_frame_writer *writer, const struct nmt_trail_frame *frames,
                          uint32_t count)
{
    uint32_t shared = 0;
    while (shared < count && shared < writer->stored_count &&
           writer->stored[shared].code == frames[shared].code)
        shared++;
    if (shared == count)
        return count > 0 ? writer->stored[count - 1].index : 0;

    uint32_t bytes = (count - shared + (shared > 0)) * WORD_BYTES;
    uint32_t offset = nmt_batch_take(&writer->batch, NMT_TABLE_FRAMES, bytes, BATCH_BYTES);
    if (offset == NMT_TABLE_FULL)
        return offset;
    uint32_t *first = nmt_table_at(NMT_TABLE_FRAMES, offset), *word = first;
    if (shared > 0)
        *word++ = NMT_FRAME_LINK + writer->stored[shared - 1].index;
    writer->stored_count = shared;
    for (uint32_t i = shared; i < count; i++, word++) {
        NMT_ASSERT(frames[i].code != 0 && frames[i].code < NMT_FRAME_LINK);
        *word = frames[i].code;
        writer->stored[i] =
            (struct nmt_stored_frame){*word, offset / WORD_BYTES + (uint32_t)(word - first)};
    }
    nmt_mirror_bytes(first, bytes);
    writer->stored_count = count;
    return writer->stored[count - 1].index;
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
