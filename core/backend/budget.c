#include "backend/budget.h"

#include "backend/backend.h"
#include "backend/listener.h"
#include "category.h"

#include <nmt/budget.h>

#include <errno.h>

struct budget {
    struct nmt_allowance allowance;
    _Alignas(NMT_CACHE_LINE_BYTES) uint32_t number; /* from 1, in the order of making */
    struct budget *older;
    struct nmt_listener listener;
    atomic_bool is_over;    /* the soft limit */
    atomic_bool is_crossed; /* it is on some thread's pile */
    _Atomic uint32_t next_crossed;
};

struct nmt_budgets nmt_budgets;
NMT_THREAD_LOCAL nmt_pile nmt_crossed_budgets;

static struct budget *_Atomic newest;

#define EACH_BUDGET(budget)                                                                        \
    for (struct budget *budget = atomic_load(&newest); (budget) != NULL; (budget) = (budget)->older)

NMT_INLINE struct budget *budget_of(nmt_category category)
{
    /* Acquire, pairs with the store in add_budget(). */
    return atomic_load_explicit(&nmt_budgets.of[category], memory_order_acquire);
}

/* The nearest budget at or above a category, or NULL. */
NMT_INLINE struct budget *budget_over(nmt_category category)
{
    while (budget_of(category) == NULL && category != NMT_ALL)
        category = nmt_category_parent(category);
    return budget_of(category);
}

NMT_INLINE struct budget *outer_budget(const struct budget *budget)
{
    nmt_category category = budget->allowance.category;
    return category != NMT_ALL ? budget_over(nmt_category_parent(category)) : NULL;
}

static _Atomic uint32_t *link_of(uint32_t number)
{
    return &budget_of(number - 1)->next_crossed;
}

static void check_soft_limit(struct budget *budget)
{
    int64_t soft = atomic_load(&budget->allowance.soft_bytes);
    if (soft == NMT_UNLIMITED)
        return;
    bool is_over = nmt_allowance_exceeds(&budget->allowance, soft);
    if (is_over != atomic_load(&budget->is_over) &&
        is_over != atomic_exchange(&budget->is_over, is_over) && is_over &&
        !atomic_exchange(&budget->is_crossed, true))
        nmt_pile_push(&nmt_crossed_budgets, budget->allowance.category + 1, link_of);
}

void nmt_budgets_run_callbacks(void)
{
    if (nmt_load(&nmt_self.key) == NMT_KEY_BUSY)
        return; /* this is a signal handler, and the code that it interrupted is in its shard */
    int saved_errno = errno;
    for (uint32_t number; (number = nmt_pile_pop(&nmt_crossed_budgets, link_of)) != 0;) {
        struct budget *budget = budget_of(number - 1);
        atomic_store(&budget->is_crossed, false);
        struct nmt_call call = nmt_listener_get(&budget->listener);
        /* It is not over if an outer budget went on to refuse the request. */
        if (call.function != NULL && atomic_load(&budget->is_over))
            ((nmt_budget_callback *)call.function)(number - 1, call.context);
    }
    errno = saved_errno;
}

static NMT_COLD void note_refusal(const struct budget *budget)
{
    struct nmt_category_record *record = nmt_category_record(budget->allowance.category);
    atomic_store(&record->refusing_bytes, (uint64_t)atomic_load(&budget->allowance.hard_bytes));
    atomic_fetch_add(&record->refusals, 1);
    nmt_publish_shared(&record->refusing_bytes);
    nmt_publish_shared(&record->refusals);
}

static NMT_NOINLINE bool take_slowly(struct budget *budget, nmt_purse *purse, uint64_t bytes)
{
    bool fits = nmt_allowance_take(&budget->allowance, purse, (int64_t)NMT_MIN(bytes, INT64_MAX));
    if (fits)
        check_soft_limit(budget);
    else
        note_refusal(budget);
    return fits;
}

static NMT_NOINLINE void add_slowly(struct budget *budget, nmt_purse *purse, int64_t bytes)
{
    nmt_allowance_add(&budget->allowance, purse, bytes);
    check_soft_limit(budget);
}

NMT_INLINE void add(struct budget *budget, nmt_purse *purse, int64_t bytes)
{
    if (bytes != 0 && !nmt_purse_add(purse, -bytes))
        add_slowly(budget, purse, bytes);
}

/* NULL only if there was no room for it. */
NMT_INLINE struct nmt_account *account_in(struct nmt_shard *shard, const struct budget *budget)
{
    return nmt_load(&shard->accounts[budget->allowance.category]);
}

NMT_INLINE nmt_purse *purse_of(struct nmt_account *account)
{
    return account != NULL ? &account->purse : NULL;
}

