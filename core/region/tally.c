#include "region/tally.h"

#include "backend/budget.h"
#include "category.h"

#include <string.h>

#define ROOT_BITS 8

/* The tallies form an insert-only hash trie. A link is an offset plus one, or 0. */
static _Atomic uint32_t trie_roots[1 << ROOT_BITS];

static struct nmt_region_tally *tally_at(uint32_t link)
{
    return nmt_table_at(NMT_TABLE_REGION_TALLIES, link - 1);
}

/* The tally, or NULL and the empty link where it belongs. */
static struct nmt_region_tally *find(uint64_t key, _Atomic uint32_t **vacancy)
{
    uint64_t hash = nmt_tally_hash(key);
    *vacancy = &trie_roots[hash >> (64 - ROOT_BITS)];
    hash <<= ROOT_BITS;
    for (uint32_t link; (link = atomic_load(*vacancy)) != 0; hash <<= 2) {
        struct nmt_region_tally *tally = tally_at(link);
        if (nmt_load(&tally->key) == key)
            return tally;
        *vacancy = &tally->children[hash >> 62];
    }
    return NULL;
}

static struct nmt_region_tally *find_or_add(uint64_t key)
{
    uint32_t own = 0;
    for (;;) {
        _Atomic uint32_t *vacancy;
        struct nmt_region_tally *tally = find(key, &vacancy);
        if (tally != NULL)
            return tally;
        if (own == 0) {
            own = nmt_table_append(NMT_TABLE_REGION_TALLIES, sizeof *tally, sizeof *tally) + 1;
            if (own == 0)
                return NULL;
            nmt_publish_store(&tally_at(own)->key, key);
        }
        atomic_compare_exchange_strong(vacancy, &(uint32_t){0}, own);
    }
}

/* A site counts in its category, and a category in its parent. 0 after the root. */
static uint64_t parent_key(uint64_t key)
{
    nmt_category category = nmt_state_category(key);
    if (nmt_state_stack(key) == NMT_NO_STACK) {
        if (category == NMT_ALL)
            return 0;
        category = nmt_category_parent(category);
    }
    return nmt_tally_key(nmt_tally_key_space(key),
                         nmt_state_owned_by(nmt_state_use(key), category, NMT_NO_STACK));
}

void nmt_deltas_init(struct nmt_deltas *deltas)
{
    deltas->entries = deltas->first_entries;
    deltas->mask = NMT_FIRST_DELTAS - 1;
    deltas->touched = &deltas->none;
}

static struct nmt_delta *probe(const struct nmt_deltas *deltas, uint64_t key)
{
    for (uint64_t i = nmt_tally_hash(key) >> 32;; i++) {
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
        struct nmt_region_tally *tally = is_full(deltas) ? NULL : find_or_add(key);
        if (tally == NULL) {
            deltas->is_incomplete = true;
            break;
        }
        *delta = (struct nmt_delta){.key = key, .tally = tally};
        deltas->count++;
        *link = delta;
        link = &delta->parent;
    }
    return first;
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

NMT_INLINE void add_to_tally(struct nmt_region_tally *tally, int64_t reserved, int64_t committed)
{
    if (reserved != 0) {
        atomic_fetch_add(&tally->reserved_bytes, reserved);
        nmt_publish_shared(&tally->reserved_bytes);
    }
    if (committed != 0) {
        int64_t now = (int64_t)((uint64_t)atomic_fetch_add(&tally->committed_bytes, committed) +
                                (uint64_t)committed);
        nmt_publish_shared(&tally->committed_bytes);
        if (now > nmt_load(&tally->peak_committed_bytes)) {
            nmt_raise(&tally->peak_committed_bytes, now);
            nmt_publish_shared(&tally->peak_committed_bytes);
            if (nmt_state_use(nmt_load(&tally->key)) != NMT_REGION_THREAD_STACK)
                nmt_note_peak(now);
        }
    }
}

static bool has_budget(const struct nmt_delta *delta)
{
    return (delta->key & ~NMT_STATE_CATEGORY) ==
           nmt_tally_key(NMT_PROCESS_SPACE,
                         nmt_state_owned_by(NMT_REGION_PROGRAM, 0, NMT_NO_STACK));
}

bool nmt_deltas_ask_budgets(struct nmt_deltas *deltas, bool is_forced)
{
    NMT_EACH_DELTA (delta, deltas) {
        if (!has_budget(delta) || (int64_t)delta->committed_bytes <= 0)
            continue;
        if (is_forced)
            nmt_budget_take_anyway(nmt_state_category(delta->key), delta->committed_bytes);
        else if (!nmt_budget_take(nmt_state_category(delta->key), delta->committed_bytes))
            return false;
        delta->budgeted_bytes = delta->committed_bytes;
    }
    return true;
}

/* Gives back what was taken in vain, or what has just left the books. */
static NMT_NOINLINE void settle_budget(struct nmt_delta *delta, uint64_t committed_bytes)
{
    if (has_budget(delta) && delta->budgeted_bytes != committed_bytes)
        nmt_budget_give(nmt_state_category(delta->key), delta->budgeted_bytes - committed_bytes);
    delta->budgeted_bytes = 0;
}

NMT_INLINE void drain(struct nmt_deltas *deltas, bool should_apply)
{
    struct nmt_delta *delta = deltas->touched;
    while (delta != &deltas->none) {
        struct nmt_delta *next = delta->next_touched;
        if (should_apply)
            add_to_tally(delta->tally, (int64_t)delta->reserved_bytes,
                         (int64_t)delta->committed_bytes);
        if (NMT_UNLIKELY(nmt_budgets_exist()))
            settle_budget(delta, should_apply ? delta->committed_bytes : 0);
        delta->next_touched = NULL;
        delta->reserved_bytes = delta->committed_bytes = 0;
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

nmt_region_totals nmt_tally_read(nmt_space space, nmt_category category)
{
    uint64_t key =
        nmt_tally_key(space, nmt_state_owned_by(NMT_REGION_PROGRAM, category, NMT_NO_STACK));
    _Atomic uint32_t *vacancy;
    const struct nmt_region_tally *tally = find(key, &vacancy);
    return tally != NULL ? nmt_tally_totals(tally) : (nmt_region_totals){0};
}

void nmt_tallies_clear(void)
{
    uint32_t used = nmt_table_used_bytes(NMT_TABLE_REGION_TALLIES);
    for (uint32_t offset = 0; offset < used; offset += sizeof(struct nmt_region_tally)) {
        nmt_publish_store(&tally_at(offset + 1)->reserved_bytes, 0);
        nmt_publish_store(&tally_at(offset + 1)->committed_bytes, 0);
    }
}

void nmt_tallies_add_region(nmt_space space, nmt_region_state state, uint64_t bytes)
{
    /* They exist: a change makes its tallies before it is published. */
    for (uint64_t key = nmt_tally_key(space, state); key != 0; key = parent_key(key))
        add_to_tally(find_or_add(key), (int64_t)bytes,
                     nmt_state_is_committed(state) ? (int64_t)bytes : 0);
}
