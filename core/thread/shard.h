/* A shard is all that one writer needs to count without touching another's memory.
 *
 * A thread owns one from its first operation until it ends. A signal handler that interrupts nmt,
 * and a thread that is past its last destructor, borrow an idle one for a single operation. So
 * every counter has one writer at a time, and no code in the tracker is ever re-entered. Shards
 * pass from thread to thread with their totals, and are never freed. */
#ifndef NMT_THREAD_SHARD_H
#define NMT_THREAD_SHARD_H

#include "thread/process.h"
#include "thread/streak.h"

#include <nmt/thread.h>

struct nmt_shard {
    struct nmt_streak streak;
    int64_t bytes_until_stack; /* see stack/sampler.h */
    uint64_t key;              /* what its thread's key becomes when it leaves */
    nmt_category scope;        /* of what is allocated without a category */

    /* The process's state as of generation. */
    nmt_level level;
    uint32_t depth, peak_mark;
    uint64_t generation;
    /* Higher layers tell by these that what they keep here is out of date. */
    uint64_t epoch; /* rises with each change of the above, and whenever the shard goes idle */
    uint64_t user_count;

    struct nmt_category_record *transient; /* the last that it used, which it holds */
    nmt_ticket *site_stubs;                /* see stub.c */

    /* These belong to core/stack. */
    struct nmt_stack_state *stacks;
    const uint64_t *cached_cells; /* those in stacks, once it has held a cell */
    uint32_t site_owner;          /* what the sites that it has made know it by */
    uint32_t mark_and_owner;      /* that of the sites in which it may count at once */
    /* The part of the thread's stack for which the fast path may ask the stack cache. */
    uintptr_t stack_top, stack_bytes;
    uint32_t code_generation;
    uint64_t draws;     /* of random numbers */
    void *newest_block; /* see stack/temporary.h */

    /* These belong to core/budget, core/heap and core/region. */
    _Atomic uint32_t budget_count;
    struct {
        _Atomic uint32_t *word;
        uint32_t rest;
    } saved; /* with newest_block, across a call, so that the fast path need keep no register for
                them */
    void *regions;

    uint32_t number; /* from 1 */
    bool is_lent;
    _Atomic uint32_t owner; /* a thread id; 0 if it is idle or lent */
    _Atomic uint32_t next_idle;
    struct nmt_thread_settings *settings;
    struct nmt_thread_record *thread;
    nmt_thread_totals thread_start; /* the shard's totals, less those of its thread */

    /* Made on first use, parents first, so the root's is always there. Only the shard's writer
     * stores here: release, paired with other threads' acquires. */
    struct nmt_batch account_records;
    struct nmt_account *_Atomic newest_account, *_Atomic accounts[NMT_MAX_CATEGORIES];
};

/* Values of a thread's key that no generation has. */
enum { NMT_KEY_CLOSED = 1, NMT_KEY_BUSY };

extern NMT_HIDDEN NMT_THREAD_LOCAL struct nmt_self {
    _Atomic uint64_t key; /* equals the generation if nothing unusual is going on */
    struct nmt_shard *shard;
    uint16_t slow_path_requests;
    uint16_t ignores;    /* see nmt_thread_ignore() */
    uint16_t exemptions; /* see nmt_budget_exempt() */
    bool has_ended;
} nmt_self;

/* The fast path's one question. If so, the thread has a shard that is up to date and not entered,
 * and *key is what it leaves that with. */
NMT_INLINE bool nmt_shard_is_open_for(uint64_t *key)
{
    *key = nmt_generation();
    return NMT_LIKELY(*key == nmt_load_plain(&nmt_self.key));
}

NMT_INLINE bool nmt_shard_is_open(void)
{
    return nmt_shard_is_open_for(&(uint64_t){0});
}

/* For a thread whose shard is open. It is the caller's until nmt_shard_leave_fast(). */
NMT_INLINE struct nmt_shard *nmt_shard_enter_fast(void)
{
    nmt_store(&nmt_self.key, NMT_KEY_BUSY);
    nmt_signal_fence();
    return nmt_self.shard;
}

NMT_INLINE void nmt_shard_leave_with(uint64_t key)
{
    NMT_ASSERT(nmt_load(&nmt_self.key) == NMT_KEY_BUSY);
    nmt_signal_fence();
    nmt_store(&nmt_self.key, key);
}

NMT_INLINE void nmt_shard_leave_fast(const struct nmt_shard *shard)
{
    NMT_ASSERT(shard == nmt_self.shard);
    nmt_shard_leave_with(shard->key);
}

/* A shard for the caller alone, at any level. NULL if nmt cannot start, or has no memory for one.
 */
struct nmt_shard *nmt_shard_enter_slow(void);
void nmt_shard_give_back(struct nmt_shard *shard);

/* The same, but also NULL if tracking is off. */
NMT_INLINE struct nmt_shard *nmt_shard_enter(void)
{
    if (nmt_shard_is_open())
        return nmt_shard_enter_fast();
    return nmt_tracking_status() == NMT_OK ? nmt_shard_enter_slow() : NULL;
}

NMT_INLINE void nmt_shard_leave(struct nmt_shard *shard)
{
    if (NMT_UNLIKELY(shard->is_lent))
        nmt_shard_give_back(shard);
    else
        nmt_shard_leave_fast(shard);
}

NMT_INLINE nmt_category nmt_shard_category(const struct nmt_shard *shard, nmt_category category)
{
    return category == NMT_SCOPE_CATEGORY ? shard->scope : category;
}

/* Ends the streak and the epoch, so that the next use of each account goes by the slow path. */
void nmt_shard_invalidate(struct nmt_shard *shard);

/* While on, each operation of this thread takes its slow path. Calls nest. */
void nmt_request_slow_path(bool on);

/* While on, this thread's new blocks are not counted, its frees of unknown ones are no loss, and
 * what it maps is the allocator's. Calls nest. */
NMT_INLINE void nmt_thread_ignore(bool on)
{
    nmt_self.ignores += on ? 1 : -1;
    nmt_request_slow_path(on);
}

/* The highest number so far, and the shard that has a number; NULL while it is being made. */
uint32_t nmt_shard_count(void);
struct nmt_shard *nmt_shard_numbered(uint32_t number);

#define NMT_EACH_SHARD(shard)                                                                      \
    for (uint32_t number_ = nmt_shard_count(); number_ > 0; number_--)                             \
        for (struct nmt_shard *shard = nmt_shard_numbered(number_); shard != NULL; shard = NULL)

void nmt_shards_start(void);
void nmt_shards_after_fork(void);

#endif
