#include "ledger/worth.h"

#define NS_PER_MS 1000000

static uint64_t log2_of(int64_t value)
{
    return 63 - (uint64_t)__builtin_clzll((uint64_t)NMT_MAX(value, 1));
}

/* What someone would come back for: the memory that the process held, times the length of its life,
 * over the time since its death. The life lies between two bounds, of which this takes the
 * geometric mean. As a logarithm, doubled. */
static uint64_t worth_of(const struct nmt_dead_file *file, int64_t born_ms, int64_t peak_bytes)
{
    enum { SMALL_HEAP_BYTES = 64 << 10, FRESH_MS = 60000 };
    return 2 * log2_of(NMT_MAX(peak_bytes, SMALL_HEAP_BYTES)) +
           log2_of(file->last_alive_ms - born_ms) + log2_of(file->found_dead_ms - born_ms) +
           2 * (64 - log2_of(NMT_MAX(file->now_ms - file->found_dead_ms, FRESH_MS)));
}

uint64_t nmt_dead_rank(const struct nmt_dead_file *file)
{
    const struct nmt_ledger_header *header = &file->header;
    if (header->magic != NMT_LEDGER_MAGIC)
        return header->magic == 0 && file->now_ms - file->last_alive_ms > NMT_SETUP_MS ? NMT_REMOVE
                                                                                       : NMT_KEEP;
    /* One of another version ranks as a small process of unknown age. */
    uint64_t worth = worth_of(file, file->last_alive_ms, 0);
    if (header->version == NMT_LEDGER_VERSION) {
        /* It left in a way that gave it no chance to remove its own ledger, such as exec. */
        if ((nmt_load(&header->flags) & NMT_LEDGER_EXITED) != 0 && !header->is_kept)
            return NMT_REMOVE;
        worth = worth_of(file, (int64_t)(nmt_load(&header->started_unix_ns) / NS_PER_MS),
                         nmt_load(&header->peak_bytes));
    }
    /* Among equals the newer stays, and no two ranks are the same. */
    return worth << 52 | (uint64_t)(uint32_t)(file->found_dead_ms / 1000) << 20 |
           file->number % (1 << 20);
}

void nmt_survivors_enter(struct nmt_survivors *survivors, uint64_t rank, int64_t bytes)
{
    survivors->count++;
    size_t at = NMT_MAX_DEAD_LEDGERS - 1;
    if (rank <= survivors->ranks[at])
        return;
    for (; at > 0 && rank > survivors->ranks[at - 1]; at--) {
        survivors->ranks[at] = survivors->ranks[at - 1];
        survivors->bytes[at] = survivors->bytes[at - 1];
    }
    survivors->ranks[at] = rank;
    survivors->bytes[at] = bytes;
}

bool nmt_survivors_trim(struct nmt_survivors *survivors, uint64_t most_bytes)
{
    int64_t room_bytes = (int64_t)NMT_MIN(most_bytes, NMT_MAX_DEAD_BYTES);
    size_t kept = 1;
    room_bytes -= NMT_MIN(survivors->bytes[0], room_bytes / 2);
    for (size_t i = 1; i < NMT_MAX_DEAD_LEDGERS; i++) {
        bool fits = survivors->ranks[i] != 0 && survivors->bytes[i] <= room_bytes;
        survivors->ranks[i] *= fits;
        room_bytes -= fits ? survivors->bytes[i] : 0;
        kept += fits;
    }
    return survivors->count > kept;
}

bool nmt_survivors_has(const struct nmt_survivors *survivors, uint64_t rank)
{
    bool has = false;
    for (size_t i = 0; i < NMT_MAX_DEAD_LEDGERS; i++)
        has |= survivors->ranks[i] == rank;
    return has;
}
