#include "region/totals.h"

#include "budget/budget.h"
#include "ledger/hash_map.h"
#include "ledger/notes.h"
#include "ledger/own_memory.h"
#include "thread/transient.h"

#include <string.h>

static struct nmt_hash_map totals; /* to an offset plus one */

static struct nmt_region_total *total_at(uint32_t link)
{
    return link != 0 ? nmt_table_at(NMT_TABLE_REGION_TOTALS, link - 1) : NULL;
}

/* A record that loses the race for its key stays empty. */
static struct nmt_region_total *find_or_add(uint64_t key)
{
    const uint32_t bytes = sizeof(struct nmt_region_total);
    uint32_t link = nmt_hash_map_find(&totals, nmt_mix(key));
    if (link == 0 && (link = nmt_table_append(NMT_TABLE_REGION_TOTALS, bytes, bytes) + 1) != 0) {
        nmt_mirror_store(&total_at(link)->key, key);
        link = nmt_hash_map_insert(&totals, nmt_mix(key), link);
    }
    return total_at(link);
}

/* A site counts in its category, and a category in its parent. 0 after the root, and after a
 * transient, whose parent differs from life to life. */
static uint64_t parent_key(uint64_t key)
{
    nmt_category category = nmt_state_category(key);
    if (nmt_state_stack(key) == NMT_NO_STACK) {
        if (category == NMT_ALL || category >= NMT_MAX_CATEGORIES)
            return 0;
        category = nmt_category_parent(category);
    }
    return nmt_total_key(nmt_total_key_space(key),
                         nmt_state_owned_by(nmt_state_use(key), category, NMT_NO_STACK));
}

static uint64_t category_key(nmt_space space, nmt_region_use use, uint32_t number)
{
    return nmt_total_key(space, nmt_state_owned_by(use, number, NMT_NO_STACK));
}

void nmt_deltas_init(struct nmt_deltas *deltas)
{
    deltas->entries = deltas->first_entries;
    deltas->mask = NMT_FIRST_DELTAS - 1;
    deltas->touched = &deltas->none;
}

static struct nmt_delta *probe(const struct nmt_deltas *deltas, uint64_t key)
{
    for (uint64_t i = nmt_mix(key);; i++) {
        struct nmt_delta *delta = &deltas->entries[i & deltas->mask];
        if (delta->key == key || delta->key == 0)
            return delta;
    }
}

static bool is_full(const struct nmt_deltas *deltas)
{
    return deltas->count > deltas->mask / 2;
}

struct nmt_delta *nmt_deltas_find_or_add(struct nmt_deltas *deltas, uint64_t key)
{
    struct nmt_delta *first = NULL;
    for (struct nmt_delta **link = &first; key != 0; key = parent_key(key)) {
        struct nmt_delta *delta = probe(deltas, key);
        if (delta->key == key) {
            *link = delta;
            break;
        }
        struct nmt_region_total *total = is_full(deltas) ? NULL : find_or_add(key);
        if (total == NULL) {
            deltas->is_incomplete = true;
            break;
        }
        *delta = (struct nmt_delta){.key = key, .total = total};
        if (key == category_key(NMT_PROCESS_SPACE, NMT_REGION_PROGRAM, nmt_state_category(key)))
            delta->budgeted = nmt_category_record(nmt_state_category(key));
        deltas->count++;
        *link = delta;
        link = &delta->parent;
    }
    return first;
}

/* A record that cannot be held has lost its regions, so the draft is of an old root and will fail.
 */
nmt_region_state nmt_deltas_add_to_transients(struct nmt_deltas *deltas, nmt_region_state state,
                                              struct nmt_effect effect)
{
    struct nmt_category_record *level = nmt_category_record(nmt_state_category(state));
    for (; nmt_is_transient(level); level = level->above) {
        struct nmt_delta *delta = nmt_deltas_add_to_key(
            deltas, category_key(NMT_PROCESS_SPACE, nmt_state_use(state), level->number), effect);
        if (delta == NULL || (delta->held == NULL && !nmt_category_try_hold(level)))
            return nmt_state_with_category(state, NMT_ALL);
        delta->held = level;
    }
    return nmt_state_with_category(state, level->number);
}

bool nmt_deltas_make_room(struct nmt_deltas *deltas)
{
    size_t capacity = (size_t)deltas->mask + 1;
    bool can_retry = is_full(deltas);
    if (can_retry && !deltas->has_older_entries) {
        struct nmt_delta *larger = nmt_own_memory(4 * capacity * sizeof *larger);
        can_retry = larger != NULL;
        if (can_retry) {
            deltas->entries = larger;
            deltas->mask = (uint32_t)(4 * capacity - 1);
        }
    }
    memset(deltas->entries, 0, capacity * sizeof *deltas->entries);
    deltas->count = 0;
    deltas->is_incomplete = deltas->has_older_entries = false;
    return can_retry;
}

