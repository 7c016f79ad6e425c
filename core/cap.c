#include "cap.h"

#include "category.h"
#include "cell.h"
#include "os/hash.h"

enum {
    DEFAULT_BYTES = 32 << 20,  /* and a twentieth of the heap's peak */
    INDEX_BYTES_PER_SITE = 40, /* just after the index has doubled */
    SHORT_DEPTH = 8,

    MET_FRAME_BITS = 19,
    CANDIDATE_BITS = 12,
    SAMPLE_BYTES = 8 << 10,
    LARGE_HOLDER_BYTES = 128 << 10,
    BYTES_PER_PROMOTION = 64 << 10,
};

static uint64_t chosen_bytes;
static _Atomic uint64_t counted_bytes;

/* These two are hints, so threads may lose each other's changes. */
static _Atomic uint8_t met_frames[(1 << MET_FRAME_BITS) / 8];
/* Whole stacks that were shortened: half of the key, and below it the bytes that they asked for. */
static _Atomic uint64_t candidates[1 << CANDIDATE_BITS];

void nmt_cap_set(uint64_t bytes)
{
    chosen_bytes = bytes;
}

uint64_t nmt_cap_bytes(void)
{
    int64_t peak = nmt_load(&nmt_category_record(NMT_ALL)->peak_bytes);
    return chosen_bytes != 0 ? chosen_bytes : DEFAULT_BYTES + (uint64_t)NMT_MAX(peak, 0) / 20;
}

void nmt_cap_count(size_t bytes)
{
    nmt_add(&counted_bytes, bytes);
}

void nmt_cap_restart(void)
{
    nmt_store(&counted_bytes, 0);
}

static uint64_t own_bytes_of(unsigned table)
{
    return nmt_table_used_bytes(table) - nmt_table_first_byte(table);
}

static unsigned fullness_of_cap(void)
{
    uint64_t sites = own_bytes_of(NMT_TABLE_SITES);
    uint64_t tables = sites + own_bytes_of(NMT_TABLE_CELLS) + own_bytes_of(NMT_TABLE_FRAMES);
    uint64_t bytes = tables * (nmt_load(&nmt_mirror_distance) != 0 ? 2 : 1) +
                     sites / sizeof(struct nmt_cell) * INDEX_BYTES_PER_SITE +
                     nmt_load(&counted_bytes);
    return (unsigned)NMT_MIN(32 * bytes / nmt_cap_bytes(), 32);
}

/* Tickets, the table of frames and the address space can run out before the cap is reached. */
unsigned nmt_cap_fullness(void)
{
    const uint32_t most_sites = (UINT32_C(1) << NMT_TICKET_BITS) - NMT_FIRST_SITE;
    unsigned cap = fullness_of_cap();
    unsigned sites =
        nmt_table_used_bytes(NMT_TABLE_SITES) / sizeof(struct nmt_cell) / (most_sites / 32);
    unsigned frames = nmt_table_used_bytes(NMT_TABLE_FRAMES) / (NMT_TABLE_MAX_BYTES / 32);
    unsigned addresses = nmt_room_is_short() ? NMT_ROOM_FOR_ANY_STACK : 0;
    return NMT_MAX(NMT_MAX(cap, sites), NMT_MAX(frames, addresses));
}

/* Whether any of the innermost depth frames is met for the first time. */
static bool meet_frames(const struct nmt_trail *trail, uint32_t depth)
{
    bool is_new = false;
    for (uint32_t i = trail->count - depth + 1; i <= trail->count; i++) {
        uint64_t bit = nmt_mix(trail->frames[i].code) >> (64 - MET_FRAME_BITS);
        uint8_t met = nmt_load(&met_frames[bit / 8]);
        if ((met >> bit % 8 & 1) == 0) {
            nmt_store(&met_frames[bit / 8], met | 1 << bit % 8);
            is_new = true;
        }
    }
    return is_new;
}

/* The longest of the short forms of the stack that has a site or may get one. Short stacks are far
 * fewer, so the room that is left goes a long way. */
