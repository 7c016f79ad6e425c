#include "budget/named.h"

static bool covers(const struct nmt_budget_state *budget, nmt_category category)
{
    return nmt_category_is_within(nmt_category_record(category), budget->category);
}

/* What the request does to the bytes in use of a budget over its category. */
static int64_t change_of(const struct nmt_budget_request *request,
                         const struct nmt_budget_state *budget)
{
    bool covers_both = request->replaced_bytes != 0 && covers(budget, request->replaced_category);
    return (int64_t)(request->bytes - (covers_both ? request->replaced_bytes : 0));
}

/* What admitting it has taken from that budget. */
static int64_t advance_of(const struct nmt_budget_request *request,
                          const struct nmt_budget_state *budget)
{
    return budget->number <= request->budget_count ? NMT_MAX(change_of(request, budget), 0) : 0;
}

/* Credit serves only a request that is the same to all of its budgets. */
static bool suits_credit(const struct nmt_budget_request *request, uint32_t count)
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
                       struct nmt_budget_request *request)
{
    const uint32_t count = request->budget_count = nmt_load(&shard->budget_count);
    uint64_t need = nmt_live(request->bytes, request->replaced_bytes);
    if (account->budgeted == NULL ||
        (suits_credit(request, count) && moves_credit(account->budgeted, need, false)))
        return true;
    nmt_credit_return(account->budgeted);
    NMT_EACH_BUDGET_OVER (budget, request->category, count) {
        if (nmt_budget_take(budget->category, (uint64_t)advance_of(request, budget)))
            continue;
        for (struct nmt_budget_state *inner = nmt_budget_over(request->category, count);
             inner != budget; inner = nmt_budget_above(inner, count))
            nmt_budget_add(inner->category, -advance_of(request, inner));
        return false;
    }
    nmt_credit_lend(account->budgeted, count);
    return true;
}

void nmt_budgets_conclude(struct nmt_shard *shard, struct nmt_account *account,
                          const struct nmt_budget_request *request, bool is_counted)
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
        nmt_budget_add(budget->category,
                       (is_counted ? change_of(request, budget) : 0) - advance_of(request, budget));
    if (is_counted && request->replaced_bytes != 0) {
        NMT_EACH_BUDGET_OVER (budget, request->replaced_category, count) {
            if (!covers(budget, request->category))
                nmt_budget_add(budget->category, -(int64_t)request->replaced_bytes);
        }
    }
    if (account->budgeted != NULL)
        nmt_credit_lend(account->budgeted, count);
}

void nmt_budgets_bind(struct nmt_shard *shard, struct nmt_account *account)
{
    const struct nmt_budget_state *nearest =
        nmt_budget_over(account->category, nmt_load(&shard->budget_count));
    account->budgeted =
        nearest != NULL ? nmt_load(&shard->accounts[nearest->category->number]) : NULL;
    account->target.credit = nearest != NULL ? &account->budgeted->credit : NULL;
    if (nearest != NULL)
        nmt_streak_bypass_fast_path(&account->target);
}

static int64_t live_bytes_in(struct nmt_shard *shard, const struct nmt_budget_state *budget)
{
    struct nmt_sum sum = nmt_shard_sum(shard, budget->category->number);
    return (int64_t)(sum.allocated_bytes - sum.freed_bytes);
}

void nmt_budgets_reconcile(struct nmt_shard *shard)
{
    /* Pairs with nmt_budget_enlist(): all the budgets up to this number can be seen. */
    const uint32_t known = nmt_load(&shard->budget_count), count = atomic_load(&nmt_budgets.count);
    if (known == count)
        return;
    nmt_shard_invalidate(shard);
    NMT_EACH_ACCOUNT (account, shard)
        nmt_credit_return(account); /* the new budgets have lent none of it */
    atomic_store(&shard->budget_count, count);
    NMT_EACH_BUDGET (budget) {
        struct nmt_account *account = nmt_load(&shard->accounts[budget->category->number]);
        if (budget->number <= known)
            break;
        if (budget->number <= count && account != NULL)
            atomic_fetch_add(&budget->category->taken_bytes,
                             live_bytes_in(shard, budget) -
                                 atomic_exchange(&account->enrolled_bytes, 0));
    }
}

static void enroll(struct nmt_budget_state *budget, struct nmt_shard *shard)
{
    struct nmt_account *account = atomic_load(&shard->accounts[budget->category->number]);
    if (account == NULL)
        return;
    int64_t bytes = live_bytes_in(shard, budget);
    atomic_fetch_add(&budget->category->taken_bytes, bytes);
    /* Sequentially consistent: the writer finds these bytes, or is seen to have reconciled. */
    atomic_store(&account->enrolled_bytes, bytes);
    if (atomic_load(&shard->budget_count) >= budget->number)
        atomic_fetch_sub(&budget->category->taken_bytes,
                         atomic_exchange(&account->enrolled_bytes, 0));
}

void nmt_budget_enlist(struct nmt_budget_state *budget)
{
    budget->number = atomic_load(&nmt_budgets.count) + 1;
    budget->older = atomic_load(&nmt_budgets.newest);
    atomic_store(&nmt_budgets.newest, budget);
    atomic_store(&budget->category->budget, budget);
    atomic_store(&nmt_budgets.count, budget->number);
    nmt_generation_advance();
    NMT_EACH_SHARD (shard)
        enroll(budget, shard);
}

/* Each shard will reconcile with all of them again. */
void nmt_budget_restart(struct nmt_budget_state *budget)
{
    budget->lent_bytes = 0;
    budget->recalled_bytes = 0;
    budget->recallers = 0;
    /* The fork may have cut its making short. */
    atomic_store(&budget->category->budget, budget);
    nmt_raise(&nmt_budgets.count, budget->number);
    NMT_EACH_SHARD (shard) {
        struct nmt_account *account = nmt_load(&shard->accounts[budget->category->number]);
        if (account != NULL)
            account->credit = 0;
        shard->budget_count = 0;
        enroll(budget, shard);
    }
}
