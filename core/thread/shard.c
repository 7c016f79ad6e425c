#include "thread/shard.h"

#include "base/free_list.h"
#include "ledger/notes.h"
#include "ledger/own_memory.h"
#include "thread/account.h"
#include "thread/settings.h"
#include "thread/thread_records.h"

NMT_THREAD_LOCAL struct nmt_self nmt_self = {.key = NMT_KEY_CLOSED};

/* Makes a shard catch up. Not 0, which is the generation of a fork child until nmt starts in it. */
#define STALE_GENERATION NMT_KEY_CLOSED

/* The owner of a shard where the host forbids asking for ids. No thread has it. */
#define UNKNOWN_THREAD UINT32_MAX

static nmt_free_list idle_shards;

static struct nmt_shard *_Atomic *slot_of(uint32_t number)
{
    return NMT_RECORD(NMT_TABLE_SHARDS, struct nmt_shard * _Atomic, number - 1);
}

uint32_t nmt_shard_count(void)
{
    return nmt_table_used_bytes(NMT_TABLE_SHARDS) / sizeof(void *);
}

struct nmt_shard *nmt_shard_numbered(uint32_t number)
{
    /* Acquire, pairs with the release in make_shard(). */
    return atomic_load_explicit(slot_of(number), memory_order_acquire);
}

static _Atomic uint32_t *link_of(uint32_t number)
{
    return &nmt_shard_numbered(number)->next_idle;
}

static struct nmt_shard *make_shard(void)
{
    const size_t page_bytes = nmt_os_page_bytes();
    struct nmt_shard *shard =
        nmt_own_sparse_memory(NMT_ROUND_UP(sizeof *shard, page_bytes), page_bytes);
    uint32_t slot = shard != NULL
                        ? nmt_table_append(NMT_TABLE_SHARDS, sizeof(void *), sizeof(void *))
                        : NMT_TABLE_FULL;
    if (slot == NMT_TABLE_FULL)
        return NULL;
    shard->number = slot / sizeof(void *) + 1;
    if (shard->number > NMT_MAX_SHARDS || !nmt_accounts_start(shard) ||
        (shard->thread = nmt_thread_make(shard->number)) == NULL)
        return NULL;
    atomic_store_explicit(slot_of(shard->number), shard, memory_order_release);
    return shard;
}

void nmt_shard_invalidate(struct nmt_shard *shard)
{
    nmt_streak_end(shard);
    shard->epoch++;
}

/* Readies a shard that nobody writes to for its next user. */
static void make_idle(struct nmt_shard *shard)
{
    NMT_ASSERT(nmt_load(&shard->owner) == 0 && !shard->is_lent);
    nmt_accounts_release(shard);
    shard->generation = STALE_GENERATION; /* its key was made for the last one */
    shard->user_count++;
    shard->scope = NMT_ALL;
    shard->newest_block = NULL;
    nmt_free_list_push(&idle_shards, shard->number, link_of);
}

/* Whoever takes the owner off a shard ends its thread. */
static bool retire(struct nmt_shard *shard, uint32_t owner)
{
    if (!atomic_compare_exchange_strong(&shard->owner, &owner, 0))
        return false;
    nmt_thread_end(shard);
    nmt_thread_settings_clear(shard);
    nmt_upcalls.end_thread(shard);
    make_idle(shard);
    return true;
}

/* A thread whose first operation comes after its last key destructor is never seen to end. So that
 * such threads leak nothing, two shards are checked for each one that is made. */
static void retire_abandoned_shards(void)
{
    static _Atomic uint32_t cursor;
    uint32_t count = nmt_shard_count();
    for (int i = 0; i < 2 && count > 1 && nmt_is_own_process(false); i++) {
        struct nmt_shard *shard = nmt_shard_numbered(nmt_add(&cursor, 1) % count + 1);
        uint32_t owner = shard != NULL ? nmt_load(&shard->owner) : 0;
        if (owner != 0 && nmt_os_thread_has_ended(owner))
            retire(shard, owner);
    }
}

static struct nmt_shard *take_shard(void)
{
    uint32_t number = nmt_free_list_pop(&idle_shards, link_of);
    if (number == 0) {
        retire_abandoned_shards();
        number = nmt_free_list_pop(&idle_shards, link_of);
    }
    return number != 0 ? nmt_shard_numbered(number) : make_shard();
}

static void catch_up(struct nmt_shard *shard)
{
    /* Pairs with nmt_generation_advance(): what follows is at least as new as this. */
    uint64_t generation = atomic_load(&atomic_load(&nmt_state_page)->generation);
    if (generation == shard->generation)
        return;
    nmt_shard_invalidate(shard);
    shard->generation = generation;
    shard->level = nmt_current_level();
    shard->depth = nmt_load(&nmt_header()->depth);
    shard->peak_mark = nmt_load(&nmt_header()->peak_mark);
    if (shard->level == NMT_LEVEL_SUMMARY || shard->level == NMT_LEVEL_SAMPLED)
        nmt_note_flag(shard->level == NMT_LEVEL_SUMMARY ? NMT_LEDGER_STACKLESS
                                                        : NMT_LEDGER_SAMPLED);
}