static nmt_ticket shortened_site(struct nmt_shard *shard, nmt_category category, unsigned fullness,
                                 unsigned limit)
{
    nmt_ticket ticket = NMT_NO_TICKET;
    for (uint32_t depth = SHORT_DEPTH; depth > 0 && ticket == NMT_NO_TICKET; depth /= 2, limit++) {
        struct nmt_stack stack =
            nmt_trail_stack(&shard->sites->walker.trail, NMT_MIN(depth, shard->depth));
        ticket = nmt_site_find(category, stack);
        if (ticket == NMT_NO_TICKET && fullness < NMT_MIN(limit, NMT_ROOM_FOR_LARGE_HOLDERS - 1))
            ticket = nmt_site_add(shard, category, stack, stack.depth);
    }
    return ticket;
}

/* A majority vote, by bytes, among the stacks that share an entry. */
static bool has_asked_for_much(uint64_t key, uint64_t bytes)
{
    _Atomic uint64_t *entry = &candidates[key >> (64 - CANDIDATE_BITS)];
    uint64_t seen = nmt_load(entry), tag = key >> 16 << 32, votes = (uint32_t)seen;
    if (seen - votes != tag && votes > bytes) {
        nmt_store(entry, seen - bytes);
        return false;
    }
    votes = seen - votes == tag ? votes + bytes : bytes;
    nmt_store(entry, votes < LARGE_HOLDER_BYTES ? tag | votes : 0);
    return votes >= LARGE_HOLDER_BYTES;
}

/* A free does not tell the whole stack, so what a stack holds is not known: only what it asks for,
 * and what its shortened site holds. So each such site may promote as many of its busy stacks as
 * its live bytes pay for. Requests are sampled, since adding up a site's cells is slow. */
static bool is_large_holder(struct nmt_site_cache *cache, nmt_ticket shortened, uint64_t key,
                            uint64_t bytes)
{
    if (nmt_mix(++cache->walks) % SAMPLE_BYTES >= bytes)
        return false;
    struct nmt_site_extra *extra = nmt_site_extra_of(shortened);
    if (extra == NULL ||
        (nmt_site_live_bytes(shortened) + (int64_t)bytes) / BYTES_PER_PROMOTION <=
            nmt_load(&extra->promotions) ||
        !has_asked_for_much(key, NMT_MAX(bytes, SAMPLE_BYTES)))
        return false;
    nmt_add(&extra->promotions, 1);
    return true;
}

static nmt_ticket whole_site(struct nmt_shard *shard, nmt_category category, struct nmt_stack stack)
{
    return nmt_site_find(category, stack)
               ?: nmt_site_add(shard, category, stack, shard->sites->walker.trail.count);
}

nmt_ticket nmt_cap_choose_site(struct nmt_shard *shard, nmt_category category, uint64_t bytes)
{
    struct nmt_trail *trail = &shard->sites->walker.trail;
    struct nmt_stack stack = nmt_trail_stack(trail, shard->depth);
    unsigned fullness = nmt_cap_fullness();
    bool is_new_code = fullness >= NMT_ROOM_WITHOUT_CARE && meet_frames(trail, stack.depth);
    nmt_ticket ticket = NMT_NO_TICKET;
    if (fullness < (is_new_code ? NMT_ROOM_FOR_NEW_CODE : NMT_ROOM_FOR_ANY_STACK))
        ticket = whole_site(shard, category, stack);
    if (ticket != NMT_NO_TICKET)
        return ticket;

    ticket = shortened_site(shard, category, fullness,
                            is_new_code ? NMT_ROOM_FOR_SHORT_NEW_CODE : NMT_ROOM_FOR_8_FRAMES);
    bool is_shortened = ticket == NMT_NO_TICKET || nmt_site_record(ticket)->depth < stack.depth;
    if (!is_shortened)
        return ticket;
    if (fullness_of_cap() >= NMT_ROOM_FOR_ANY_STACK)
        nmt_note_flag(NMT_LEDGER_CAPPED);
    if (ticket == NMT_NO_TICKET)
        return nmt_site_drop(category);
    if (fullness < NMT_ROOM_FOR_LARGE_HOLDERS &&
        is_large_holder(shard->sites, ticket, nmt_site_key(category, stack), bytes))
        return whole_site(shard, category, stack) ?: ticket;
    nmt_note_loss(NMT_LOSS_SHORTENED_STACKS);
    return ticket;
}
