#include "budget/credit.h"

enum {
    LEAST_CREDIT_BYTES = 1 << 10,
    CREDITS_PER_DISTANCE = 4, /* all shards together are lent at most this part of the way */
    MOST_YIELDS = 1000,
};

struct nmt_budgets nmt_budgets;

static struct nmt_budget_state *nearest(struct nmt_category_record *record, uint32_t count)
{
    NMT_EACH_LEVEL (level, record) {
        struct nmt_budget_state *budget = atomic_load(&level->budget);
        if (budget != NULL && budget->number <= count)
            return budget;
    }
    return NULL;
}

struct nmt_budget_state *nmt_budget_over(nmt_category category, uint32_t count)
{
    return nearest(nmt_category_record(category), count);
}

struct nmt_budget_state *nmt_budget_above(const struct nmt_budget_state *budget, uint32_t count)
{
    return nearest(budget->category->above, count);
}

struct range {
    int64_t least, most;
};

/* By C2, in this order. */
static struct range bytes_in_use(struct nmt_budget_state *budget)
{
    uint64_t recalled = atomic_load(&budget->recalled_bytes);
    int64_t taken = atomic_load(&budget->category->taken_bytes);
    uint64_t credit = atomic_load(&budget->lent_bytes) - recalled;
    NMT_ASSERT((int64_t)credit >= 0);
    return (struct range){(int64_t)((uint64_t)taken - credit), taken};
}

static bool is_in_doubt(struct range use, int64_t mark)
{
    return use.least <= mark && mark < use.most;
}

void nmt_credit_return(struct nmt_account *budgeted)
{
    uint64_t word = atomic_load(&budgeted->credit) != 0 ? atomic_exchange(&budgeted->credit, 0) : 0;
    uint32_t count = (uint32_t)(word >> 2 * NMT_CREDIT_BITS);
    if (word == 0)
        return;
    NMT_EACH_BUDGET_OVER (budget, budgeted->category, count) {
        atomic_fetch_sub(&budget->category->taken_bytes, word & NMT_CREDIT_MASK);
        atomic_fetch_add(&budget->recalled_bytes,
                         (word + (word >> NMT_CREDIT_BITS)) & NMT_CREDIT_MASK);
    }
}

static int64_t distance_to_limit(struct nmt_budget_state *budget)
{
    struct range use = bytes_in_use(budget);
    int64_t soft = atomic_load(&budget->soft_bytes), most = NMT_MAX(use.most, 0);
    int64_t to_soft = most <= soft ? soft - most : NMT_MAX(use.least, 0) - soft;
    int64_t to_hard = atomic_load(&budget->hard_bytes) - most;
    return atomic_load(&budget->recallers) == 0 ? NMT_MIN(to_soft, to_hard) : 0;
}

/* The word is half full, so that it serves allocations and frees alike. */
void nmt_credit_lend(struct nmt_account *budgeted, uint32_t count)
{
    NMT_ASSERT(nmt_load(&budgeted->credit) == 0);
    int64_t credit = NMT_MOST_CREDIT_BYTES / 2,
            shares = (int64_t)CREDITS_PER_DISTANCE * nmt_shard_count();
    NMT_EACH_BUDGET_OVER (budget, budgeted->category, count) {
        int64_t distance = distance_to_limit(budget);
        if (distance < shares * LEAST_CREDIT_BYTES)
            return;
        credit = NMT_MIN(credit, distance / shares);
    }
    uint64_t capacity = 2 * (uint64_t)credit;
    NMT_EACH_BUDGET_OVER (budget, budgeted->category, count) {
        atomic_fetch_add(&budget->lent_bytes, capacity);
        atomic_fetch_add(&budget->category->taken_bytes, credit);
    }
    atomic_store(&budgeted->credit, ((uint64_t)count << NMT_CREDIT_BITS | (uint64_t)credit)
                                            << NMT_CREDIT_BITS |
                                        (uint64_t)credit);
    /* Whoever has come near a limit meanwhile, or moved one, has seen this word or is seen here. */
    NMT_EACH_BUDGET_OVER (budget, budgeted->category, count) {
        struct range use = bytes_in_use(budget);
        if (use.most > atomic_load(&budget->hard_bytes) ||
            is_in_doubt(use, atomic_load(&budget->soft_bytes)))
            nmt_credit_return(budgeted);
    }
}

void nmt_credit_recall(const struct nmt_budget_state *budget)
{
    if (budget->number == 0) /* a transient's */
        return;
    NMT_EACH_BUDGET (inner) {
        if (atomic_load(&inner->recalled_bytes) == atomic_load(&inner->lent_bytes) ||
            !nmt_category_is_within(inner->category, budget->category))
            continue;
        NMT_EACH_SHARD (shard) {
            struct nmt_account *account = atomic_load(&shard->accounts[inner->category->number]);
            if (account != NULL)
                nmt_credit_return(account);
        }
    }
}

bool nmt_budget_exceeds(struct nmt_budget_state *budget, int64_t mark)
{
    struct range use = bytes_in_use(budget);
    if (!is_in_doubt(use, mark))
        return use.most > mark;
    atomic_fetch_add(&budget->recallers, 1);
    for (int yields = 0; yields < MOST_YIELDS; yields++) {
        nmt_credit_recall(budget);
        use = bytes_in_use(budget);
        if (!is_in_doubt(use, mark))
            break;
        nmt_os_yield();
    }
    atomic_fetch_sub(&budget->recallers, 1);
    return use.most > mark;
}