static uint64_t key_for(const struct nmt_shard *shard)
{
    return shard->level != NMT_LEVEL_OFF && nmt_self.slow_path_requests == 0 ? shard->generation
                                                                             : NMT_KEY_CLOSED;
}

static void catch_up_own(struct nmt_shard *shard)
{
    enum { MARKS_PER_RENAME = 32 };
    uint32_t peak_mark = shard->peak_mark;
    catch_up(shard);
    shard->key = key_for(shard);
    /* As the heap grows, so that a process that is killed for its size has current names. */
    if (shard->peak_mark / MARKS_PER_RENAME != peak_mark / MARKS_PER_RENAME &&
        nmt_load(&nmt_mirror_distance) != 0)
        nmt_thread_refresh_name(shard);
}

static struct nmt_shard *borrow(void)
{
    struct nmt_shard *shard = take_shard();
    if (shard == NULL)
        return NULL;
    shard->is_lent = true;
    shard->scope = nmt_self.shard != NULL ? nmt_self.shard->scope : NMT_ALL;
    catch_up(shard);
    return shard;
}

void nmt_shard_give_back(struct nmt_shard *shard)
{
    shard->is_lent = false;
    make_idle(shard);
}

static void adopt(struct nmt_shard *shard)
{
    NMT_ASSERT(nmt_load(&shard->owner) == 0 && !nmt_streak_is_going(&shard->streak));
    uint32_t thread_id = nmt_os_thread_id();
    nmt_thread_begin(shard, thread_id);
    atomic_store(&shard->owner, thread_id != 0 ? thread_id : UNKNOWN_THREAD);
    nmt_self.shard = shard;
    nmt_os_arm_exit_hook();
}

struct nmt_shard *nmt_shard_enter_slow(void)
{
    if (!nmt_start())
        return NULL;
    if (nmt_load(&nmt_self.key) == NMT_KEY_BUSY || nmt_self.has_ended ||
        (nmt_self.shard == NULL && !nmt_is_own_process(true)))
        return borrow();
    nmt_store(&nmt_self.key, NMT_KEY_BUSY);
    nmt_signal_fence();
    if (nmt_self.shard == NULL) {
        struct nmt_shard *shard = take_shard();
        if (shard == NULL) {
            nmt_store(&nmt_self.key, NMT_KEY_CLOSED);
            return NULL;
        }
        adopt(shard);
    }
    catch_up_own(nmt_self.shard);
    return nmt_self.shard;
}

void nmt_request_slow_path(bool on)
{
    nmt_self.slow_path_requests += on ? 1 : -1;
    struct nmt_shard *shard = nmt_self.shard;
    if (shard != NULL)
        shard->key = key_for(shard);
    if (nmt_load(&nmt_self.key) != NMT_KEY_BUSY)
        nmt_store(&nmt_self.key, shard != NULL ? shard->key : NMT_KEY_CLOSED);
    else
        nmt_generation_advance(); /* the operation that was interrupted puts its old key back */
}

static void end_thread(void *unused)
{
    (void)unused;
    if (!nmt_thread_exit_begin())
        return;
    nmt_self.has_ended = true;
    nmt_signal_fence();
    nmt_store(&nmt_self.key, NMT_KEY_CLOSED);
    nmt_signal_fence();
    struct nmt_shard *shard = nmt_self.shard;
    nmt_self.shard = NULL;
    if (shard != NULL) {
        nmt_thread_refresh_name(shard);
        retire(shard, nmt_load(&shard->owner));
    }
    nmt_thread_exit_end();
}

void nmt_shards_start(void)
{
    nmt_os_set_exit_hook(end_thread);
}

/* Only the thread that forked lives on. If another one gets here first it cannot tell which shard
 * that thread holds, so it leaves them all in the hands of the one thread that is sure to live. */
void nmt_shards_after_fork(void)
{
    uint32_t forker = nmt_os_process_id();
    bool is_forker = forker != 0 && nmt_os_thread_id() == forker;
    NMT_EACH_SHARD (shard) {
        uint32_t owner = nmt_load(&shard->owner);
        if (owner == 0)
            continue;
        if (is_forker && shard != nmt_self.shard) {
            retire(shard, owner);
        } else {
            nmt_store(&shard->owner, forker != 0 ? forker : UNKNOWN_THREAD);
            nmt_store(&shard->thread->tid, forker);
        }
    }
}
