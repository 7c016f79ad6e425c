/* Budgets limit the live bytes plus the committed bytes of a category and its descendants; that of
 * NMT_ALL limits the whole process. NMT_LIMIT, in process.h, sets hard ones from outside.
 *
 * Each allocation and free under a budget costs some nanoseconds more; other categories pay
 * nothing. Threads share a counter only near a limit. Budgets lapse when tracking is turned off.
 * A request that is made in a signal handler runs its callbacks there.
 *
 * For the calls that set one:
 * Threads:  any, at any time, and what is live already counts.
 * Signals:  not async-signal-safe.
 * Progress: they may wait for each other, and hold up no other call.
 * Errors:   NMT_EINVAL if category is unknown; NMT_EOFF; NMT_ENOMEM. */
#ifndef NMT_BUDGET_API_H
#define NMT_BUDGET_API_H

#include <nmt/base.h>

/* As bytes, lifts the budget. */
#define NMT_NO_BUDGET UINT64_MAX

/* From now on an allocation, charge or commit fails if it would take the category over bytes,
 * however threads race. One that fits succeeds, counting the requests that are under way. A
 * realloc() needs room only for what it adds. The allocator does not see a request that is over the
 * budget. Reports show how many were refused. */
NMT_API nmt_status nmt_budget_set_hard(nmt_category category, uint64_t bytes);

typedef void nmt_budget_callback(nmt_category category, void *context);

/* Calls back each time that the category rises above bytes, and at once if it is there already. It
 * also does so before its hard budget refuses a request that would leap over both limits.
 *
 * The callback runs on the thread that crossed the line, just before the call that did so returns:
 * under libnmt-preload.so, that can be any malloc(). It may allocate, free and call nmt. One that
 * another thread is about to run can still run after it has been replaced.
 *
 * Errors: also NMT_EINVAL if callback is null and bytes is not NMT_NO_BUDGET. */
NMT_API nmt_status nmt_budget_set_soft(nmt_category category, uint64_t bytes,
                                       nmt_budget_callback *callback, void *context);

typedef void nmt_reclaim_callback(nmt_category category, uint64_t needed_bytes, void *context);

/* Calls back before a hard budget refuses a request, with the bytes that are missing. The request
 * is tried again for as long as callbacks make room. A null callback removes the last.
 *
 * The budget is the category's own or, unless the category is short-lived, any above it; those of
 * descendants are called first. A request that is larger than the whole budget calls nobody.
 *
 * The callback runs on the requesting thread, with whatever locks that holds, and must return on
 * it. It may free, allocate and call nmt; its own requests reclaim nothing. Several threads may be
 * in it at once, and one that is about to can still run it after it has been replaced. */
NMT_API nmt_status nmt_budget_set_reclaim(nmt_category category, nmt_reclaim_callback *callback,
                                          void *context);

/* The rest follow base.h. */

/* While on, this thread's requests count as ever, and no budget refuses them: for destructors and
 * error paths. Calls nest.
 *
 * Errors: NMT_EINVAL for false with no true to match; this counts as a bad call. */
NMT_API nmt_status nmt_budget_exempt(bool on);

typedef struct nmt_refusal {
    nmt_category category; /* whose hard budget refused */
    uint64_t hard_bytes;
    uint64_t requested_bytes; /* that it would have added */
} nmt_refusal;

/* Why the thread's last failed allocation, charge or commit failed.
 *
 * Errors: NMT_ENOENT if no budget refused it, as when the allocator itself had no memory;
 *         NMT_EINVAL if out is null. */
NMT_API nmt_status nmt_budget_last_refusal(nmt_refusal *out);

typedef struct nmt_budget {
    uint64_t hard_bytes, soft_bytes;
    uint64_t refusals; /* by this category's own hard budget, ever */
} nmt_budget;

/* Errors: NMT_EINVAL if category is unknown or out is null. */
NMT_API nmt_status nmt_budget_get(nmt_category category, nmt_budget *out);

#include <nmt/disabled.h>

#endif
