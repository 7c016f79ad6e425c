#include "budget/budget.h"

#include "budget/callbacks.h"

/* Credit is lent in small parts of what is spare, so a budget that is not tight leaves room for any
 * block that a streak takes. */
enum { TIGHT_BYTES = 4 * NMT_STREAK_BYTES };

_Atomic uint8_t nmt_checks = NMT_CHECK_GUARD;
_Atomic uint64_t nmt_unasked_bytes[NMT_MAX_CATEGORIES];

static int64_t spare_bytes(const struct nmt_budget_state *budget)
{
    const int64_t taken = atomic_load(&budget->category->taken_bytes);
    return atomic_load(&budget->hard_bytes) - NMT_MAX(taken, 0);
}

/* The size below which a request fits the named budgets from category up. */
static uint64_t size_to_vouch_for(struct nmt_category_record *category)
{
    uint64_t size = UINT64_MAX;
    NMT_EACH_LEVEL (level, category) {
        struct nmt_budget_state *budget = atomic_load(&level->budget);
        if (budget == NULL || atomic_load(&budget->hard_bytes) == NMT_UNLIMITED)
            continue;
        if (spare_bytes(budget) < TIGHT_BYTES)
            return 0;
        if (!atomic_load(&budget->has_vouched))
            atomic_store(&budget->has_vouched, true);
        size = NMT_STREAK_BYTES;
    }
    return atomic_load(&nmt_checks) & NMT_CHECK_GUARD ? 0 : size;
}

bool nmt_budgets_vouch_named(struct nmt_category_record *category, uint64_t bytes)
{
    _Atomic uint64_t *unasked = &nmt_unasked_bytes[category->number];
    if (atomic_load(unasked) == 0) {
        const uint64_t size = size_to_vouch_for(category);
        /* Sequentially consistent: whoever withdraws sees this store, or its cause is seen here. */
        if (size != 0 && (atomic_store(unasked, size), size_to_vouch_for(category) != size))
            atomic_store(unasked, 0);
    }
    return bytes < atomic_load(unasked);
}

void nmt_budgets_withdraw_vouching(void)
{
    const uint32_t count =
        nmt_table_used_bytes(NMT_TABLE_CATEGORIES) / sizeof(struct nmt_category_record);
    for (uint32_t i = 0; i < NMT_MIN(count, NMT_MAX_CATEGORIES); i++)
        if (atomic_load(&nmt_unasked_bytes[i]) != 0)
            atomic_store(&nmt_unasked_bytes[i], 0);
}

static void check_soft_limit(struct nmt_budget_state *budget, bool has_risen)
{
    const int64_t soft = atomic_load(&budget->soft_bytes);
    if (soft == NMT_UNLIMITED)
        return;
    const bool is_over = nmt_budget_exceeds(budget, soft);
    if ((has_risen || !is_over) && is_over != atomic_load(&budget->is_over) &&
        is_over != atomic_exchange(&budget->is_over, is_over) && is_over)
        nmt_budget_note_crossing(budget);
}

void nmt_budget_check_limits(struct nmt_budget_state *budget)
{
    check_soft_limit(budget, true);
    if (atomic_load(&budget->has_vouched) && spare_bytes(budget) < TIGHT_BYTES &&
        atomic_exchange(&budget->has_vouched, false))
        nmt_budgets_withdraw_vouching();
}

static void note_own_change(const struct nmt_category_record *category, int64_t bytes)
{
    if (NMT_UNLIKELY(nmt_reclaiming.category == category))
        nmt_reclaiming.added_bytes += bytes;
}

bool nmt_budget_take(struct nmt_category_record *category, uint64_t bytes)
{
    struct nmt_budget_state *budget = atomic_load(&category->budget);
    const int64_t wanted = (int64_t)NMT_MIN(bytes, INT64_MAX);
    if (budget == NULL || wanted == 0 || nmt_self.exemptions != 0) {
        nmt_budget_add(category, (int64_t)bytes);
        return true;
    }
    for (;;) {
        const int64_t hard = atomic_load(&budget->hard_bytes), mark = hard - wanted;
        int64_t taken = atomic_load(&category->taken_bytes);
        if (taken <= mark &&
            atomic_compare_exchange_weak(&category->taken_bytes, &taken, taken + wanted))
            break;
        if (taken > mark && nmt_budget_exceeds(budget, mark)) {
            nmt_budget_note_shortage(
                (nmt_refusal){nmt_category_handle(category), (uint64_t)hard, bytes});
            return false;
        }
    }
    note_own_change(category, wanted);
    nmt_budget_check_limits(budget);
    return true;
}

void nmt_budget_add(struct nmt_category_record *category, int64_t bytes)
{
    const int64_t taken =
        (int64_t)((uint64_t)atomic_fetch_add(&category->taken_bytes, bytes) + (uint64_t)bytes);
    struct nmt_budget_state *budget = atomic_load(&category->budget);
    if (budget == NULL)
        return;
    note_own_change(category, bytes);
    if (bytes <= 0)
        return check_soft_limit(budget, false);
    const int64_t ceiling = atomic_load(&category->ceiling_bytes);
    if (ceiling != 0 && taken > ceiling) {
        nmt_credit_recall(budget); /* so that all who are exempt come by here */
        nmt_raise(&category->ceiling_bytes, taken);
        nmt_mirror_shared(&category->ceiling_bytes);
    }
    nmt_budget_check_limits(budget);
}
