#include "thread/thread_records.h"

#include "base/hash.h"
#include "ledger/hash_map.h"
#include "thread/account.h"

#include <nmt/thread.h>

enum { MOST_NAMES = 1024 };

union name {
    char text[NMT_OS_THREAD_NAME_BYTES];
    uint64_t words[2];
};

static struct nmt_hash_map ended_by_name; /* to a record's offset plus one */
static _Atomic uint32_t name_count;

static uint32_t add_record(void)
{
    return nmt_table_append(NMT_TABLE_THREADS, sizeof(struct nmt_thread_record),
                            sizeof(struct nmt_thread_record));
}

static void set_name(struct nmt_thread_record *record, union name name)
{
    nmt_mirror_store(&record->name[0], name.words[0]);
    nmt_mirror_store(&record->name[1], name.words[1]);
}

struct nmt_thread_record *nmt_thread_make(uint32_t shard_number)
{
    uint32_t offset = add_record();
    if (offset == NMT_TABLE_FULL)
        return NULL;
    struct nmt_thread_record *record = nmt_table_at(NMT_TABLE_THREADS, offset);
    record->shard = shard_number;
    nmt_mirror_bytes(&record->shard, sizeof shard_number);
    return record;
}

void nmt_thread_refresh_name(struct nmt_shard *shard)
{
    union name name;
    nmt_os_thread_name(name.text);
    set_name(shard->thread, name);
}

void nmt_threads_refresh_names(void)
{
    uint32_t self = nmt_os_thread_id();
    NMT_EACH_SHARD (shard) {
        uint32_t owner = atomic_load(&shard->owner);
        union name name;
        if (owner != 0 && owner == self)
            nmt_thread_refresh_name(shard);
        else if (owner != 0 && nmt_os_name_of_thread(owner, name.text))
            set_name(shard->thread, name);
    }
}

static nmt_thread_totals shard_totals(struct nmt_shard *shard)
{
    struct nmt_sum sum = nmt_shard_sum(shard, NMT_ALL);
    return nmt_sum_totals(&sum);
}

static void start_record(struct nmt_shard *shard)
{
    nmt_thread_totals now = shard_totals(shard);
    struct nmt_tally *start = &shard->thread->tally;
    nmt_mirror_store(&start->allocated_bytes, now.allocated_bytes);
    nmt_mirror_store(&start->allocated_blocks, now.allocated_blocks);
    nmt_mirror_store(&start->freed_bytes, now.freed_bytes);
    nmt_mirror_store(&start->freed_blocks, now.freed_blocks);
}

void nmt_thread_begin(struct nmt_shard *shard, uint32_t thread_id)
{
    shard->thread_start = shard_totals(shard);
    start_record(shard);
    nmt_mirror_store(&shard->thread->tid, thread_id);
    nmt_thread_refresh_name(shard);
    nmt_mirror_store(&shard->thread->state, NMT_THREAD_RUNNING);
}

void nmt_threads_restart(void (*restart_accounts)(void))
{
    /* A thread's own totals go on, since programs subtract one reading from another. */
    NMT_EACH_SHARD (shard)
        shard->thread_start = nmt_totals_minus(shard_totals(shard), shard->thread_start);
    restart_accounts();
    NMT_EACH_SHARD (shard) {
        shard->thread_start = nmt_totals_minus(shard_totals(shard), shard->thread_start);
        start_record(shard);
    }
    NMT_EACH_RECORD (struct nmt_thread_record, record, NMT_TABLE_THREADS) {
        if (nmt_load(&record->state) == NMT_THREAD_EXITED) {
            nmt_mirror_store(&record->state, NMT_THREAD_UNUSED);
            nmt_mirror_store(&record->exited_count, 0);
            record->tally = (struct nmt_tally){0};
            nmt_mirror_bytes(&record->tally, sizeof record->tally);
        }
    }
}

/* NULL once there are too many names, or no room: those threads stay in the totals, unnamed. */
static struct nmt_thread_record *ended_threads_named(union name name)
{
    uint64_t key = nmt_hash_bytes(0, &name, sizeof name);
    uint32_t found = nmt_hash_map_find(&ended_by_name, key);
    if (found == 0) {
        if (nmt_load(&name_count) >= MOST_NAMES)
            return NULL;
        nmt_add(&name_count, 1);
        uint32_t offset = add_record();
        if (offset == NMT_TABLE_FULL)
            return NULL;
        set_name(nmt_table_at(NMT_TABLE_THREADS, offset), name);
        found = nmt_hash_map_insert(&ended_by_name, key, offset + 1);
    }
    return found != 0 ? nmt_table_at(NMT_TABLE_THREADS, found - 1) : NULL;
}

static void add_gain(_Atomic uint64_t *sum, uint64_t now, const _Atomic uint64_t *before)
{
    atomic_fetch_add(sum, now - nmt_load(before));
    nmt_mirror_shared(sum);
}

void nmt_thread_end(struct nmt_shard *shard)
{
    struct nmt_thread_record *record = shard->thread;
    nmt_mirror_store(&record->state, NMT_THREAD_UNUSED);
    union name name = {.words = {nmt_load(&record->name[0]), nmt_load(&record->name[1])}};
    struct nmt_thread_record *ended = ended_threads_named(name);
    if (ended == NULL)
        return;

    nmt_thread_totals now = shard_totals(shard);
    const struct nmt_tally *before = &record->tally;
    add_gain(&ended->tally.allocated_bytes, now.allocated_bytes, &before->allocated_bytes);
    add_gain(&ended->tally.allocated_blocks, now.allocated_blocks, &before->allocated_blocks);
    add_gain(&ended->tally.freed_bytes, now.freed_bytes, &before->freed_bytes);
    add_gain(&ended->tally.freed_blocks, now.freed_blocks, &before->freed_blocks);
    atomic_fetch_add(&ended->exited_count, 1);
    nmt_mirror_shared(&ended->exited_count);
    nmt_mirror_store(&ended->state, NMT_THREAD_EXITED);
}

static nmt_thread_totals own_totals(void)
{
    struct nmt_shard *shard = nmt_self.shard;
    return NMT_LIKELY(shard != NULL) ? nmt_totals_minus(shard_totals(shard), shard->thread_start)
                                     : (nmt_thread_totals){0};
}

nmt_status nmt_thread_stats(nmt_thread_totals *out)
{
    if (out == NULL)
        return NMT_EINVAL;
    *out = own_totals();
    return NMT_OK;
}

uint64_t nmt_thread_allocated_bytes(void)
{
    if (!nmt_shard_is_open())
        return own_totals().allocated_bytes;
    /* Entered, so that no signal handler begins another streak between these loads. */
    const struct nmt_shard *shard = nmt_shard_enter_fast();
    uint64_t bytes = shard->streak.other_allocated_bytes - shard->thread_start.allocated_bytes +
                     nmt_load(&shard->streak.in.record->tally.allocated_bytes);
    nmt_shard_leave_fast(shard);
    return bytes;
}
