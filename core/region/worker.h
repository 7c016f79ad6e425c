/* A worker is what one operation on the region trees needs: a ck_epoch record, unused nodes, and
 * the nodes that earlier changes replaced, which wait there for a grace period.
 *
 * W1: a node that was reachable from a root after nmt_worker_enter() is not reused before
 *     nmt_worker_leave(). So a root cannot come back under a CAS, either.
 *
 * Workers are pooled, not tied to threads: there are as many as operations have ever overlapped,
 * so idle threads cost no memory and do not lengthen a grace period's scan. */
#ifndef NMT_REGION_WORKER_H
#define NMT_REGION_WORKER_H

#include "region/tree.h"

#include <ck_epoch.h>

struct nmt_node_chain {
    uint32_t first, last; /* offsets; 0 is no node's */
    uint32_t count;
};

enum nmt_worker_claim {
    NMT_WORKER_IDLE,
    NMT_WORKER_CLAIMED,
};

struct nmt_worker {
    ck_epoch_record_t record;
    _Atomic uint32_t claim;
    bool is_abandoned; /* its thread vanished in a fork */
    struct nmt_worker *next;

    uint32_t unused, unused_count; /* a chain whose first nodes the draft has taken */
    uint32_t untaken, taken_count;
    /* The link to untaken. It is not read: once published, its node is anyone's to retire. */
    uint32_t *untaken_link;
    ptrdiff_t mirror_distance; /* as the draft has used it */

    struct nmt_node_chain retired; /* since the wait for the others began */
    struct nmt_node_chain waiting; /* for the grace period of entry */
    ck_epoch_entry_t entry;
    uint32_t collect_at;            /* a length of retired */
    uint32_t yielded_at;            /* the garbage that was left after the last yields */
    _Atomic uint32_t garbage_count; /* both lengths, for other threads */

    struct nmt_workbench *workbench; /* change.c's */
};

/* Set while some worker may hold more garbage than running threads explain. */
extern NMT_HIDDEN _Atomic bool nmt_garbage_is_piling_up;

struct nmt_worker *nmt_worker_claim_any(void **hint);

NMT_INLINE bool nmt_worker_try_claim(struct nmt_worker *worker)
{
    /* Acquire, pairs with nmt_worker_release(): the worker's fields pass to the new holder. */
    return atomic_exchange_explicit(&worker->claim, NMT_WORKER_CLAIMED, memory_order_acquire) ==
           NMT_WORKER_IDLE;
}

/* *hint, which starts as NULL, remembers the caller's last worker. NULL if there is no memory. */
NMT_INLINE struct nmt_worker *nmt_worker_claim(void **hint)
{
    struct nmt_worker *worker = *hint;
    if (NMT_LIKELY(worker != NULL && nmt_worker_try_claim(worker)))
        return worker;
    return nmt_worker_claim_any(hint);
}

NMT_INLINE void nmt_worker_release(struct nmt_worker *worker)
{
    atomic_store_explicit(&worker->claim, NMT_WORKER_IDLE, memory_order_release);
}

/* ThreadSanitizer cannot see ck_epoch's assembly, so builds with it are told of each grace period.
 */
#if defined(__SANITIZE_THREAD__)
#define NMT_EPOCH_IS_ANNOTATED
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define NMT_EPOCH_IS_ANNOTATED
#endif
#endif
#ifdef NMT_EPOCH_IS_ANNOTATED
#include <sanitizer/tsan_interface.h>
#define nmt_epoch_annotate(edge, worker) __tsan_##edge((worker)->record.global)
#else
#define nmt_epoch_annotate(edge, worker) ((void)0)
#endif

NMT_INLINE void nmt_worker_enter(struct nmt_worker *worker)
{
    ck_epoch_begin(&worker->record, NULL);
    ck_pr_fence_load(); /* the epoch before the root, which ck 0.7 leaves open on weak CPUs */
}

NMT_INLINE void nmt_worker_leave(struct nmt_worker *worker)
{
    nmt_epoch_annotate(release, worker);
    ck_epoch_end(&worker->record, NULL);
}

/* Starts a draft: the nodes taken from now on stay unused until nmt_worker_keep_draft(). */
NMT_INLINE void nmt_worker_start_draft(struct nmt_worker *worker)
{
    worker->untaken = worker->unused;
    worker->untaken_link = &worker->unused;
    worker->taken_count = 0;
    worker->mirror_distance = nmt_load(&nmt_mirror_distance);
}

NMT_INLINE void nmt_worker_keep_draft(struct nmt_worker *worker)
{
    worker->unused = worker->untaken;
    worker->unused_count -= worker->taken_count;
}

bool nmt_worker_add_nodes(struct nmt_worker *worker);

/* A node for the draft, whose self has a new generation and this shape, or NULL. */
NMT_INLINE struct nmt_tree_node *nmt_worker_take_node(struct nmt_worker *worker, unsigned height,
                                                      unsigned count)
{
    if (NMT_UNLIKELY(worker->untaken == 0) && !nmt_worker_add_nodes(worker))
        return NULL;
    uint32_t offset = worker->untaken;
    struct nmt_tree_node *node = nmt_node_at(offset);
    worker->untaken = node->next;
    worker->untaken_link = &node->next;
    worker->taken_count++;

    nmt_node_ref generation = (nmt_load(&node->self) | UINT32_MAX) + 1;
    nmt_node_ref self = generation | offset | count << 4 | height;
    nmt_store(&node->self, self);
    nmt_store(NMT_MIRROR_AT(&node->self, worker->mirror_distance), self);
    ck_pr_fence_store(); /* self before the slots: see struct nmt_tree_node */
    return node;
}

/* For a node that no root leads to any more. */
NMT_INLINE void nmt_worker_retire(struct nmt_worker *worker, struct nmt_tree_node *node)
{
    struct nmt_node_chain *retired = &worker->retired;
    node->next = retired->first;
    retired->first = nmt_ref_offset(nmt_load(&node->self));
    if (retired->count++ == 0)
        retired->last = retired->first;
}

/* Frees what garbage it can, and may yield the CPU a few times. Call it outside a read section. */
void nmt_worker_collect(struct nmt_worker *worker);

/* Ends a change, outside its read section. */
NMT_INLINE void nmt_worker_tidy(struct nmt_worker *worker)
{
    nmt_store(&worker->garbage_count, worker->retired.count + worker->waiting.count);
    /* A change that began in an earlier epoch may be the one that held all the others' garbage. */
    if (NMT_UNLIKELY(worker->retired.count >= worker->collect_at ||
                     (nmt_load(&nmt_garbage_is_piling_up) &&
                      worker->record.epoch != ck_epoch_value(worker->record.global))))
        nmt_worker_collect(worker);
}

/* Frees what garbage it can in every idle worker. Returns how many nodes still wait in all. */
uint64_t nmt_workers_sweep(void);

/* Gives up the workers of vanished threads. Returns whether one may have been changing a tree. */
bool nmt_workers_after_fork(void);

#endif