/* What admitting the request takes from one of the budgets over its category. */
NMT_INLINE int64_t need_of(const struct nmt_request *request, const struct budget *budget)
{
    if (budget->number > request->budget_count)
        return 0;
    bool is_swap = request->replaced_bytes != 0 &&
                   nmt_category_is_within(request->replaced_category, budget->allowance.category);
    uint64_t freed = is_swap ? NMT_MIN(request->replaced_bytes, request->bytes) : 0;
    return (int64_t)(request->bytes - freed);
}

static NMT_COLD void withdraw(struct nmt_shard *shard, const struct nmt_request *request,
                              const struct budget *refuser)
{
    for (struct budget *budget = budget_over(request->category); budget != refuser;
         budget = outer_budget(budget))
        add(budget, purse_of(account_in(shard, budget)), -need_of(request, budget));
}

bool nmt_budgets_admit(struct nmt_shard *shard, struct nmt_request *request)
{
    /* Pairs with add_budget(): all the budgets up to this number can be seen. */
    request->budget_count = atomic_load(&nmt_budgets.count);
    for (struct budget *budget = budget_over(request->category); budget != NULL;
         budget = outer_budget(budget)) {
        nmt_purse *purse = purse_of(account_in(shard, budget));
        int64_t need = need_of(request, budget);
        if (need != 0 && !nmt_purse_add(purse, -need) && !take_slowly(budget, purse, need)) {
            withdraw(shard, request, budget);
            return false;
        }
    }
    return true;
}

NMT_INLINE int64_t unsquared_bytes(const struct nmt_account *account)
{
    return (int64_t)((uint64_t)nmt_tally_live_bytes(&account->tally) -
                     (uint64_t)atomic_load(&account->squared_bytes));
}

/* Returns the bytes that the budget has yet to count. It pairs with enrol_account(): if both count
 * the same bytes, one of them sees that the other has. */
static int64_t square_account(struct nmt_account *account)
{
    int64_t change = unsquared_bytes(account);
    atomic_fetch_add(&account->squared_bytes, change);
    return change - atomic_exchange(&account->enrolled_bytes, 0);
}

/* Tells the budget how the shard's books have changed, less what it was paid in advance. */
NMT_INLINE void square(struct nmt_shard *shard, struct budget *budget,
                       const struct nmt_request *request, int64_t advance)
{
    struct nmt_account *account = account_in(shard, budget);
    int64_t change = account != NULL ? unsquared_bytes(account) : 0;
    bool is_its_own =
        change <= (int64_t)request->bytes && change >= -(int64_t)request->replaced_bytes;
    if (NMT_LIKELY(account != NULL && is_its_own && nmt_load(&account->enrolled_bytes) == 0))
        nmt_store(&account->squared_bytes, nmt_tally_live_bytes(&account->tally));
    else if (account != NULL)
        change = square_account(account);
    add(budget, purse_of(account), change - advance);
}

void nmt_budgets_square(struct nmt_shard *shard, const struct nmt_request *request)
{
    for (struct budget *budget = budget_over(request->category); budget != NULL;
         budget = outer_budget(budget))
        square(shard, budget, request, need_of(request, budget));
    if (request->replaced_bytes == 0 || request->replaced_category == request->category)
        return;
    for (struct budget *budget = budget_over(request->replaced_category); budget != NULL;
         budget = outer_budget(budget))
        square(shard, budget, request, 0);
}

void nmt_budgets_square_all(struct nmt_shard *shard)
{
    EACH_BUDGET (budget) {
        struct nmt_account *account = account_in(shard, budget);
        if (account != NULL)
            atomic_fetch_add(&budget->allowance.taken_bytes, square_account(account));
    }
}

bool nmt_budget_take(nmt_category category, uint64_t bytes)
{
    struct budget *budget = budget_of(category);
    return budget == NULL || take_slowly(budget, NULL, bytes);
}

void nmt_budget_take_anyway(nmt_category category, uint64_t bytes)
{
    struct budget *budget = budget_of(category);
    if (budget != NULL)
        add_slowly(budget, NULL, (int64_t)bytes);
}

void nmt_budget_give(nmt_category category, uint64_t bytes)
{
    nmt_budget_take_anyway(category, -bytes);
}

/* The writer may square meanwhile, so this looks again. */
static void enrol_account(struct budget *budget, struct nmt_account *account)
{
    for (int64_t rest; (rest = unsquared_bytes(account)) != atomic_load(&account->enrolled_bytes);)
        atomic_fetch_add(&budget->allowance.taken_bytes,
                         rest - atomic_exchange(&account->enrolled_bytes, rest));
}

static void enrol(struct budget *budget)
{
    for (uint32_t number = nmt_shard_count(); number > 0; number--) {
        struct nmt_account *account = nmt_account_numbered(number, budget->allowance.category);
        if (account != NULL)
            enrol_account(budget, account);
    }
}

