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

static struct nmt_account *add_account(struct nmt_shard *shard, nmt_category category)
{
    /* Two records at a time, since CPUs fetch cache lines in pairs. */
    const uint32_t bytes = sizeof(struct nmt_account_record);
    uint32_t offset = nmt_batch_take(&shard->account_records, NMT_TABLE_ACCOUNTS, bytes, 2 * bytes);
    struct nmt_account *account = offset != NMT_TABLE_FULL ? nmt_own_memory(sizeof *account) : NULL;
    if (account == NULL)
        return NULL;
    account->parent = nmt_load(&shard->accounts[nmt_category_parent(category)]);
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

static void clear_streak(struct nmt_streak *streak)
{
    streak->in.is_going = false;
    nmt_streak_bypass_fast_path(&streak->in);
}

bool nmt_accounts_start(struct nmt_shard *shard)
{
    struct nmt_account *root = add_account(shard, NMT_ALL);
    if (root != NULL)
        shard->streak.in = root->target;
    clear_streak(&shard->streak);
    return root != NULL;
}

struct nmt_account *nmt_account_open(struct nmt_shard *shard, nmt_category category)
{
    if (!nmt_category_is_known(category)) {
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
    for (struct nmt_account *each = account; each != NULL; each = each->parent)
        if (!nmt_load(&each->is_in_use))
            nmt_category_enlist(each);
    nmt_tally_mark_peak(&account->target.record->tally, &account->target.record->peak_mark,
                        shard->peak_mark);
    account->target.category = category;
    account->target.ticket_bits = (category + 1) << 8;
    account->target.is_going = true;
    account->epoch = shard->epoch;
    return account;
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
            nmt_mirror_shared(&nmt_header()->peak_mark);
            nmt_note_peak(level);
            nmt_generation_advance();
        }
    }
    return next > level ? next - NMT_MAX(level, 0) - 1 : 0;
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

static NMT_NOINLINE void settle(struct nmt_account *account)
{
    struct nmt_category_record *category = nmt_category_record(account->category);
    int64_t change = account->first_room_bytes - account->room_bytes;

    /* In this order, so that a reader neither misses the rise nor adds it to the new level. */
    raise_peak(category, change + NMT_MAX(account->fall_bytes, 0));
    nmt_mirror_store(&account->target.record->rise_bytes, 0);
    int64_t level =
        (int64_t)((uint64_t)atomic_fetch_add(&category->settled_bytes, change) + (uint64_t)change);
    nmt_mirror_shared(&category->settled_bytes);

    int64_t share = nmt_load(&category->peak_bytes) / BATCHES_PER_PEAK / nmt_shard_count();
    int64_t batch = NMT_MAX(share, LEAST_BATCH_BYTES) - NMT_STREAK_BYTES;
    int64_t to_next_mark = account->parent == NULL ? mark_if_due(level) : batch;
    start_batch(account, NMT_MIN(batch, to_next_mark), batch);
}

/* Tells an account and its ancestors that live bytes have been so far above where they have them.
 */
NMT_INLINE void note_rise(struct nmt_account *account, int64_t bytes)
{
    do {
        if (NMT_UNLIKELY(bytes > account->fall_bytes)) {
            account->fall_bytes = bytes;
            nmt_mirror_store(&account->target.record->rise_bytes,
                             account->first_room_bytes - account->room_bytes + bytes);
        }
    } while ((account = account->parent) != NULL);
}

NMT_INLINE void note_change(struct nmt_account *account, int64_t bytes)
{
    do {
        account->fall_bytes -= bytes;
        if (NMT_UNLIKELY((uint64_t)(account->room_bytes -= bytes) > (uint64_t)account->span_bytes))
            settle(account);
    } while ((account = account->parent) != NULL);
}

NMT_INLINE int64_t first_room_of(const struct nmt_streak *streak)
{
    return streak->span_bytes - NMT_STREAK_BYTES;
}

/* Without a free the streak is at its highest point, which readers see as the live bytes. */
NMT_INLINE void note_highest_point(const struct nmt_streak *streak)
{
    struct nmt_account_record *record = streak->in.record;
    int32_t least = nmt_load_plain(&record->least_room_bytes);
    if (least != NMT_NO_FREE_YET) {
        note_rise(streak->in.account, first_room_of(streak) - least);
        nmt_store_own(&record->least_room_bytes, NMT_NO_FREE_YET, nmt_load(&nmt_mirror_distance));
    }
}

/* The root's room ends at the next mark, which no streak may pass. */
NMT_INLINE void begin_streak(struct nmt_shard *shard, const struct nmt_account *account)
{
    struct nmt_streak *streak = &shard->streak;
    struct nmt_account_record *record = account->target.record;
    int64_t room = NMT_MIN(nmt_load_plain(&shard->accounts[NMT_ALL])->room_bytes, NMT_STREAK_BYTES);
    uint64_t allocated = nmt_load_plain(&record->tally.allocated_bytes);
    uint64_t top = allocated - nmt_load_plain(&record->tally.freed_bytes) + (uint64_t)room;
    streak->other_allocated_bytes +=
        nmt_load_plain(&streak->in.record->tally.allocated_bytes) - allocated;
    streak->in = account->target;
    streak->room_bytes = room;
    streak->span_bytes = room + NMT_STREAK_BYTES;
    nmt_store_own(&record->streak_top_bytes, (uint32_t)top, nmt_load(&nmt_mirror_distance));
}

static NMT_NOINLINE void begin_after_change(struct nmt_shard *shard, struct nmt_account *account,
                                            struct nmt_account *changed, int64_t bytes)
{
    note_change(changed, bytes);
    begin_streak(shard, account);
}

void nmt_streak_switch(struct nmt_shard *shard, struct nmt_account *account)
{
    struct nmt_streak *streak = &shard->streak;
    NMT_ASSERT(streak->in.is_going && account->epoch == shard->epoch);
    int64_t change = first_room_of(streak) - streak->room_bytes;
    note_highest_point(streak);
    if (change != 0)
        begin_after_change(shard, account, streak->in.account, change);
    else
        begin_streak(shard, account);
}

void nmt_streak_begin(struct nmt_shard *shard, struct nmt_account *account)
{
    begin_streak(shard, account);
}

void nmt_streak_end(struct nmt_shard *shard)
{
    struct nmt_streak *streak = &shard->streak;
    if (!streak->in.is_going)
        return;
    note_highest_point(streak);
    note_change(streak->in.account, first_room_of(streak) - streak->room_bytes);
    clear_streak(streak);
}

void nmt_account_count(struct nmt_shard *shard, struct nmt_account *account, uint64_t bytes,
                       bool is_free)
{
    NMT_ASSERT(account->epoch == shard->epoch && bytes <= NMT_MAX_BLOCK_BYTES);
    struct nmt_streak *streak = &shard->streak;
    const ptrdiff_t mirror = nmt_load(&nmt_mirror_distance);
    if (streak->in.is_going && streak->in.account == account) {
        if (is_free && nmt_streak_can_free(streak, bytes))
            return nmt_streak_free(streak, bytes, mirror);
        if (!is_free && nmt_streak_can_allocate(streak, bytes))
            return nmt_streak_allocate(streak, bytes, mirror);
    }
    nmt_streak_end(shard);
    if (is_free) {
        note_rise(account, 0);
        nmt_tally_free(&account->target.record->tally, bytes, mirror);
    } else {
        streak->other_allocated_bytes += account != streak->in.account ? bytes : 0;
        nmt_tally_allocate(&account->target.record->tally, bytes, mirror);
    }
    begin_after_change(shard, account, account, is_free ? -(int64_t)bytes : (int64_t)bytes);
}

void nmt_accounts_release(struct nmt_shard *shard)
{
    nmt_shard_invalidate(shard);
    NMT_EACH_ACCOUNT(account, shard)
    {
        if (!nmt_load(&account->is_in_use))
            continue;
        if (account->room_bytes != account->first_room_bytes || account->fall_bytes > 0)
            settle(account);
        start_batch(account, 0, 0); /* the level will have moved by the time it is used again */
        atomic_store(&account->is_in_use, false);
    }
}

struct nmt_sum nmt_shard_sum(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_sum sum = {0};
    if (atomic_load(&shard->accounts[category]) == NULL)
        return sum;
    NMT_EACH_ACCOUNT(account, shard)
    {
        if (category == NMT_ALL || nmt_category_is_within(account->category, category))
            nmt_sum_tally(&sum, &account->target.record->tally, false);
    }
    return sum;
}

/* A thread may have vanished at any step, so this takes only those steps that bear repeating. */
static void keep_peaks(struct nmt_shard *shard)
{
    note_highest_point(&shard->streak);
    NMT_EACH_ACCOUNT(account, shard)
    raise_peak(nmt_category_record(account->category),
               nmt_load(&account->target.record->rise_bytes));
}

static void rebuild_shard(struct nmt_shard *shard)
{
    struct nmt_streak *streak = &shard->streak;
    clear_streak(streak);
    shard->epoch++;
    streak->other_allocated_bytes = nmt_shard_sum(shard, NMT_ALL).allocated_bytes -
                                    nmt_load(&streak->in.record->tally.allocated_bytes);
    NMT_EACH_ACCOUNT(account, shard)
    {
        start_batch(account, 0, 0);
        nmt_mirror_store(&account->target.record->rise_bytes, 0);
        nmt_mirror_store(&account->target.record->least_room_bytes, NMT_NO_FREE_YET);
        for (const struct nmt_account *each = account; each != NULL; each = each->parent)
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
