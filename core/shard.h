/* A shard is all that one writer needs to count without touching another's memory.
 *
 * A thread owns one from its first operation until it ends. A signal handler that interrupts nmt,
 * and a thread that has already said goodbye, borrow an idle one for a single operation. So every
 * counter has one writer at a time, and no code in the tracker is ever re-entered. Shards pass from
 * thread to thread with their totals, and are never freed. */
#ifndef NMT_SHARD_H
#define NMT_SHARD_H

#include "process.h"

#include <nmt/thread.h>

struct nmt_shard {
    uint64_t key;       /* what its thread's key becomes when it leaves */
    nmt_category scope; /* of what is allocated without a category */
    /* The process's state as of stamp. */
    nmt_level level;
    uint32_t depth;
    uint32_t peak_mark;
    uint32_t code_generation;
    uint64_t stamp;

    struct nmt_site_cache *sites; /* made on first use */
    const uint64_t *holdings;     /* those in sites, once it has held a spare cell */
    void *regions;                /* belongs to core/region */
    void *backend;                /* belongs to core/backend */

    uint32_t number;     /* from 1 */
    uint32_t site_owner; /* what the sites that it has made know it by */
    bool is_lent;
    struct nmt_thread_record *thread;
    nmt_thread_totals thread_start; /* the root account's totals, less those of its thread */
    _Atomic uint32_t owner;         /* a thread id; 0 if it is idle or lent */
    _Atomic uint32_t next_idle;

    /* Made on first use, parents first, so the root's is always there. Only the shard's writer
     * stores here: release, paired with the acquire in nmt_account_numbered(). */
    struct nmt_account *_Atomic accounts[NMT_MAX_CATEGORIES];
};

/* Values of a thread's key that no stamp has. */
enum { NMT_KEY_CLOSED = 1, NMT_KEY_BUSY };

extern NMT_HIDDEN NMT_THREAD_LOCAL struct nmt_self {
    _Atomic uint64_t key; /* equals the stamp if nothing unusual is going on */
    struct nmt_shard *shard;
    uint16_t detours; /* of this thread alone */
    uint16_t ignores; /* see nmt_ignore() */
    bool has_ended;
} nmt_self;

/* The fast path's one question. */
NMT_INLINE bool nmt_shard_is_open(void)
{
    return NMT_LIKELY(nmt_load(&nmt_self.key) == nmt_stamp());
}

/* If it was open, or current. The shard is the caller's until it leaves. */
NMT_INLINE struct nmt_shard *nmt_shard_enter_open(void)
{
    nmt_store(&nmt_self.key, NMT_KEY_BUSY);
    atomic_signal_fence(memory_order_seq_cst);
    return nmt_self.shard;
}

NMT_INLINE bool nmt_shard_try_enter(void)
{
    if (!nmt_shard_is_open())
        return false;
    nmt_shard_enter_open();
    return true;
}

/* After nmt_shard_try_enter(). */
NMT_INLINE void nmt_shard_leave_own(const struct nmt_shard *shard)
{
    atomic_signal_fence(memory_order_seq_cst);
    nmt_store(&nmt_self.key, shard->key);
}

/* A shard for the caller alone, at any level. NULL if there is no memory for one. nmt must have
 * started in this process. */
struct nmt_shard *nmt_shard_enter_started(void);

/* The same, starting nmt if need be; also NULL if tracking is off. */
NMT_INLINE struct nmt_shard *nmt_shard_enter(void)
{
    if (nmt_shard_try_enter())
        return nmt_self.shard;
    return nmt_start() && nmt_current_level() != NMT_LEVEL_OFF ? nmt_shard_enter_started() : NULL;
}

/* Whether this thread has its own shard, not entered and up to date. If so, nmt has started. */
NMT_INLINE bool nmt_shard_is_current(void)
{
    return nmt_load(&nmt_self.key) != NMT_KEY_BUSY && nmt_self.shard != NULL &&
           !nmt_self.has_ended && nmt_self.shard->stamp == nmt_stamp();
}

/* nmt_shard_enter_started(), made quick for a thread that is on a detour. */
NMT_INLINE struct nmt_shard *nmt_shard_enter_detour(void)
{
    return NMT_LIKELY(nmt_shard_is_current()) ? nmt_shard_enter_open() : nmt_shard_enter_started();
}

/* As nmt_detour(), for the calling thread alone. */
void nmt_detour_self(bool on);

void nmt_shard_give_back(struct nmt_shard *shard);

NMT_INLINE void nmt_shard_leave(struct nmt_shard *shard)
{
    if (NMT_UNLIKELY(shard->is_lent))
        nmt_shard_give_back(shard);
    else
        nmt_shard_leave_own(shard);
}

/* The highest number so far, and the shard that has a number; NULL while it is being made. */
uint32_t nmt_shard_count(void);
struct nmt_shard *nmt_shard_numbered(uint32_t number);

#define NMT_EACH_SHARD(shard)                                                                      \
    for (uint32_t number_ = nmt_shard_count(); number_ > 0; number_--)                             \
        for (struct nmt_shard *shard = nmt_shard_numbered(number_); shard != NULL; shard = NULL)

/* The account that a shard, by number, has for a category; or NULL. For any thread. */
struct nmt_account *nmt_account_numbered(uint32_t number, nmt_category category);

void nmt_shards_start(void);
void nmt_shards_after_fork(void);

#endif
