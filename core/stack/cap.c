#include "stack/cap.h"

#include "base/hash.h"
#include "ledger/notes.h"
#include "ledger/own_memory.h"
#include "stack/cell.h"
#include "thread/category.h"

enum {
    DEFAULT_BYTES = 32 << 20, /* and a twentieth of the heap's peak */
    SHORT_DEPTH = 8,

    MET_FRAME_BITS = 19,
    SAMPLE_BYTES = 8 << 10,
    PROBES = 8,
    PROBED_SITE_BYTES = 32 << 10,
    LARGE_HOLDER_BYTES = 128 << 10, /* and as much again after each promotion, up to */
    LARGEST_HOLDER_BYTES = 640 << 10,
};

static uint64_t chosen_bytes;
static _Atomic uint64_t counted_bytes;

/* A hint, so threads may lose each other's changes. */
static _Atomic uint8_t met_frames[(1 << MET_FRAME_BITS) / 8];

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
                     sites / sizeof(struct nmt_site_record) * NMT_HASH_MAP_ENTRY_BYTES +
                     nmt_load(&counted_bytes);
    return (unsigned)NMT_MIN(32 * bytes / nmt_cap_bytes(), 32);
}

/* Tickets, the table of frames and the address space can run out before the cap is reached. */
unsigned nmt_cap_fullness(void)
{
    unsigned cap = fullness_of_cap();
    unsigned sites = nmt_table_used_bytes(NMT_TABLE_SITES) / sizeof(struct nmt_site_record) /
                     (NMT_MAX_SITES / 32);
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
static nmt_ticket shortened_site(struct nmt_shard *shard, struct nmt_site_kind kind,
                                 unsigned fullness, unsigned limit)
{
    nmt_ticket ticket = NMT_NO_TICKET;
    for (uint32_t depth = SHORT_DEPTH; depth > 0 && ticket == NMT_NO_TICKET; depth /= 2, limit++) {
        struct nmt_stack stack =
            nmt_trail_stack(&shard->stacks->walker.trail, NMT_MIN(depth, shard->depth));
        ticket = nmt_site_find(kind, stack);
        if (ticket == NMT_NO_TICKET && fullness < NMT_MIN(limit, NMT_ROOM_FOR_LARGE_HOLDERS - 1))
            ticket = nmt_site_add(shard, kind, stack, stack.depth);
    }
    return ticket;
}

/* A free does not tell the whole stack, so a shortened site does not show which of its stacks hold
 * its memory. A probe finds out: it is a twin of the site, which one whole stack at a time has to
 * itself. Probes only steer, so threads may race on them. */
struct probe {
    _Atomic uint64_t key;       /* of that stack */
    _Atomic int64_t base_bytes; /* what earlier ones have left live */
    nmt_ticket ticket;
};

static struct probe *probes_of(const struct nmt_site_extra *extra)
{
    uint32_t offset = atomic_load(&extra->probes);
    return offset != 0 ? nmt_table_at(NMT_TABLE_PRIVATE, offset) : NULL;
}

static void add_probes(struct nmt_shard *shard, nmt_ticket shortened, struct nmt_site_extra *extra)
{
    const uint32_t bytes = PROBES * sizeof(struct probe);
    uint32_t offset = nmt_table_append(NMT_TABLE_PRIVATE, bytes, _Alignof(struct probe));
    if (offset == NMT_TABLE_FULL)
        return;
    nmt_cap_count(bytes);
    struct probe *probes = nmt_table_at(NMT_TABLE_PRIVATE, offset);
    for (struct probe *probe = probes; probe < probes + PROBES; probe++)
        if ((probe->ticket = nmt_site_add_twin(shard, shortened)) == NMT_NO_TICKET)
            return;
    atomic_store(&extra->probes, offset);
}

static int64_t gain_of(struct probe *probe)
{
    int64_t live = nmt_site_live_bytes(probe->ticket);
    if (live < nmt_load(&probe->base_bytes))
        nmt_store(&probe->base_bytes, live);
    return live - nmt_load(&probe->base_bytes);
}

/* Gives a stack the probe that has gained least. */
static struct probe *take_probe(struct probe *probes, uint64_t key)
{
    struct probe *least = probes;
    for (struct probe *probe = probes + 1; probe < probes + PROBES; probe++)
        least = gain_of(probe) <= gain_of(least) ? probe : least;
    nmt_store(&least->key, key);
    nmt_store(&least->base_bytes, nmt_site_live_bytes(least->ticket));
    return least;
}

/* Stacks that hold much for a moment must not use up the room. So the bar rises, and beyond a few a
 * site has only as many promotions as its live memory pays for. */
static bool promotes(nmt_ticket shortened, struct nmt_site_extra *extra, int64_t held_bytes)
{
    int64_t promotions = nmt_load(&extra->promotions);
    if (held_bytes < NMT_MIN((promotions + 1) * LARGE_HOLDER_BYTES, LARGEST_HOLDER_BYTES))
        return false;
    int64_t live = held_bytes + nmt_site_live_bytes(shortened);
    const struct probe *probes = probes_of(extra);
    for (int i = 0; probes != NULL && i < PROBES; i++)
        live += nmt_site_live_bytes(probes[i].ticket);
    if (promotions > live / LARGE_HOLDER_BYTES + PROBES)
        return false;
    nmt_add(&extra->promotions, 1);
    return true;
}

/* Returns the shortened site or one of its probes; or NMT_NO_TICKET if the stack has earned a whole
 * one. Most of this is done only for a sample of the bytes, since adding up cells is slow. */
static nmt_ticket probe_site(struct nmt_shard *shard, nmt_ticket shortened, uint64_t key,
                             uint64_t bytes)
{
    struct nmt_site_extra *extra = nmt_site_extra_of(shortened);
    if (extra == NULL)
        return shortened;
    struct probe *probes = probes_of(extra), *own = NULL;
    for (int i = 0; probes != NULL && i < PROBES; i++)
        own = nmt_load(&probes[i].key) == key ? &probes[i] : own;
    if (nmt_mix(++shard->draws) % SAMPLE_BYTES < bytes) {
        if (promotes(shortened, extra, (own != NULL ? gain_of(own) : 0) + (int64_t)bytes)) {
            if (own != NULL)
                nmt_store(&own->base_bytes, INT64_MAX); /* its gain is 0 again */
            return NMT_NO_TICKET;
        }
        if (probes == NULL && nmt_site_live_bytes(shortened) >= PROBED_SITE_BYTES)
            add_probes(shard, shortened, extra);
        else if (probes != NULL && own == NULL)
            own = take_probe(probes, key);
    }
    return own != NULL ? own->ticket : shortened;
}

static nmt_ticket whole_site(struct nmt_shard *shard, struct nmt_site_kind kind,
                             struct nmt_stack stack)
{
    return nmt_site_find(kind, stack)
               ?: nmt_site_add(shard, kind, stack, shard->stacks->walker.trail.count);
}

nmt_ticket nmt_cap_choose_site(struct nmt_shard *shard, struct nmt_site_kind kind, uint64_t bytes)
{
    struct nmt_trail *trail = &shard->stacks->walker.trail;
    struct nmt_stack stack = nmt_trail_stack(trail, shard->depth);
    unsigned fullness = nmt_cap_fullness();
    bool is_new_code = fullness >= NMT_ROOM_WITHOUT_CARE && meet_frames(trail, stack.depth);
    nmt_ticket ticket = NMT_NO_TICKET;
    if (fullness < (is_new_code ? NMT_ROOM_FOR_NEW_CODE : NMT_ROOM_FOR_ANY_STACK))
        ticket = whole_site(shard, kind, stack);
    if (ticket != NMT_NO_TICKET)
        return ticket;

    ticket = shortened_site(shard, kind, fullness,
                            is_new_code ? NMT_ROOM_FOR_SHORT_NEW_CODE : NMT_ROOM_FOR_8_FRAMES);
    bool is_shortened =
        ticket == NMT_NO_TICKET || nmt_site_record(ticket)->facts.depth < stack.depth;
    if (!is_shortened)
        return ticket;
    if (fullness_of_cap() >= NMT_ROOM_FOR_ANY_STACK)
        nmt_note_flag(NMT_LEDGER_CAPPED);
    if (ticket == NMT_NO_TICKET)
        return nmt_site_drop(kind.category);
    nmt_ticket probed = fullness < NMT_ROOM_FOR_LARGE_HOLDERS
                            ? probe_site(shard, ticket, nmt_site_key(kind, stack), bytes)
                            : ticket;
    if (probed == NMT_NO_TICKET)
        return whole_site(shard, kind, stack) ?: ticket;
    nmt_note_loss(NMT_LOSS_SHORTENED_STACKS);
    return probed;
}
