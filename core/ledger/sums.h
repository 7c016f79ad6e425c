/* Turns the shards' records into totals, in the same way inside and outside the process. */
#ifndef NMT_LEDGER_SUMS_H
#define NMT_LEDGER_SUMS_H

#include "base/compiler.h"
#include "ledger/layout.h"

struct nmt_sum {
    uint64_t allocated_bytes, allocated_blocks, freed_bytes, freed_blocks;
    int64_t at_peak_bytes;
    int64_t rise_bytes; /* the largest among the category's own accounts */
    int64_t fall_bytes; /* the most that a streak under way has come down from its highest point */
};

static inline int64_t nmt_tally_live_bytes(const struct nmt_tally *tally)
{
    return (int64_t)(nmt_load(&tally->allocated_bytes) - nmt_load(&tally->freed_bytes));
}

static inline int64_t nmt_tally_live_blocks(const struct nmt_tally *tally)
{
    return (int64_t)(nmt_load(&tally->allocated_blocks) - nmt_load(&tally->freed_blocks));
}

/* Forgets what has been freed, as a fork child does. It does not mirror the change. */
static inline void nmt_tally_restart(struct nmt_tally *tally)
{
    int64_t bytes = nmt_tally_live_bytes(tally), blocks = nmt_tally_live_blocks(tally);
    *tally = (struct nmt_tally){(uint64_t)bytes, (uint64_t)blocks, .at_peak_bytes = bytes};
}

/* marked: the record that holds the tally carries the header's peak_mark. */
static inline void nmt_sum_tally(struct nmt_sum *sum, const struct nmt_tally *tally, _Bool marked)
{
    sum->freed_bytes += nmt_load(&tally->freed_bytes);
    sum->freed_blocks += nmt_load(&tally->freed_blocks);
    sum->allocated_bytes += nmt_load(&tally->allocated_bytes);
    sum->allocated_blocks += nmt_load(&tally->allocated_blocks);
    int64_t at_peak = marked ? nmt_load(&tally->at_peak_bytes) : nmt_tally_live_bytes(tally);
    sum->at_peak_bytes = (int64_t)((uint64_t)sum->at_peak_bytes + (uint64_t)at_peak);
}

/* These two give what one block adds to the words of a narrow tally. */
NMT_INLINE uint64_t nmt_allocated_word(uint64_t bytes)
{
    return (bytes + 1) << 32 | 1;
}

NMT_INLINE uint64_t nmt_freed_word(uint64_t bytes, bool is_temporary)
{
    return ((bytes + NMT_FREED_BLOCK_WEIGHT) << 2 * NMT_FREED_COUNT_BITS) |
           (uint64_t)is_temporary << NMT_FREED_COUNT_BITS | 1;
}

static inline uint64_t nmt_site_temporaries(const struct nmt_site_record *site)
{
    return (nmt_load(&site->freed) >> NMT_FREED_COUNT_BITS) % (1 << NMT_FREED_COUNT_BITS);
}

static inline uint64_t nmt_cell_temporaries(const struct nmt_cell *cell)
{
    return cell->facts.depth == 0 ? nmt_load(&cell->facts.word) >> NMT_CELL_TEMPORARIES_SHIFT : 0;
}

/* The word of a cell's facts, with no temporary blocks. */
static inline uint64_t nmt_cell_bare_facts(const struct nmt_cell *cell)
{
    return nmt_load(&cell->facts.word) - (nmt_cell_temporaries(cell) << NMT_CELL_TEMPORARIES_SHIFT);
}

/* A site's narrow tally, as a cell that has no ticket. */
static inline void nmt_widen_site(struct nmt_cell *cell, const struct nmt_site_record *site)
{
    const uint64_t allocated = nmt_load(&site->allocated), freed = nmt_load(&site->freed);
    const uint64_t blocks = (uint64_t)(int32_t)allocated; /* a fork child's may be below zero */
    const uint64_t bytes = (uint64_t)((int64_t)(allocated - blocks) >> 32) - blocks;
    const uint64_t freed_blocks = freed % (1 << NMT_FREED_COUNT_BITS);
    const uint64_t freed_bytes =
        (freed >> 2 * NMT_FREED_COUNT_BITS) - freed_blocks * NMT_FREED_BLOCK_WEIGHT;
    nmt_store(&cell->tally.allocated_bytes, bytes);
    nmt_store(&cell->tally.allocated_blocks, blocks);
    nmt_store(&cell->tally.freed_bytes, freed_bytes);
    nmt_store(&cell->tally.freed_blocks, freed_blocks);
    nmt_store(&cell->tally.at_peak_bytes, nmt_load(&site->at_peak_bytes));
    nmt_store(&cell->peak_mark, nmt_load(&site->mark_and_owner) >> 16);
    nmt_store(&cell->facts.word, nmt_load(&site->facts.word));
}

static inline struct nmt_cell nmt_site_as_cell(const struct nmt_site_record *site)
{
    struct nmt_cell cell = {0};
    nmt_widen_site(&cell, site);
    return cell;
}

