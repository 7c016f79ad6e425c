#include "api/budgets.h"

#include "api/stats.h"
#include "budget/callbacks.h"
#include "budget/named.h"
#include "ledger/own_memory.h"
#include "region/totals.h"
#include "thread/transient.h"

/* A transient keeps it for its later lives. Where two threads race, the loser's memory is lost. */
static struct nmt_budget_state *find_or_make(struct nmt_category_record *category)
{
    struct nmt_budget_state *budget = atomic_load(&category->budget);
    if (budget != NULL || (budget = nmt_own_memory(sizeof *budget)) == NULL)
        return budget;
    *budget = (struct nmt_budget_state){
        .category = category, .hard_bytes = NMT_UNLIMITED, .soft_bytes = NMT_UNLIMITED};
    atomic_store(&nmt_budgets.exist, true);
    if (nmt_is_transient(category))
        atomic_compare_exchange_strong(&category->budget, &(struct nmt_budget_state *){NULL},
                                       budget);
    else
        nmt_budget_enlist(budget);
    return atomic_load(&category->budget);
}

static void set_limit(struct nmt_budget_state *budget, _Atomic int64_t *limit, uint64_t bytes)
{
    atomic_store(limit, (int64_t)NMT_MIN(bytes, NMT_UNLIMITED));
    nmt_credit_recall(budget);
}

/* Threads feed a named category's peak in batches, which can put it too high. The ceiling keeps a
 * report from showing it above a limit that was never passed. */
static void set_ceiling(struct nmt_category_record *category, int64_t hard_bytes)
{
    int64_t peak = (int64_t)nmt_category_read(category).peak_bytes;
    if (atomic_load(&category->ceiling_bytes) != 0) {
        atomic_store(&category->peak_bytes, peak);
        nmt_mirror_shared(&category->peak_bytes);
    }
    nmt_mirror_store(&category->ceiling_bytes,
                     hard_bytes != NMT_UNLIMITED ? NMT_MAX(hard_bytes, peak) : 0);
}

struct setting {
    enum { HARD, SOFT, RECLAIM } kind;
    uint64_t bytes;
    struct nmt_call call;
};

static void set_hard(struct nmt_budget_state *budget, uint64_t bytes)
{
    if (!nmt_hard_budgets_exist() && bytes != NMT_NO_BUDGET)
        atomic_fetch_or(&nmt_checks, NMT_CHECK_BUDGETS);
    if (nmt_is_transient(budget->category))
        return set_limit(budget, &budget->hard_bytes, bytes);
    /* The ceiling is never below the limit in force. */
    if (bytes > (uint64_t)atomic_load(&budget->hard_bytes))
        set_ceiling(budget->category, NMT_UNLIMITED);
    set_limit(budget, &budget->hard_bytes, bytes);
    set_ceiling(budget->category, atomic_load(&budget->hard_bytes));
    nmt_budgets_withdraw_vouching();
}

static void set_soft(struct nmt_budget_state *budget, uint64_t bytes, struct nmt_call call)
{
    nmt_callback_set(&budget->on_crossing, call);
    atomic_store(&budget->is_over, false);
    set_limit(budget, &budget->soft_bytes, bytes);
    nmt_budget_check_limits(budget);
}

static nmt_status apply(struct nmt_category_record *category, struct setting setting)
{
    /* An engine does this for each query. */
    const bool needs_lock = !nmt_is_transient(category) || setting.kind != HARD;
    if (needs_lock)
        nmt_settings_lock();
    struct nmt_budget_state *budget = find_or_make(category);
    if (budget != NULL && setting.kind == HARD)
        set_hard(budget, setting.bytes);
    else if (budget != NULL && setting.kind == SOFT)
        set_soft(budget, setting.bytes, setting.call);
    else if (budget != NULL)
        nmt_callback_set(&budget->on_shortage, setting.call);
    if (needs_lock)
        nmt_settings_unlock();
    return budget != NULL ? NMT_OK : NMT_ENOMEM;
}

nmt_status nmt_budget_limit(nmt_category category, uint64_t bytes)
{
    return apply(nmt_category_record(category), (struct setting){HARD, .bytes = bytes});
}

