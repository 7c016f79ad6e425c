#include "thread/account.h"

#include "ledger/notes.h"
#include "ledger/own_memory.h"
#include "thread/category.h"
#include "thread/category_sum.h"

enum {
    LEAST_BATCH_BYTES = 64 << 10, /* the streak under way is part of it */
    BATCHES_PER_PEAK = 256,       /* a larger batch is this part of it, divided among the shards */
    MARKS_PER_PEAK = 128,         /* the next mark is this part above the last */
};

static _Atomic int64_t next_mark_bytes = 1;

struct nmt_account nmt_above_root = {.fall_bytes = INT64_MIN};

static struct nmt_account *add_account(struct nmt_shard *shard, nmt_category category)
{
    /* Two records at a time, since CPUs fetch cache lines in pairs. */
    const uint32_t bytes = sizeof(struct nmt_account_record);
    uint32_t offset = nmt_batch_take(&shard->account_records, NMT_TABLE_ACCOUNTS, bytes, 2 * bytes);
    struct nmt_account *account = offset != NMT_TABLE_FULL ? nmt_own_memory(sizeof *account) : NULL;
    if (account == NULL)
        return NULL;
    account->parent = category != NMT_ALL
                          ? nmt_load(&shard->accounts[nmt_category_parent(category)])
                          : &nmt_above_root;
    account->target.record = nmt_table_at(NMT_TABLE_ACCOUNTS, offset);
    account->target.account = account;
    account->category = category;
    account->older = nmt_load(&shard->newest_account);
    nmt_mirror_store(&account->target.record->least_room_bytes, NMT_NO_FREE_YET);
    nmt_mirror_store(&account->target.record->owner, shard->number * NMT_MAX_CATEGORIES + category);
    atomic_store(&shard->newest_account, account);
    atomic_store(&shard->accounts[category], account);
    return account;
}

bool nmt_accounts_start(struct nmt_shard *shard)
{
    struct nmt_account *root = add_account(shard, NMT_ALL);
    if (root != NULL)
        shard->streak.in = root->target;
    nmt_streak_clear(&shard->streak);
    return root != NULL;
}

struct nmt_account *nmt_account_open(struct nmt_shard *shard, nmt_category category)
{
    if (!nmt_category_is_named(category)) {
        nmt_note_loss(NMT_LOSS_BAD_CALLS);
        category = NMT_ALL;
    }
    while (nmt_load(&shard->accounts[category]) == NULL) {
        nmt_category missing = category;
        while (nmt_load(&shard->accounts[nmt_category_parent(missing)]) == NULL)
            missing = nmt_category_parent(missing);
        if (add_account(shard, missing) == NULL) {
            nmt_note_loss(NMT_LOSS_DROPPED_CATEGORIES);
            category = nmt_category_parent(missing);
        }
    }
    struct nmt_account *account = nmt_load(&shard->accounts[category]);
    nmt_tally_mark_peak(&account->target.record->tally, &account->target.record->peak_mark,
                        shard->peak_mark);
    for (struct nmt_account *each = account; each != &nmt_above_root; each = each->parent)
        if (!nmt_load(&each->is_in_use))
            nmt_category_enlist(each);
    account->target.fast_category = account->target.category = category;
    account->target.ticket_bits = nmt_ticket_of_category(category) << 8;
    account->target.fast_bytes = NMT_SMALL_BYTES;
    account->epoch = shard->epoch;
    return account;
}

/* Makes this the moment that at_peak_bytes speaks of, if the heap has grown enough since the last.
 * Returns the bytes that it may grow without passing the next mark. */
static int64_t mark_if_due(int64_t settled)
{
    int64_t next = nmt_load(&next_mark_bytes);
    if (settled >= next && settled < INT64_MAX / 2) {
        int64_t raised = settled + settled / MARKS_PER_PEAK + 1;
        if (atomic_compare_exchange_strong(&next_mark_bytes, &next, raised)) {
            next = raised;
            atomic_fetch_add(&nmt_header()->peak_mark, 1);
            nmt_mirror_shared(&nmt_header()->peak_mark);
            nmt_note_peak(settled);
            nmt_generation_advance();
        }
    }
    return next > settled ? next - NMT_MAX(settled, 0) - 1 : 0;
}

static void raise_peak(struct nmt_category_record *category, int64_t rise_bytes)
{
    int64_t peak = (int64_t)((uint64_t)nmt_load(&category->settled_bytes) + (uint64_t)rise_bytes);
    if (peak > nmt_load(&category->peak_bytes)) {
        nmt_raise(&category->peak_bytes, peak);
        nmt_mirror_shared(&category->peak_bytes);
    }
}

