/* Reserved and committed bytes by owner. A change first gathers its net effect on each site and
 * each category above it, and adds that to the shared totals once it is swapped in. So a retag
 * between siblings leaves their parent's peak alone. */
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
    uint64_t budgeted_bytes;                  /* taken from its category's budget */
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

NMT_INLINE void nmt_deltas_add(struct nmt_deltas *deltas, uint64_t key, uint64_t reserved_bytes,
                               uint64_t committed_bytes)
{
    struct nmt_delta *delta = &deltas->entries[nmt_mix(key) & deltas->mask];
    if (NMT_UNLIKELY(delta->key != key))
        delta = nmt_deltas_find_or_add(deltas, key);
    for (; delta != NULL; delta = delta->parent) {
        if (delta->next_touched == NULL) {
            delta->next_touched = deltas->touched;
            deltas->touched = delta;
        }
        delta->reserved_bytes += reserved_bytes;
        delta->committed_bytes += committed_bytes;
    }
}

/* Before the change is swapped in, if any budget exists. False if a hard one refuses. */
bool nmt_deltas_ask_budgets(struct nmt_deltas *deltas, bool is_forced);

/* Both settle with the budgets, and leave the deltas ready for the next draft. */
void nmt_deltas_apply(struct nmt_deltas *deltas);
void nmt_deltas_discard(struct nmt_deltas *deltas);

/* After an incomplete draft was discarded. Returns whether another try can do better. */
bool nmt_deltas_make_room(struct nmt_deltas *deltas);

/* Of the program's own regions, in category and its descendants. */
nmt_region_totals nmt_totals_read(nmt_space space, nmt_category category);

/* To count afresh while no other thread runs: clear all, then add each region. Peaks stay. */
void nmt_totals_clear(void);
void nmt_totals_add_region(nmt_space space, nmt_region_state state, uint64_t bytes);

#endif
