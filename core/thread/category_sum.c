/* Writers only ever push onto a category's arrivals. Everything else belongs to the one reader who
 * has set is_being_summed; any other reader goes through all shards, and so waits for nobody. */
#include "thread/category_sum.h"

#include "thread/category.h"

void nmt_category_enlist(struct nmt_account *account)
{
    /* Sequentially consistent: unlist() sees this use, or this sees that it is off the list. */
    atomic_store(&account->is_in_use, true);
    if (atomic_exchange(&account->is_listed, true))
        return;
    struct nmt_account *_Atomic *arrivals = &nmt_category_record(account->category)->arrivals;
    account->next_listed = atomic_load(arrivals);
    while (!atomic_compare_exchange_weak(arrivals, &account->next_listed, account)) {
    }
}

/* Brings the category's sum up to date with the account. */
static void fold(struct nmt_category_record *category, struct nmt_account *account)
{
    struct nmt_sum now = {0};
    nmt_sum_tally(&now, &account->target.record->tally, false);
    nmt_thread_totals totals = nmt_sum_totals(&now);
    category->folded =
        nmt_totals_minus(category->folded, nmt_totals_minus(account->folded, totals));
    account->folded = totals;
}

/* For an account that has been taken off the list. False if it must go back on. */
static bool unlist(struct nmt_account *account)
{
    atomic_store(&account->is_listed, false);
    return !atomic_load(&account->is_in_use) || atomic_exchange(&account->is_listed, true);
}

static void sum_list(struct nmt_category_record *category, struct nmt_account *account,
                     struct nmt_sum *sum)
{
    for (struct nmt_account *next; account != NULL; account = next) {
        next = account->next_listed;
        if (atomic_load(&account->is_in_use) || !unlist(account)) {
            account->next_listed = category->listed;
            category->listed = account;
        }
        nmt_sum_peaks(sum, account->target.record);
        fold(category, account);
    }
}

static struct nmt_sum sum_own_accounts(nmt_category number)
{
    struct nmt_category_record *category = nmt_category_record(number);
    struct nmt_sum sum = {0};
    if (atomic_exchange(&category->is_being_summed, true)) {
        NMT_EACH_SHARD (shard) {
            const struct nmt_account *account = atomic_load(&shard->accounts[number]);
            if (account != NULL)
                nmt_sum_account(&sum, account->target.record, 0);
        }
        return sum;
    }
    struct nmt_account *listed = category->listed;
    category->listed = NULL;
    sum_list(category, listed, &sum);
    if (atomic_load(&category->arrivals) != NULL)
        sum_list(category, atomic_exchange(&category->arrivals, NULL), &sum);
    sum.allocated_bytes = category->folded.allocated_bytes;
    sum.allocated_blocks = category->folded.allocated_blocks;
    sum.freed_bytes = category->folded.freed_bytes;
    sum.freed_blocks = category->folded.freed_blocks;
    atomic_store_explicit(&category->is_being_summed, false, memory_order_release);
    return sum;
}

struct nmt_sum nmt_category_sum(nmt_category category)
{
    struct nmt_sum sum = sum_own_accounts(category);
    for (nmt_category each = category;
         (each = nmt_category_next_within(each, category)) != NMT_ALL;) {
        struct nmt_sum descendant = sum_own_accounts(each);
        nmt_sum_descendant(&sum, &descendant);
    }
    if (category == NMT_ALL)
        nmt_sum_tally(&sum, &nmt_header()->unassigned, false);
    return sum;
}

void nmt_category_lists_rebuild(void)
{
    NMT_EACH_RECORD (struct nmt_category_record, category, NMT_TABLE_CATEGORIES) {
        category->arrivals = category->listed = NULL;
        category->is_being_summed = false;
        category->folded = (nmt_thread_totals){0};
    }
    NMT_EACH_SHARD (shard) {
        NMT_EACH_ACCOUNT (account, shard) {
            account->is_listed = false;
            account->folded = (nmt_thread_totals){0};
            nmt_category_enlist(account);
            account->is_in_use = false;
        }
    }
}
