/* Budgets limit the live bytes plus the committed bytes of a category and its descendants; that of
 * NMT_ALL limits the whole process. NMT_LIMIT, in process.h, sets hard ones from outside.
 *
 * Each allocation and free under a budget costs some nanoseconds more; other categories pay
 * nothing. Threads share a counter only near a limit. Budgets lapse when tracking is turned off.
 *
 * For the calls that set one:
 * Threads:  any, at any time, and what is live already counts. But set a category's first budget
 *           before other threads commit in it: a commit that races with that may be miscounted.
 * Signals:  not async-signal-safe.
 * Progress: they wait for each other, and hold up no other call.
 * Errors:   NMT_EINVAL if category is unknown; NMT_EOFF; NMT_ENOMEM. */
#ifndef NMT_BUDGET_API_H
#define NMT_BUDGET_API_H

#include <nmt/base.h>

/* As bytes, lifts the budget. */
#define NMT_NO_BUDGET UINT64_MAX

/* From now on an allocation, charge or commit fails if it would take the category over bytes,
 * however threads race. One that fits succeeds, counting the requests that are under way. A
 * realloc() needs room only for what it adds. Reports show how many requests were refused. */
NMT_API nmt_status nmt_budget_set_hard(nmt_category category, uint64_t bytes);

typedef void nmt_budget_callback(nmt_category category, void *context);

/* Calls back each time that the category rises above bytes, and at once if it is there already.
 *
 * The callback runs on the thread that crossed the line, just before the call that did so returns:
 * under libnmt-preload.so, that can be any malloc(). It may allocate, free and call nmt. One that
 * another thread is about to run can still run after it has been replaced.
 *
 * Errors: also NMT_EINVAL if callback is null and bytes is not NMT_NO_BUDGET. */
NMT_API nmt_status nmt_budget_set_soft(nmt_category category, uint64_t bytes,
                                       nmt_budget_callback *callback, void *context);

typedef struct nmt_budget {
    uint64_t hard_bytes, soft_bytes;
    uint64_t refusals; /* by this category's own hard budget, ever */
} nmt_budget;

/* Signals, progress: async-signal-safe and lock-free.
 * Errors: NMT_EINVAL if category is unknown or out is null. */
NMT_API nmt_status nmt_budget_get(nmt_category category, nmt_budget *out);

#endif
