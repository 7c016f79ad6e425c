#include "account.h"

#include "category.h"

enum {
    LEAST_BATCH_BYTES = 64 << 10,
    BATCHES_PER_PEAK = 256, /* a larger batch is this part of it, divided among the shards */
    MARKS_PER_PEAK = 128,   /* the next mark is this part above the last */
};

static _Atomic int64_t next_mark_bytes = 1;

static uint32_t add_account(struct nmt_shard *shard, nmt_category category)
{
    uint32_t offset = nmt_table_append(NMT_TABLE_ACCOUNTS, sizeof(struct nmt_account),
                                       sizeof(struct nmt_account));
    if (offset == NMT_TABLE_FULL)
        return offset;
    struct nmt_account *account = nmt_table_at(NMT_TABLE_ACCOUNTS, offset);
    account->category = category;
    account->parent = nmt_category_parent(category);
    nmt_publish_bytes(&account->category, sizeof account->category + sizeof account->parent);
    nmt_publish_store(&account->peak_mark, shard->peak_mark);
    nmt_publish_store(&account->shard, shard->number);
    atomic_store_explicit(&shard->accounts[category], account, memory_order_release);

    struct nmt_account *root = nmt_load(&shard->accounts[NMT_ALL]);
    account->next_in_shard = root->next_in_shard;
    root->next_in_shard = category;
    return offset / sizeof *account;
}

uint32_t nmt_account_open_root(struct nmt_shard *shard)
{
    return add_account(shard, NMT_ALL);
}

NMT_COLD struct nmt_account *nmt_account_open(struct nmt_shard *shard, nmt_category category)
{
    if (!nmt_category_is_known(category)) {
        nmt_note_loss(NMT_LOSS_BAD_CALLS);
        category = NMT_ALL;
    }
    while (nmt_load(&shard->accounts[category]) == NULL) {
        nmt_category missing = category;
        while (nmt_load(&shard->accounts[nmt_category_parent(missing)]) == NULL)
            missing = nmt_category_parent(missing);
        if (add_account(shard, missing) == NMT_TABLE_FULL) {
            nmt_note_loss(NMT_LOSS_DROPPED_CATEGORIES);
            category = nmt_category_parent(missing);
        }
    }
    return nmt_load(&shard->accounts[category]);
}

/* Makes this the moment that at_peak_bytes speaks of, if the heap has grown enough since the last.
 * Returns the bytes that it may grow without passing the next mark. */
static int64_t mark_if_due(int64_t level)
{
    int64_t next = nmt_load(&next_mark_bytes);
    if (level >= next && level < INT64_MAX / 2) {
        int64_t raised = level + level / MARKS_PER_PEAK + 1;
        if (atomic_compare_exchange_strong(&next_mark_bytes, &next, raised)) {
            next = raised;
            atomic_fetch_add(&nmt_header()->peak_mark, 1);
            nmt_publish_shared(&nmt_header()->peak_mark);
            nmt_note_peak(level);
            nmt_restamp();
        }
    }
    return next > level ? next - NMT_MAX(level, 0) - 1 : 0;
}

void nmt_peak_marks_restart(void)
{
    atomic_store(&next_mark_bytes, 0);
    mark_if_due(NMT_MAX(nmt_load(&nmt_category_record(NMT_ALL)->settled_bytes), 0));
}

static void settle(struct nmt_account *account)
{
    struct nmt_category_record *category = nmt_category_record(account->category);
    int64_t live = nmt_tally_live_bytes(&account->tally);
    uint64_t change = (uint64_t)live - (uint64_t)account->settled_bytes;
    int64_t rise = nmt_load(&account->rise_bytes);
    rise = NMT_MAX(rise, (int64_t)change);

    /* In this order, so that a reader neither misses the rise nor adds it to the new level. */
    int64_t peak = (int64_t)((uint64_t)nmt_load(&category->settled_bytes) + (uint64_t)rise);
    if (peak > nmt_load(&category->peak_bytes)) {
        nmt_raise(&category->peak_bytes, peak);
        nmt_publish_shared(&category->peak_bytes);
    }
    nmt_publish_store(&account->rise_bytes, 0);
    account->settled_bytes = live;
    int64_t level =
        (int64_t)((uint64_t)atomic_fetch_add(&category->settled_bytes, change) + change);
    nmt_publish_shared(&category->settled_bytes);

    int64_t batch = nmt_load(&category->peak_bytes) / BATCHES_PER_PEAK / nmt_shard_count();
    account->most_rise_bytes = NMT_MAX(batch, LEAST_BATCH_BYTES);
    account->least_bytes = (int64_t)((uint64_t)live - (uint64_t)account->most_rise_bytes);
    if (account->category == NMT_ALL) {
        int64_t to_next_mark = mark_if_due(level);
        account->most_rise_bytes = NMT_MIN(account->most_rise_bytes, to_next_mark);
    }
}

void nmt_accounts_count(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                        bool is_free)
{
    const ptrdiff_t mirror = nmt_load(&nmt_mirror_distance);
    for (struct nmt_account *account = nmt_account_of(shard, category);;
         account = nmt_account_at(shard, account->parent)) {
        if (!nmt_account_is_due(account, bytes, is_free)) {
            nmt_account_count(account, bytes, is_free, mirror);
        } else {
            if (is_free)
                nmt_tally_free(&account->tally, bytes, mirror);
            else
                nmt_tally_allocate(&account->tally, bytes, mirror);
            settle(account);
        }
        if (account->category == NMT_ALL)
            return;
    }
}

static struct nmt_account *next_account(struct nmt_shard *shard, const struct nmt_account *account)
{
    return account->next_in_shard != NMT_ALL ? nmt_load(&shard->accounts[account->next_in_shard])
                                             : NULL;
}

void nmt_accounts_settle(struct nmt_shard *shard)
{
    struct nmt_account *account = nmt_load(&shard->accounts[NMT_ALL]);
    for (; account != NULL; account = next_account(shard, account)) {
        if (nmt_load(&account->rise_bytes) != 0 ||
            nmt_tally_live_bytes(&account->tally) != account->settled_bytes)
            settle(account);
        /* The level will have moved by the time it is used again. */
        account->most_rise_bytes = 0;
    }
}

void nmt_accounts_mark_peak(struct nmt_shard *shard)
{
    uint32_t peak_mark = nmt_load(&nmt_header()->peak_mark);
    if (peak_mark == shard->peak_mark)
        return;
    shard->peak_mark = peak_mark;
    struct nmt_account *account = nmt_load(&shard->accounts[NMT_ALL]);
    for (; account != NULL; account = next_account(shard, account))
        nmt_tally_mark_peak(&account->tally, &account->peak_mark, peak_mark);
}