/* Returns 1 if the reserved bytes have left zero, and -1 if they have come to it. */
NMT_INLINE int add_to_total(struct nmt_region_total *total, int64_t reserved, int64_t committed)
{
    int turn = 0;
    if (reserved != 0) {
        const uint64_t before = (uint64_t)atomic_fetch_add(&total->reserved_bytes, reserved);
        turn = (before == 0) - (before + (uint64_t)reserved == 0);
        nmt_mirror_shared(&total->reserved_bytes);
    }
    if (committed != 0) {
        int64_t now = (int64_t)((uint64_t)atomic_fetch_add(&total->committed_bytes, committed) +
                                (uint64_t)committed);
        nmt_mirror_shared(&total->committed_bytes);
        if (now > nmt_load(&total->peak_committed_bytes)) {
            nmt_raise(&total->peak_committed_bytes, now);
            nmt_mirror_shared(&total->peak_committed_bytes);
            if (nmt_state_use(nmt_load(&total->key)) != NMT_REGION_THREAD_STACK)
                nmt_note_peak(now);
        }
    }
    return turn;
}

static bool can_ask(const struct nmt_delta *delta)
{
    return delta->budgeted != NULL && (delta->held != NULL || !nmt_is_transient(delta->budgeted));
}

bool nmt_deltas_ask_budgets(struct nmt_deltas *deltas)
{
    NMT_EACH_DELTA (delta, deltas) {
        const uint64_t bytes = delta->committed_bytes + delta->advance_bytes;
        if (!can_ask(delta) || (int64_t)bytes <= 0)
            continue;
        if (!nmt_budget_take(delta->budgeted, bytes))
            return false;
        delta->budgeted_bytes = bytes;
    }
    return true;
}

/* The hold of a change that gives a transient its first reserved bytes becomes theirs. */
static NMT_NOINLINE void let_go(struct nmt_delta *delta, int turn)
{
    for (; turn < 1; turn++)
        nmt_transient_release(delta->held);
    delta->held = NULL;
}

NMT_INLINE void drain(struct nmt_deltas *deltas, bool should_apply)
{
    struct nmt_delta *delta = deltas->touched;
    while (delta != &deltas->none) {
        struct nmt_delta *next = delta->next_touched;
        const int turn = should_apply ? add_to_total(delta->total, (int64_t)delta->reserved_bytes,
                                                     (int64_t)delta->committed_bytes)
                                      : 0;
        const uint64_t owed = (should_apply ? delta->committed_bytes + delta->advance_bytes : 0) -
                              delta->budgeted_bytes;
        if (owed != 0 && delta->budgeted != NULL)
            nmt_budget_add(delta->budgeted, (int64_t)owed);
        if (NMT_UNLIKELY(delta->held != NULL))
            let_go(delta, turn);
        delta->next_touched = NULL;
        delta->reserved_bytes = delta->committed_bytes = 0;
        delta->advance_bytes = delta->budgeted_bytes = 0;
        delta = next;
    }
    deltas->touched = delta;
}

void nmt_deltas_apply(struct nmt_deltas *deltas)
{
    drain(deltas, true);
    deltas->has_older_entries = true;
}

void nmt_deltas_discard(struct nmt_deltas *deltas)
{
    drain(deltas, false);
}

static struct nmt_region_total *find_total(nmt_space space, uint32_t number)
{
    return total_at(
        nmt_hash_map_find(&totals, nmt_mix(category_key(space, NMT_REGION_PROGRAM, number))));
}

nmt_region_totals nmt_totals_read(nmt_space space, uint32_t number)
{
    const struct nmt_region_total *total = find_total(space, number);
    return total != NULL ? nmt_total_figures(total) : (nmt_region_totals){0};
}

void nmt_totals_clear_peak(uint32_t number)
{
    struct nmt_region_total *total = find_total(NMT_PROCESS_SPACE, number);
    if (total != NULL)
        nmt_mirror_store(&total->peak_committed_bytes, 0);
}

void nmt_totals_clear(void)
{
    NMT_EACH_RECORD (struct nmt_region_total, total, NMT_TABLE_REGION_TOTALS) {
        nmt_mirror_store(&total->reserved_bytes, 0);
        nmt_mirror_store(&total->committed_bytes, 0);
    }
}

void nmt_totals_add_region(nmt_space space, nmt_region_state state, uint64_t bytes)
{
    /* They exist: a change makes its totals before it is swapped in. */
    const int64_t committed = nmt_state_is_committed(state) ? (int64_t)bytes : 0;
    struct nmt_category_record *category = nmt_category_record(nmt_state_category(state));
    NMT_EACH_TRANSIENT_LEVEL (level, category)
        add_to_total(find_or_add(category_key(space, nmt_state_use(state), level->number)),
                     (int64_t)bytes, committed);
    for (uint64_t key = nmt_total_key(space, nmt_state_with_category(state, category->named));
         key != 0; key = parent_key(key))
        add_to_total(find_or_add(key), (int64_t)bytes, committed);
}
