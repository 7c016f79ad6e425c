/* Reserved and committed bytes by owner. A change first gathers its net effect on each site and
 * each category above it, and adds that to the shared totals once it is swapped in. So a retag
 * between siblings leaves their parent's peak alone.
 *
 * A transient has a total of its own, but no sites: its regions count in those of its named
 * ancestor. Its record is held by each change that touches it, and while it has reserved bytes. */
#ifndef NMT_REGION_TOTALS_H
#define NMT_REGION_TOTALS_H

#include "base/hash.h"
#include "ledger/region_layout.h"
#include "ledger/table.h"

struct nmt_delta {
    uint64_t key; /* from nmt_total_key(); 0 in an unused entry */
    struct nmt_region_total *total;
    struct nmt_delta *parent;
    struct nmt_delta *next_touched;           /* NULL if the change has not touched it */
    uint64_t reserved_bytes, committed_bytes; /* modulo 2^64 */
    uint64_t advance_bytes;                   /* what its budget gains beyond those, likewise */
    uint64_t budgeted_bytes;                  /* taken from that budget so far */
    struct nmt_category_record
        *budgeted;                    /* its category, if the total counts in that one's budget */
    struct nmt_category_record *held; /* its transient, while it is touched */
};

#define NMT_FIRST_DELTAS 64

/* A hash table that outlives the change, and so also caches the way to each total. */
struct nmt_deltas {
    struct nmt_delta *entries;
    uint32_t mask, count;
    struct nmt_delta *touched; /* a list that ends at &none */
    bool is_incomplete;        /* an owner was left out, for lack of room here or in the ledger */
    bool has_older_entries;
    struct nmt_delta none, first_entries[NMT_FIRST_DELTAS];
};

#define NMT_EACH_DELTA(delta, deltas)                                                              \
    for (struct nmt_delta *delta = (deltas)->touched; (delta) != &(deltas)->none;                  \
         (delta) = (delta)->next_touched)

/* deltas is zeroed. */
void nmt_deltas_init(struct nmt_deltas *deltas);

struct nmt_delta *nmt_deltas_find_or_add(struct nmt_deltas *deltas, uint64_t key);

struct nmt_effect {
    uint64_t reserved_bytes, committed_bytes, advance_bytes;
};

/* Returns the key's delta, or NULL if there is no room. */
NMT_INLINE struct nmt_delta *nmt_deltas_add_to_key(struct nmt_deltas *deltas, uint64_t key,
                                                   struct nmt_effect effect)
{
    struct nmt_delta *first = &deltas->entries[nmt_mix(key) & deltas->mask];
    if (NMT_UNLIKELY(first->key != key))
        first = nmt_deltas_find_or_add(deltas, key);
    for (struct nmt_delta *delta = first; delta != NULL; delta = delta->parent) {
        if (delta->next_touched == NULL) {
            delta->next_touched = deltas->touched;
            deltas->touched = delta;
        }
        delta->reserved_bytes += effect.reserved_bytes;
        delta->committed_bytes += effect.committed_bytes;
        delta->advance_bytes += effect.advance_bytes;
    }
    return first;
}

/* Returns the state with the named ancestor in the transient's place. */
nmt_region_state nmt_deltas_add_to_transients(struct nmt_deltas *deltas, nmt_region_state state,
                                              struct nmt_effect effect);

NMT_INLINE void nmt_deltas_add(struct nmt_deltas *deltas, nmt_space space, nmt_region_state state,
                               struct nmt_effect effect)
{
    if (NMT_UNLIKELY(nmt_state_category(state) >= NMT_MAX_CATEGORIES))
        state = nmt_deltas_add_to_transients(deltas, state, effect);
    nmt_deltas_add_to_key(deltas, nmt_total_key(space, state), effect);
}

/* Before the change is swapped in, if any hard budget exists. False if one refuses. */
bool nmt_deltas_ask_budgets(struct nmt_deltas *deltas);

/* Both settle with the budgets, and leave the deltas ready for the next draft. */
void nmt_deltas_apply(struct nmt_deltas *deltas);
void nmt_deltas_discard(struct nmt_deltas *deltas);

/* After an incomplete draft was discarded. Returns whether another try can do better. */
bool nmt_deltas_make_room(struct nmt_deltas *deltas);

/* Of the program's own regions, in a category and its descendants. */
nmt_region_totals nmt_totals_read(nmt_space space, uint32_t number);

/* For a transient that has just been opened. */
void nmt_totals_clear_peak(uint32_t number);

/* To count afresh while no other thread runs: clear all, then add each region. Peaks stay. */
void nmt_totals_clear(void);
void nmt_totals_add_region(nmt_space space, nmt_region_state state, uint64_t bytes);

#endif