/* What a narrow tally has live, in the form of its allocated. */
static inline uint64_t nmt_site_live_word(const struct nmt_site_record *site)
{
    const struct nmt_cell cell = nmt_site_as_cell(site);
    const uint64_t blocks = (uint64_t)nmt_tally_live_blocks(&cell.tally);
    return (((uint64_t)nmt_tally_live_bytes(&cell.tally) + blocks) << 32) + blocks;
}

static inline void nmt_sum_site(struct nmt_sum *sum, const struct nmt_site_record *site)
{
    struct nmt_cell cell = nmt_site_as_cell(site);
    nmt_sum_tally(sum, &cell.tally, false);
}

static inline void nmt_sum_peaks(struct nmt_sum *sum, const struct nmt_account_record *account)
{
    int32_t least_room = nmt_load(&account->least_room_bytes);
    uint32_t fall = nmt_load(&account->streak_top_bytes) - (uint32_t)least_room -
                    (uint32_t)nmt_tally_live_bytes(&account->tally);
    int64_t rise = nmt_load(&account->rise_bytes);
    sum->rise_bytes = NMT_MAX(sum->rise_bytes, rise);
    if (least_room != NMT_NO_FREE_YET && fall <= 2 * NMT_STREAK_BYTES)
        sum->fall_bytes = NMT_MAX(sum->fall_bytes, fall);
}

static inline void nmt_sum_account(struct nmt_sum *sum, const struct nmt_account_record *account,
                                   uint32_t peak_mark)
{
    nmt_sum_tally(sum, &account->tally, nmt_load(&account->peak_mark) == peak_mark);
    nmt_sum_peaks(sum, account);
}

static inline void nmt_sum_descendant(struct nmt_sum *sum, const struct nmt_sum *part)
{
    sum->allocated_bytes += part->allocated_bytes;
    sum->allocated_blocks += part->allocated_blocks;
    sum->freed_bytes += part->freed_bytes;
    sum->freed_blocks += part->freed_blocks;
    sum->at_peak_bytes = (int64_t)((uint64_t)sum->at_peak_bytes + (uint64_t)part->at_peak_bytes);
    sum->fall_bytes = NMT_MAX(sum->fall_bytes, part->fall_bytes);
}

/* Frees are read last, so the live bytes are never more than they have really been. */
static inline struct nmt_sum nmt_transient_sum(const struct nmt_category_record *transient)
{
    const struct nmt_tally *own = &transient->own, *shared = &transient->shared;
    struct nmt_sum sum = {
        .allocated_bytes = nmt_load(&own->allocated_bytes) + nmt_load(&shared->allocated_bytes),
        .allocated_blocks = nmt_load(&own->allocated_blocks) + nmt_load(&shared->allocated_blocks),
    };
    nmt_acquire_fence(); /* pairs with the changes to taken_bytes, which follow a free */
    sum.freed_bytes = nmt_load(&own->freed_bytes) + nmt_load(&shared->freed_bytes);
    sum.freed_blocks = nmt_load(&own->freed_blocks) + nmt_load(&shared->freed_blocks);
    return sum;
}

/* Forgets what has been freed, as a fork child does. It does not mirror the change. */
static inline void nmt_transient_restart(struct nmt_category_record *transient)
{
    nmt_tally_restart(&transient->own);
    nmt_tally_restart(&transient->shared);
    nmt_store(&transient->peak_mark, 0);
    nmt_store(&transient->peak_bytes, 0);
    nmt_store(&transient->arena_peak_bytes, nmt_load(&transient->arena_bytes));
}

static inline nmt_thread_totals nmt_sum_totals(const struct nmt_sum *sum)
{
    return (nmt_thread_totals){sum->allocated_bytes, sum->allocated_blocks, sum->freed_bytes,
                               sum->freed_blocks};
}

static inline nmt_thread_totals nmt_totals_minus(nmt_thread_totals a, nmt_thread_totals b)
{
    return (nmt_thread_totals){a.allocated_bytes - b.allocated_bytes,
                               a.allocated_blocks - b.allocated_blocks,
                               a.freed_bytes - b.freed_bytes, a.freed_blocks - b.freed_blocks};
}

/* allocated - freed, or zero if a free was seen before its allocation. */
static inline uint64_t nmt_live(uint64_t allocated, uint64_t freed)
{
    return (int64_t)(allocated - freed) > 0 ? allocated - freed : 0;
}

static inline uint64_t nmt_peak_bytes(const struct nmt_category_record *category,
                                      const struct nmt_sum *sum)
{
    int64_t recent =
        (int64_t)((uint64_t)nmt_load(&category->settled_bytes) + (uint64_t)sum->rise_bytes);
    int64_t live = (int64_t)nmt_live(sum->allocated_bytes, sum->freed_bytes);
    int64_t settled = nmt_load(&category->peak_bytes), past = NMT_MAX(recent, settled);
    past = NMT_MAX(past, (int64_t)((uint64_t)live + (uint64_t)sum->fall_bytes));
    /* Batching must not show a peak that a hard budget has ruled out. */
    int64_t ceiling = nmt_load(&category->ceiling_bytes);
    if (ceiling > 0)
        past = NMT_MIN(past, ceiling);
    return (uint64_t)NMT_MAX(past, live);
}

#endif