static void start_batch(struct nmt_account *account, int64_t room_bytes, int64_t depth_bytes)
{
    account->room_bytes = account->first_room_bytes = room_bytes;
    account->fall_bytes = 0;
    account->span_bytes = room_bytes + depth_bytes;
}

void nmt_account_settle(struct nmt_account *account)
{
    struct nmt_category_record *category = nmt_category_record(account->category);
    int64_t change = account->first_room_bytes - account->room_bytes;

    /* In this order, so that a reader neither misses the rise nor adds it to the new settled bytes.
     */
    raise_peak(category, change + NMT_MAX(account->fall_bytes, 0));
    nmt_mirror_store(&account->target.record->rise_bytes, 0);
    int64_t settled =
        (int64_t)((uint64_t)atomic_fetch_add(&category->settled_bytes, change) + (uint64_t)change);
    nmt_mirror_shared(&category->settled_bytes);

    int64_t share = nmt_load(&category->peak_bytes) / BATCHES_PER_PEAK / nmt_shard_count();
    int64_t batch = NMT_MAX(share, LEAST_BATCH_BYTES) - NMT_STREAK_BYTES;
    int64_t to_next_mark = account->category == NMT_ALL ? mark_if_due(settled) : batch;
    start_batch(account, NMT_MIN(batch, to_next_mark), batch);
}

void nmt_accounts_release(struct nmt_shard *shard)
{
    nmt_shard_invalidate(shard);
    NMT_EACH_ACCOUNT (account, shard) {
        if (!nmt_load(&account->is_in_use))
            continue;
        if (account->room_bytes != account->first_room_bytes || account->fall_bytes > 0)
            nmt_account_settle(account);
        start_batch(account, 0, 0); /* others will have settled by its next use */
        atomic_store(&account->is_in_use, false);
    }
}

struct nmt_sum nmt_shard_sum(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_sum sum = {0};
    if (atomic_load(&shard->accounts[category]) == NULL)
        return sum;
    const struct nmt_category_record *top = nmt_category_record(category);
    NMT_EACH_ACCOUNT (account, shard) {
        if (category == NMT_ALL ||
            nmt_category_is_within(nmt_category_record(account->category), top))
            nmt_sum_tally(&sum, &account->target.record->tally, false);
    }
    return sum;
}

/* A thread may have vanished at any step, so this takes only those steps that bear repeating. */
static void keep_peaks(struct nmt_shard *shard)
{
    nmt_streak_note_peak(&shard->streak);
    NMT_EACH_ACCOUNT (account, shard)
        raise_peak(nmt_category_record(account->category),
                   nmt_load(&account->target.record->rise_bytes));
}

static void rebuild_shard(struct nmt_shard *shard)
{
    struct nmt_streak *streak = &shard->streak;
    if (shard == nmt_self.shard && nmt_load(&nmt_self.key) == NMT_KEY_BUSY) {
        nmt_streak_rebase(streak); /* a signal handler has forked, and the operation may resume */
    } else {
        nmt_streak_clear(streak);
        shard->epoch++;
    }
    streak->other_allocated_bytes = nmt_shard_sum(shard, NMT_ALL).allocated_bytes -
                                    nmt_load(&streak->in.record->tally.allocated_bytes);
    NMT_EACH_ACCOUNT (account, shard) {
        start_batch(account, 0, 0);
        nmt_mirror_store(&account->target.record->rise_bytes, 0);
        nmt_mirror_store(&account->target.record->least_room_bytes, NMT_NO_FREE_YET);
        for (const struct nmt_account *each = account; each != &nmt_above_root; each = each->parent)
            nmt_add(&nmt_category_record(each->category)->settled_bytes,
                    nmt_tally_live_bytes(&account->target.record->tally));
    }
}

void nmt_accounts_rebuild(bool keeps_peaks)
{
    NMT_EACH_SHARD (shard)
        keep_peaks(shard);
    NMT_EACH_RECORD (struct nmt_category_record, category, NMT_TABLE_CATEGORIES) {
        nmt_store(&category->settled_bytes, 0);
        if (!keeps_peaks)
            nmt_mirror_store(&category->peak_bytes, 0);
    }
    NMT_EACH_SHARD (shard)
        rebuild_shard(shard);
    NMT_EACH_RECORD (struct nmt_category_record, category, NMT_TABLE_CATEGORIES) {
        nmt_mirror_shared(&category->settled_bytes);
        raise_peak(category, 0);
    }
    nmt_category_lists_rebuild();
    if (!keeps_peaks) {
        nmt_mirror_store(&nmt_header()->peak_bytes, 0);
        atomic_store(&next_mark_bytes, 0);
        mark_if_due(NMT_MAX(nmt_load(&nmt_category_record(NMT_ALL)->settled_bytes), 0));
    }
}
