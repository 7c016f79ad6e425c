#include "budget/budget.h"

#include "ledger/own_memory.h"
#include "thread/category.h"

#include <nmt/budget.h>

#include <errno.h>

NMT_THREAD_LOCAL nmt_free_list nmt_crossed_budgets;

static _Atomic uint32_t *link_of(uint32_t number)
{
    return &atomic_load(&nmt_budgets.of[number - 1])->next_crossed;
}

void nmt_budget_check_soft_limit(struct nmt_budget_state *budget)
{
    int64_t soft = atomic_load(&budget->soft_bytes);
    if (soft == NMT_UNLIMITED)
        return;
    bool is_over = nmt_budget_exceeds(budget, soft);
    if (is_over != atomic_load(&budget->is_over) &&
        is_over != atomic_exchange(&budget->is_over, is_over) && is_over &&
        !atomic_exchange(&budget->is_crossed, true))
        nmt_free_list_push(&nmt_crossed_budgets, budget->category + 1, link_of);
}

void nmt_budgets_run_callbacks(void)
{
    if (nmt_load(&nmt_self.key) == NMT_KEY_BUSY)
        return; /* this is a signal handler, and the code that it interrupted is in its shard */
    int saved_errno = errno;
    for (uint32_t number; (number = nmt_free_list_pop(&nmt_crossed_budgets, link_of)) != 0;) {
        struct nmt_budget_state *budget = atomic_load(&nmt_budgets.of[number - 1]);
        atomic_store(&budget->is_crossed, false);
        struct nmt_call call = nmt_callback_get(&budget->callback);
        /* It is not over if an outer budget went on to refuse the request. */
        if (call.function != NULL && atomic_load(&budget->is_over))
            ((nmt_budget_callback *)call.function)(number - 1, call.context);
    }
    errno = saved_errno;
}

static NMT_COLD void note_refusal(const struct nmt_budget_state *budget)
{
    struct nmt_category_record *record = nmt_category_record(budget->category);
    atomic_store(&record->refusing_bytes, (uint64_t)atomic_load(&budget->hard_bytes));
    atomic_fetch_add(&record->refusals, 1);
    nmt_mirror_shared(&record->refusing_bytes);
    nmt_mirror_shared(&record->refusals);
}

static bool take(struct nmt_budget_state *budget, int64_t bytes)
{
    while (bytes != 0) {
        int64_t mark = atomic_load(&budget->hard_bytes) - bytes;
        int64_t taken = atomic_load(&budget->taken_bytes);
        if (taken <= mark &&
            atomic_compare_exchange_weak(&budget->taken_bytes, &taken, taken + bytes))
            break;
        if (taken > mark && nmt_budget_exceeds(budget, mark)) {
            note_refusal(budget);
            return false;
        }
    }
    nmt_budget_check_soft_limit(budget);
    return true;
}

static void add(struct nmt_budget_state *budget, int64_t bytes)
{
    atomic_fetch_add(&budget->taken_bytes, bytes);
    nmt_budget_check_soft_limit(budget);
}

bool nmt_budget_take(nmt_category category, uint64_t bytes)
{
    struct nmt_budget_state *budget = atomic_load(&nmt_budgets.of[category]);
    return budget == NULL || take(budget, (int64_t)NMT_MIN(bytes, INT64_MAX));
}

void nmt_budget_add(nmt_category category, int64_t bytes)
{
    struct nmt_budget_state *budget = atomic_load(&nmt_budgets.of[category]);
    if (budget != NULL)
        add(budget, bytes);
}

/* What the request does to the bytes in use of a budget over its category. */
static int64_t change_of(const struct nmt_request *request, const struct nmt_budget_state *budget)
{
    bool covers_both = request->replaced_bytes != 0 &&
                       nmt_category_is_within(request->replaced_category, budget->category);
    return (int64_t)(request->bytes - (covers_both ? request->replaced_bytes : 0));
}

/* What admitting it has taken from that budget. */
static int64_t advance_of(const struct nmt_request *request, const struct nmt_budget_state *budget)
{
    return budget->number <= request->budget_count ? NMT_MAX(change_of(request, budget), 0) : 0;
}

/* Credit serves only a request that is the same to all of its budgets. */
static bool suits_credit(const struct nmt_request *request, uint32_t count)
{
    return request->replaced_bytes == 0 || request->replaced_category == request->category ||
           nmt_budget_over(request->replaced_category, count) ==
               nmt_budget_over(request->category, count);
}

static bool moves_credit(struct nmt_account *budgeted, uint64_t bytes, bool gives_back)
{
    return bytes == 0 || (bytes <= NMT_MOST_CREDIT_BYTES &&
                          nmt_credit_move(&budgeted->credit, bytes, gives_back));
}

bool nmt_budgets_admit(struct nmt_shard *shard, struct nmt_account *account,
                       struct nmt_request *request)
{
    const uint32_t count = request->budget_count = nmt_load(&shard->budget_count);
    uint64_t need = nmt_live(request->bytes, request->replaced_bytes);
    if (account->budgeted == NULL ||
        (suits_credit(request, count) && moves_credit(account->budgeted, need, false)))
        return true;
    nmt_credit_return(account->budgeted);
    NMT_EACH_BUDGET_OVER (budget, request->category, count) {
        if (take(budget, advance_of(request, budget)))
            continue;
        for (struct nmt_budget_state *inner = nmt_budget_over(request->category, count);
             inner != budget; inner = nmt_budget_above(inner, count))
            add(inner, -advance_of(request, inner));
        return false;
    }
    nmt_credit_lend(account->budgeted, count);
    return true;
}