static nmt_status set(nmt_category handle, struct setting setting)
{
    const nmt_status tracking = nmt_tracking_status();
    if (tracking == NMT_ENOMEM)
        return tracking;
    struct nmt_category_record *category = nmt_category_hold(handle);
    const nmt_status status = category == NULL     ? nmt_bad_call()
                              : tracking != NMT_OK ? tracking
                              : handle & NMT_ALIAS ? NMT_ENOMEM
                                                   : apply(category, setting);
    nmt_category_release(category);
    nmt_budgets_call_back();
    return status;
}

nmt_status nmt_budget_set_hard(nmt_category category, uint64_t bytes)
{
    return set(category, (struct setting){HARD, .bytes = bytes});
}

nmt_status nmt_budget_set_soft(nmt_category category, uint64_t bytes, nmt_budget_callback *callback,
                               void *context)
{
    if (callback == NULL && bytes != NMT_NO_BUDGET)
        return nmt_bad_call();
    return set(category, (struct setting){SOFT, bytes, {(void (*)(void))callback, context}});
}

nmt_status nmt_budget_set_reclaim(nmt_category category, nmt_reclaim_callback *callback,
                                  void *context)
{
    return set(category, (struct setting){RECLAIM, 0, {(void (*)(void))callback, context}});
}

static void lift(struct nmt_category_record *transient)
{
    struct nmt_budget_state *budget = atomic_load(&transient->budget);
    if (budget != NULL) {
        nmt_store(&budget->hard_bytes, NMT_UNLIMITED);
        nmt_store(&budget->soft_bytes, NMT_UNLIMITED);
    }
}

void nmt_budget_close(struct nmt_category_record *transient)
{
    lift(transient);
    const uint64_t refusals = atomic_load(&transient->refusals);
    if (refusals != 0) {
        struct nmt_category_record *named = nmt_category_record(transient->named);
        atomic_fetch_add(&named->closed_refusals, refusals);
        nmt_mirror_shared(&named->closed_refusals);
    }
}

void nmt_budget_renew(struct nmt_category_record *transient)
{
    struct nmt_budget_state *budget = atomic_load(&transient->budget);
    lift(transient);
    if (budget == NULL)
        return;
    nmt_store(&budget->is_over, false);
    if (nmt_callback_get(&budget->on_shortage).function != NULL)
        nmt_callback_set(&budget->on_shortage, (struct nmt_call){0});
}

static uint64_t public_bytes(_Atomic int64_t *limit)
{
    int64_t bytes = atomic_load(limit);
    return bytes != NMT_UNLIMITED ? (uint64_t)bytes : NMT_NO_BUDGET;
}

nmt_status nmt_budget_get(nmt_category category, nmt_budget *out)
{
    struct nmt_category_record *record =
        out != NULL && nmt_start() ? nmt_category_hold(category) : NULL;
    if (record == NULL)
        return NMT_EINVAL;
    struct nmt_budget_state *budget = atomic_load(&record->budget);
    *out = (nmt_budget){NMT_NO_BUDGET, NMT_NO_BUDGET, 0};
    if (budget != NULL)
        *out = (nmt_budget){public_bytes(&budget->hard_bytes), public_bytes(&budget->soft_bytes),
                            atomic_load(&record->refusals)};
    nmt_category_release(record);
    return NMT_OK;
}

/* It writes only what differs, since each write copies a page. */
static void recount(struct nmt_category_record *category)
{
    uint64_t taken = nmt_totals_read(NMT_PROCESS_SPACE, category->number).committed_bytes +
                     (uint64_t)nmt_load(&category->inner_bytes);
    if (nmt_is_transient(category)) {
        const struct nmt_sum sum = nmt_transient_sum(category);
        taken += sum.allocated_bytes - sum.freed_bytes;
    }
    if (nmt_load(&category->taken_bytes) != (int64_t)taken)
        nmt_store(&category->taken_bytes, (int64_t)taken);
    struct nmt_budget_state *budget = nmt_load(&category->budget);
    if (budget != NULL && nmt_load(&budget->is_crossed))
        nmt_store(&budget->is_crossed, false);
}

void nmt_budgets_after_fork(void)
{
    nmt_store(&nmt_crossed_budgets, 0);
    NMT_EACH_RECORD (struct nmt_category_record, category, NMT_TABLE_CATEGORIES) {
        if (nmt_load(&category->path) != 0)
            recount(category);
    }
    NMT_EACH_RECORD (struct nmt_category_record, transient, NMT_TABLE_TRANSIENTS) {
        if (nmt_is_transient(transient))
            recount(transient);
    }
    NMT_EACH_BUDGET (budget)
        nmt_budget_restart(budget);
}
