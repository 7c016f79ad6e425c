#include "stack/cache.h"

#include "base/hash.h"
#include "ledger/hash_map.h"
#include "ledger/notes.h"
#include "ledger/own_memory.h"
#include "stack/cap.h"
#include "stack/site.h"

#include <string.h>

enum {
    LEARN_ONE_IN = 16, /* walks: learning costs some, and writes to memory that all threads read */
    LEAST_CHARGES = 128,    /* a site earns a cached stack with these, */
    STEP_BYTES = 256 << 10, /* and twice as many for each such part of the store that is used */
    MOST_FORKS = 24,        /* on the way to one stack: more would cost as much as a walk */
    SLOTS_PER_STACK = 16,
    LEAST_SLOTS = 512,
    MOST_SLOTS = 1 << 16,
    MOST_BYTES = 4 << 20,
};

static _Atomic uint64_t no_slot;
struct nmt_stack_cache nmt_stack_cache = {.slots = &no_slot};

static struct nmt_hash_map by_content; /* to a distance, as in a slot */
static _Atomic uint32_t used_bytes, count;

static bool make_slots(void)
{
    _Atomic uint64_t *none = &no_slot, *slots = atomic_load(&nmt_stack_cache.slots);
    if (slots != none)
        return true;
    /* Where two threads race, the loser's memory is lost, but was never touched. */
    slots = nmt_map_room(MOST_SLOTS * sizeof *slots);
    if (slots == NULL || !nmt_os_commit(slots, sizeof *slots))
        return false;
    atomic_compare_exchange_strong(&nmt_stack_cache.slots, &none, slots);
    return true;
}

static void count_cached(size_t bytes)
{
    nmt_add(&used_bytes, (uint32_t)bytes);
    uint64_t wanted_slots = (uint64_t)(nmt_add(&count, 1) + 1) * SLOTS_PER_STACK;
    uint64_t mask = nmt_load(&nmt_stack_cache.mask);
    uint64_t larger = NMT_MIN(NMT_MAX(mask * 4 + 3, LEAST_SLOTS - 1), MOST_SLOTS - 1);
    size_t slot_bytes = 0;
    if (wanted_slots > mask &&
        nmt_os_commit(atomic_load(&nmt_stack_cache.slots), (larger + 1) * sizeof no_slot) &&
        atomic_compare_exchange_strong(&nmt_stack_cache.mask, &mask, larger))
        slot_bytes = (larger - mask) * sizeof no_slot;
    nmt_note_own_bytes(slot_bytes);
    nmt_cap_count(bytes + slot_bytes);
}

static uint32_t add_cached(const struct nmt_cached_stack *head, const struct nmt_pattern *pattern,
                           size_t pattern_bytes)
{
    size_t bytes = NMT_ROUND_UP(sizeof *head + pattern_bytes, NMT_CACHE_LINE_BYTES);
    struct nmt_cached_stack *cached = make_slots() ? nmt_own_memory(bytes) : NULL;
    if (cached == NULL)
        return 0;
    memcpy(cached, head, sizeof *head);
    memcpy(cached + 1, pattern, pattern_bytes);
    count_cached(bytes);
    intptr_t distance = ((intptr_t)cached - (intptr_t)nmt_load(&nmt_stack_cache.slots)) / 8;
    return distance == (int32_t)distance ? (uint32_t)distance : 0;
}

