/* Turns the shards' records into totals, in the same way inside and outside the process. */
#ifndef NMT_LEDGER_ACCOUNT_MATH_H
#define NMT_LEDGER_ACCOUNT_MATH_H

#include "ledger/layout.h"
#include "os/compiler.h"

struct nmt_sum {
    uint64_t allocated_bytes, allocated_blocks, freed_bytes, freed_blocks;
    int64_t at_peak_bytes;
    int64_t rise_bytes; /* the largest among the accounts */
};

static inline int64_t nmt_tally_live_bytes(const struct nmt_tally *tally)
{
    return (int64_t)(nmt_load(&tally->allocated_bytes) - nmt_load(&tally->freed_bytes));
}

static inline int64_t nmt_tally_live_blocks(const struct nmt_tally *tally)
{
    return (int64_t)(nmt_load(&tally->allocated_blocks) - nmt_load(&tally->freed_blocks));
}

/* Forgets what has been freed, as a fork child does. It does not publish the change. */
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

static inline void nmt_sum_account(struct nmt_sum *sum, const struct nmt_account *account,
                                   uint32_t peak_mark)
{
    nmt_sum_tally(sum, &account->tally, nmt_load(&account->peak_mark) == peak_mark);
    int64_t rise = nmt_load(&account->rise_bytes);
    sum->rise_bytes = NMT_MAX(sum->rise_bytes, rise);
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
    /* Batching must not show a peak that a hard budget has ruled out. */
    int64_t ceiling = nmt_load(&category->ceiling_bytes);
    if (ceiling > 0)
        past = NMT_MIN(past, ceiling);
    return (uint64_t)NMT_MAX(past, live);
}

#endif