static struct budget *add_budget(nmt_category category)
{
    struct budget *budget = nmt_own_memory(sizeof *budget);
    if (budget == NULL)
        return NULL;
    budget->allowance = (struct nmt_allowance){
        .category = category,
        .hard_bytes = NMT_UNLIMITED,
        .soft_bytes = NMT_UNLIMITED,
        .taken_bytes = (int64_t)nmt_category_read(category).committed_bytes,
    };
    budget->number = atomic_load(&nmt_budgets.count) + 1;
    budget->older = atomic_load(&newest);
    atomic_store(&newest, budget);
    atomic_store(&nmt_budgets.of[category], budget);
    atomic_store(&nmt_budgets.count, budget->number);
    if (atomic_load(&nmt_budgets.are_on))
        enrol(budget);
    return budget;
}

/* While they are off, only committed bytes are followed. */
static void switch_budgets(bool on)
{
    atomic_store(&nmt_budgets.are_on, on);
    nmt_detour(on);
    if (!on)
        return;
    EACH_BUDGET (budget)
        enrol(budget);
}

static bool is_any_limit_set(void)
{
    EACH_BUDGET (budget) {
        if (atomic_load(&budget->allowance.hard_bytes) != NMT_UNLIMITED ||
            atomic_load(&budget->allowance.soft_bytes) != NMT_UNLIMITED)
            return true;
    }
    return false;
}

static void set_limit(struct budget *budget, _Atomic int64_t *limit, uint64_t bytes)
{
    int64_t wanted = (int64_t)NMT_MIN(bytes, NMT_UNLIMITED);
    if (wanted != NMT_UNLIMITED && !nmt_is_detoured())
        switch_budgets(true);
    atomic_store(limit, wanted);
    nmt_allowance_recall(&budget->allowance);
    if (!is_any_limit_set())
        switch_budgets(false);
}

/* Threads feed the peak in batches, which can put it too high. The ceiling keeps a report from
 * showing it above a limit that was never passed. */
static void set_ceiling(nmt_category category, int64_t hard_bytes)
{
    struct nmt_category_record *record = nmt_category_record(category);
    int64_t peak = (int64_t)nmt_category_read(category).peak_bytes;
    if (atomic_load(&record->ceiling_bytes) != 0) {
        atomic_store(&record->peak_bytes, peak);
        nmt_publish_shared(&record->peak_bytes);
    }
    nmt_publish_store(&record->ceiling_bytes,
                      hard_bytes != NMT_UNLIMITED ? NMT_MAX(hard_bytes, peak) : 0);
}

nmt_status nmt_budget_limit(nmt_category category, uint64_t bytes)
{
    nmt_settings_lock();
    struct budget *budget = budget_of(category) ?: add_budget(category);
    if (budget != NULL) {
        /* The ceiling is never below the limit in force. */
        if (bytes > (uint64_t)atomic_load(&budget->allowance.hard_bytes))
            set_ceiling(category, NMT_UNLIMITED);
        set_limit(budget, &budget->allowance.hard_bytes, bytes);
        set_ceiling(category, atomic_load(&budget->allowance.hard_bytes));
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
    struct budget *budget = budget_of(category) ?: add_budget(category);
    if (budget != NULL) {
        nmt_listener_set(&budget->listener, (struct nmt_call){(void (*)(void))callback, context});
        atomic_store(&budget->is_over, false);
        set_limit(budget, &budget->allowance.soft_bytes, bytes);
        check_soft_limit(budget);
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
    struct budget *budget = nmt_start() ? budget_of(category) : NULL;
    *out = (nmt_budget){NMT_NO_BUDGET, NMT_NO_BUDGET, 0};
    if (budget != NULL)
        *out = (nmt_budget){public_bytes(&budget->allowance.hard_bytes),
                            public_bytes(&budget->allowance.soft_bytes),
                            atomic_load(&nmt_category_record(category)->refusals)};
    return NMT_OK;
}

/* Threads have vanished with their requests under way, so each budget starts from the books. */
void nmt_budgets_after_fork(void)
{
    EACH_BUDGET (budget) {
        struct nmt_allowance *allowance = &budget->allowance;
        nmt_allowance_recall(allowance);
        int64_t taken = (int64_t)nmt_category_read(allowance->category).committed_bytes;
        for (uint32_t number = nmt_shard_count(); number > 0; number--) {
            struct nmt_account *account = nmt_account_numbered(number, allowance->category);
            if (account != NULL)
                taken += nmt_load(&account->squared_bytes) + nmt_load(&account->enrolled_bytes);
        }
        nmt_store(&allowance->taken_bytes, taken);
        nmt_store(&allowance->recalled_bytes, nmt_load(&allowance->lent_bytes));
        nmt_store(&allowance->doubters, 0);
        nmt_store(&budget->is_crossed, false);
        enrol(budget);
    }
}
