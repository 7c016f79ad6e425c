#include "api/budgets.h"

#include "api/stats.h"
#include "budget/budget.h"
#include "region/totals.h"
#include "thread/category.h"

#include <nmt/budget.h>

static uint64_t committed_bytes_of(nmt_category category)
{
    return nmt_totals_read(NMT_PROCESS_SPACE, category).committed_bytes;
}

static struct nmt_budget_state *find_or_make(nmt_category category)
{
    return atomic_load(&nmt_budgets.of[category])
               ?: nmt_budget_make(category, committed_bytes_of(category));
}

static void set_limit(struct nmt_budget_state *budget, _Atomic int64_t *limit, uint64_t bytes)
{
    atomic_store(limit, (int64_t)NMT_MIN(bytes, NMT_UNLIMITED));
    nmt_credit_recall(budget);
}

/* Threads feed the peak in batches, which can put it too high. The ceiling keeps a report from
 * showing it above a limit that was never passed. */
static void set_ceiling(nmt_category category, int64_t hard_bytes)
{
    struct nmt_category_record *record = nmt_category_record(category);
    int64_t peak = (int64_t)nmt_category_read(category).peak_bytes;
    if (atomic_load(&record->ceiling_bytes) != 0) {
        atomic_store(&record->peak_bytes, peak);
        nmt_mirror_shared(&record->peak_bytes);
    }
    nmt_mirror_store(&record->ceiling_bytes,
                     hard_bytes != NMT_UNLIMITED ? NMT_MAX(hard_bytes, peak) : 0);
}

nmt_status nmt_budget_limit(nmt_category category, uint64_t bytes)
{
    nmt_settings_lock();
    struct nmt_budget_state *budget = find_or_make(category);
    if (budget != NULL) {
        /* The ceiling is never below the limit in force. */
        if (bytes > (uint64_t)atomic_load(&budget->hard_bytes))
            set_ceiling(category, NMT_UNLIMITED);
        set_limit(budget, &budget->hard_bytes, bytes);
        set_ceiling(category, atomic_load(&budget->hard_bytes));
    }
    nmt_settings_unlock();
    return budget != NULL ? NMT_OK : NMT_ENOMEM;
}

nmt_status nmt_budget_set_hard(nmt_category category, uint64_t bytes)
{
    nmt_status status = nmt_category_is_known(category) ? nmt_tracking_status() : nmt_bad_call();
    return status == NMT_OK ? nmt_budget_limit(category, bytes) : status;
}

nmt_status nmt_budget_set_soft(nmt_category category, uint64_t bytes, nmt_budget_callback *callback,
                               void *context)
{
    bool is_valid = nmt_category_is_known(category) && (callback != NULL || bytes == NMT_NO_BUDGET);
    nmt_status status = is_valid ? nmt_tracking_status() : nmt_bad_call();
    if (status != NMT_OK)
        return status;
    nmt_settings_lock();
    struct nmt_budget_state *budget = find_or_make(category);
    if (budget != NULL) {
        nmt_callback_set(&budget->callback, (struct nmt_call){(void (*)(void))callback, context});
        atomic_store(&budget->is_over, false);
        set_limit(budget, &budget->soft_bytes, bytes);
        nmt_budget_check_soft_limit(budget);
    }
    nmt_settings_unlock();
    nmt_budgets_call_back();
    return budget != NULL ? NMT_OK : NMT_ENOMEM;
}

static uint64_t public_bytes(_Atomic int64_t *limit)
{
    int64_t bytes = atomic_load(limit);
    return bytes != NMT_UNLIMITED ? (uint64_t)bytes : NMT_NO_BUDGET;
}

nmt_status nmt_budget_get(nmt_category category, nmt_budget *out)
{
    if (out == NULL || !nmt_category_is_known(category))
        return NMT_EINVAL;
    struct nmt_budget_state *budget = nmt_start() ? atomic_load(&nmt_budgets.of[category]) : NULL;
    *out = (nmt_budget){NMT_NO_BUDGET, NMT_NO_BUDGET, 0};
    if (budget != NULL)
        *out = (nmt_budget){public_bytes(&budget->hard_bytes), public_bytes(&budget->soft_bytes),
                            atomic_load(&nmt_category_record(category)->refusals)};
    return NMT_OK;
}

void nmt_budgets_after_fork(void)
{
    NMT_EACH_BUDGET (budget)
        nmt_budget_restart(budget, committed_bytes_of(budget->category));
}
