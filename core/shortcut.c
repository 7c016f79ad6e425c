#include "shortcut.h"

#include "index.h"
#include "os/hash.h"
#include "site.h"

#include <string.h>

enum {
    LEARN_ONE_IN = 16, /* walks: learning costs some, and writes to memory that all threads read */
    LEAST_CHARGES = 128,    /* a site earns a shortcut with these, */
    STEP_BYTES = 256 << 10, /* and twice as many for each such part of the store that is used */
    SLOTS_PER_SHORTCUT = 16,
    LEAST_SLOTS = 512,
};

struct nmt_shortcuts nmt_shortcuts;

static struct nmt_index by_content;                               /* to an offset in the store */
static _Atomic uint32_t used_bytes = sizeof(struct nmt_shortcut); /* offset 0 is none */
static _Atomic uint32_t count;

static uint32_t add_shortcut(const struct nmt_shortcut *head, const struct nmt_pattern *pattern,
                             size_t pattern_bytes)
{
    uint32_t bytes = (uint32_t)(sizeof *head + pattern_bytes), offset = nmt_add(&used_bytes, bytes);
    if (offset + bytes > NMT_SHORTCUT_BYTES)
        return 0;
    memcpy(nmt_shortcut_at(offset), head, sizeof *head);
    memcpy(nmt_shortcut_at(offset) + 1, pattern, pattern_bytes);

    uint64_t wanted_slots = (uint64_t)(nmt_add(&count, 1) + 1) * SLOTS_PER_SHORTCUT;
    uint64_t mask = nmt_load(&nmt_shortcuts.mask);
    uint64_t larger =
        NMT_MIN(NMT_MAX(mask * 4 + 3, LEAST_SLOTS - 1), NMT_COUNT_OF(nmt_shortcuts.slots) - 1);
    if (wanted_slots > mask && atomic_compare_exchange_strong(&nmt_shortcuts.mask, &mask, larger))
        bytes += (uint32_t)((larger - mask) * sizeof *nmt_shortcuts.slots);
    nmt_note_own_bytes(bytes);
    return offset;
}

/* The offset of the shortcut for the stack that was just walked, or 0 if it gets none. */
static uint32_t intern(struct nmt_shard *shard, nmt_ticket ticket, uint64_t charges)
{
    struct nmt_walker *walker = &shard->sites->walker;
    const struct nmt_cell *site = nmt_site_record(ticket);
    const struct nmt_trail *trail = &walker->trail;
    bool is_transient = (trail->frames[trail->count].code_bits & NMT_CODE_IS_TRANSIENT) != 0;
    if (site->depth != NMT_MIN(trail->count, shard->depth) ||
        (is_transient && !nmt_modules_are_watched()))
        return 0;
    size_t bytes = 0;
    const struct nmt_pattern *pattern = nmt_pattern_of_walk(walker, site->depth, &bytes);
    if (pattern == NULL)
        return 0;

    uint64_t key = nmt_hash_bytes(ticket, pattern, bytes);
    uint32_t offset = nmt_index_find(&by_content, key), used = nmt_load(&used_bytes);
    if (offset == 0 && used < NMT_SHORTCUT_BYTES && charges >> used / STEP_BYTES >= LEAST_CHARGES) {
        struct nmt_shortcut head = {ticket, site->category, 0};
        offset = add_shortcut(&head, pattern, bytes);
        offset = offset != 0 ? nmt_index_insert(&by_content, key, offset) : 0;
    }
    if (offset != 0)
        nmt_raise(&nmt_shortcut_at(offset)->last_generation,
                  is_transient ? shard->code_generation : UINT32_MAX);
    return offset;
}

static void set_slot(_Atomic uint64_t *slot, uint64_t key, uint32_t place, uint32_t offset)
{
    /* Release, pairs with the acquires of slots: whoever finds a shortcut sees all of it. */
    atomic_store_explicit(slot, key >> 48 << 48 | (uint64_t)place << 32 | offset,
                          memory_order_release);
}

/* Where the way to this stack ends at another one, it forks at the first word in which the two
 * differ. A fork only ever moves inwards: outside that word the two stacks have nothing in common,
 * not even the places of their return addresses. */
static void lead_to(uint32_t offset, struct nmt_caller caller, uintptr_t height)
{
    const uint64_t mask = nmt_load(&nmt_shortcuts.mask);
    uint64_t key = nmt_shortcut_first_key(nmt_shortcut_at(offset)->category, caller, height);
    for (;;) {
        _Atomic uint64_t *slot = nmt_shortcut_slot(key, mask);
        uint64_t seen = atomic_load_explicit(slot, memory_order_acquire);
        uint32_t place = 0;
        if (nmt_slot_has_key(seen, key)) {
            const struct nmt_pattern *other = nmt_shortcut_pattern(nmt_shortcut_at((uint32_t)seen));
            uint32_t departure = nmt_pattern_departure(other, caller, height);
            place = nmt_slot_place(seen);
            if (departure != 0 && (place == 0 || departure < place))
                set_slot(slot, key, place = departure, (uint32_t)seen);
        }
        if (place == 0 || place >= height / sizeof(uintptr_t)) {
            set_slot(slot, key, 0, offset);
            return;
        }
        key = nmt_shortcut_key(key, nmt_caller_word(caller, place));
    }
}

void nmt_shortcut_consider(struct nmt_shard *shard, struct nmt_caller caller, nmt_ticket ticket,
                           uint64_t charges)
{
    /* By chance, so that no rhythm in the program can keep a stack from ever being learned. */
    if (charges < LEAST_CHARGES || nmt_mix(++shard->sites->walks) % LEARN_ONE_IN != 0)
        return;
    uintptr_t height = nmt_caller_height(&shard->sites->walker, caller);
    uint32_t offset = height != 0 ? intern(shard, ticket, charges) : 0;
    if (offset != 0)
        lead_to(offset, caller, height);
}

void nmt_shortcuts_forget(void)
{
    for (uint64_t i = 0; i <= nmt_load(&nmt_shortcuts.mask); i++)
        nmt_store(&nmt_shortcuts.slots[i], 0);
}