/* The distance of the cached stack for the stack that was just walked, or 0 if it gets none. */
static uint32_t intern(struct nmt_shard *shard, nmt_ticket ticket, uint64_t charges)
{
    struct nmt_walker *walker = &shard->stacks->walker;
    const union nmt_site_facts *site = &nmt_site_record(ticket)->facts;
    const struct nmt_trail *trail = &walker->trail;
    bool is_transient = (trail->frames[trail->count].code_bits & NMT_CODE_IS_TRANSIENT) != 0;
    if (site->depth != NMT_MIN(trail->count, shard->depth) ||
        (is_transient && !nmt_unloads_are_seen()))
        return 0;
    size_t bytes = 0;
    const struct nmt_pattern *pattern = nmt_pattern_of_walk(walker, site->depth, &bytes);
    if (pattern == NULL)
        return 0;

    uint64_t key = nmt_hash_bytes(ticket, pattern, bytes);
    uint32_t distance = nmt_hash_map_find(&by_content, key), used = nmt_load(&used_bytes);
    if (distance == 0 && used < MOST_BYTES && charges >> used / STEP_BYTES >= LEAST_CHARGES &&
        nmt_cap_fullness() < NMT_ROOM_FOR_8_FRAMES) {
        struct nmt_cached_stack head = {nmt_site_record(ticket), ticket, site->category, 0};
        distance = add_cached(&head, pattern, bytes);
        distance = distance != 0 ? nmt_hash_map_insert(&by_content, key, distance) : 0;
    }
    if (distance != 0)
        nmt_raise(&nmt_cached_stack_at(nmt_cache_table(), distance)->last_generation,
                  is_transient ? shard->code_generation : UINT32_MAX);
    return distance;
}

static void set_slot(_Atomic uint64_t *slot, uint64_t key, uint32_t place, uint32_t distance)
{
    /* Release, pairs with the acquires of slots: whoever finds a cached stack sees all of it. */
    atomic_store_explicit(slot, (uint64_t)(place << 16 | nmt_key_tag(key)) << 32 | distance,
                          memory_order_release);
}

/* Where the way to this stack ends at another one, it forks at the first word in which the two
 * differ. A fork only ever moves inwards: outside that word the two stacks have nothing in common,
 * not even the places of their return addresses. */
static void lead_to(uint32_t distance, struct nmt_caller caller, uintptr_t height)
{
    NMT_SUSPEND_TAG_CHECKS();
    const struct nmt_cache_table table = nmt_cache_table();
    uint64_t key =
        nmt_cache_first_key(nmt_cached_stack_at(table, distance)->category, caller, height);
    for (unsigned forks = 0;; forks++) {
        _Atomic uint64_t *slot = nmt_cache_slot(table, key);
        uint64_t seen = atomic_load_explicit(slot, memory_order_acquire);
        uint32_t place = 0;
        if (nmt_slot_has_key(seen, key) && forks < MOST_FORKS) {
            const struct nmt_pattern *other =
                nmt_cached_stack_pattern(nmt_cached_stack_at(table, (uint32_t)seen));
            uint32_t departure = nmt_pattern_departure(other, caller, height);
            place = nmt_slot_place(seen);
            if (departure != 0 && (place == 0 || departure < place))
                set_slot(slot, key, place = departure, (uint32_t)seen);
        }
        if (place == 0 || place >= height / sizeof(uintptr_t)) {
            set_slot(slot, key, 0, distance);
            return;
        }
        key = nmt_cache_key(key, nmt_caller_word(caller, place));
    }
}

void nmt_stack_cache_consider(struct nmt_shard *shard, struct nmt_caller caller, uintptr_t height,
                              nmt_ticket ticket, uint64_t charges)
{
    /* By chance, so that no rhythm in the program can keep a stack from ever being learned. */
    if (charges < LEAST_CHARGES || nmt_mix(++shard->draws) % LEARN_ONE_IN != 0)
        return;
    uint32_t distance = intern(shard, ticket, charges);
    if (distance != 0)
        lead_to(distance, caller, height);
}

void nmt_stack_cache_forget(void)
{
    struct nmt_cache_table table = nmt_cache_table();
    for (uint64_t i = 0; i <= table.mask; i++)
        nmt_store(&table.slots[i], 0);
}

void nmt_stack_cache_restart(void)
{
    nmt_stack_cache = (struct nmt_stack_cache){.slots = &no_slot};
    by_content = NMT_EMPTY_HASH_MAP;
    used_bytes = count = 0;
}