void nmt_budgets_conclude(struct nmt_shard *shard, struct nmt_account *account,
                          const struct nmt_request *request, bool is_counted)
{
    const uint32_t count = nmt_load(&shard->budget_count);
    uint64_t surplus = is_counted ? nmt_live(request->replaced_bytes, request->bytes)
                                  : nmt_live(request->bytes, request->replaced_bytes);
    if ((request->budget_count == count || request->bytes == 0) && suits_credit(request, count) &&
        (account->budgeted == NULL || moves_credit(account->budgeted, surplus, true)))
        return;
    if (account->budgeted != NULL)
        nmt_credit_return(account->budgeted);
    NMT_EACH_BUDGET_OVER (budget, request->category, count)
        add(budget, (is_counted ? change_of(request, budget) : 0) - advance_of(request, budget));
    if (is_counted && request->replaced_bytes != 0) {
        NMT_EACH_BUDGET_OVER (budget, request->replaced_category, count) {
            if (!nmt_category_is_within(request->category, budget->category))
                add(budget, -(int64_t)request->replaced_bytes);
        }
    }
    if (account->budgeted != NULL)
        nmt_credit_lend(account->budgeted, count);
}

void nmt_budgets_bind(struct nmt_shard *shard, struct nmt_account *account)
{
    const struct nmt_budget_state *nearest =
        nmt_budget_over(account->category, nmt_load(&shard->budget_count));
    account->budgeted = nearest != NULL ? nmt_load(&shard->accounts[nearest->category]) : NULL;
    account->target.credit = nearest != NULL ? &account->budgeted->credit : NULL;
    if (nearest != NULL)
        nmt_streak_bypass_fast_path(&account->target);
}

static int64_t live_bytes_in(struct nmt_shard *shard, const struct nmt_budget_state *budget)
{
    struct nmt_sum sum = nmt_shard_sum(shard, budget->category);
    return (int64_t)(sum.allocated_bytes - sum.freed_bytes);
}

void nmt_budgets_reconcile(struct nmt_shard *shard)
{
    /* Pairs with nmt_budget_make(): all the budgets up to this number can be seen. */
    const uint32_t known = nmt_load(&shard->budget_count), count = atomic_load(&nmt_budgets.count);
    if (known == count)
        return;
    nmt_shard_invalidate(shard);
    NMT_EACH_ACCOUNT (account, shard)
        nmt_credit_return(account); /* the new budgets have lent none of it */
    atomic_store(&shard->budget_count, count);
    NMT_EACH_BUDGET (budget) {
        struct nmt_account *account = nmt_load(&shard->accounts[budget->category]);
        if (budget->number <= known)
            break;
        if (budget->number <= count && account != NULL)
            atomic_fetch_add(&budget->taken_bytes,
                             live_bytes_in(shard, budget) -
                                 atomic_exchange(&account->enrolled_bytes, 0));
    }
}

static void enroll(struct nmt_budget_state *budget, struct nmt_shard *shard)
{
    struct nmt_account *account = atomic_load(&shard->accounts[budget->category]);
    if (account == NULL)
        return;
    int64_t bytes = live_bytes_in(shard, budget);
    atomic_fetch_add(&budget->taken_bytes, bytes);
    /* Sequentially consistent: the writer finds these bytes, or is seen to have reconciled. */
    atomic_store(&account->enrolled_bytes, bytes);
    if (atomic_load(&shard->budget_count) >= budget->number)
        atomic_fetch_sub(&budget->taken_bytes, atomic_exchange(&account->enrolled_bytes, 0));
}

struct nmt_budget_state *nmt_budget_make(nmt_category category, uint64_t committed_bytes)
{
    struct nmt_budget_state *budget = nmt_own_memory(sizeof *budget);
    if (budget == NULL)
        return NULL;
    *budget = (struct nmt_budget_state){.category = category,
                                        .number = atomic_load(&nmt_budgets.count) + 1,
                                        .older = atomic_load(&nmt_budgets.newest),
                                        .hard_bytes = NMT_UNLIMITED,
                                        .soft_bytes = NMT_UNLIMITED,
                                        .taken_bytes = (int64_t)committed_bytes};
    atomic_store(&nmt_budgets.newest, budget);
    atomic_store(&nmt_budgets.of[category], budget);
    atomic_store(&nmt_budgets.count, budget->number);
    nmt_generation_advance();
    NMT_EACH_SHARD (shard)
        enroll(budget, shard);
    return budget;
}

/* Each shard will reconcile with all of them again. */
void nmt_budget_restart(struct nmt_budget_state *budget, uint64_t committed_bytes)
{
    budget->taken_bytes = (int64_t)committed_bytes;
    budget->lent_bytes = 0;
    budget->recalled_bytes = 0;
    budget->recallers = 0;
    budget->is_crossed = false;
    nmt_store(&nmt_crossed_budgets, 0);
    /* The fork may have cut its making short. */
    atomic_store(&nmt_budgets.of[budget->category], budget);
    nmt_raise(&nmt_budgets.count, budget->number);
    NMT_EACH_SHARD (shard) {
        struct nmt_account *account = nmt_load(&shard->accounts[budget->category]);
        if (account != NULL)
            account->credit = 0;
        shard->budget_count = 0;
        enroll(budget, shard);
    }
}
