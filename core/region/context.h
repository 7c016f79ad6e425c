/* A context is what one operation on the region trees needs: a ck_epoch record, unused nodes, and
 * the nodes that earlier changes replaced, which wait there for a grace period.
 *
 * W1: a node that was reachable from a root after nmt_context_enter() is not reused before
 *     nmt_context_leave(). So a root cannot come back under a CAS, either.
 *
 * Contexts are pooled, not tied to threads: there are as many as operations have ever overlapped,
 * so idle threads cost no memory and do not lengthen a grace period's scan. */
#ifndef NMT_REGION_CONTEXT_H
#define NMT_REGION_CONTEXT_H

#include "ledger/mirror.h"
#include "region/tree.h"

#include <ck_epoch.h>

struct nmt_node_chain {
    uint32_t first, last; /* offsets; 0 is no node's */
    uint32_t count;
};

enum nmt_context_claim {
    NMT_CONTEXT_IDLE,
    NMT_CONTEXT_CLAIMED,
};

struct nmt_context {
    ck_epoch_record_t record;
    _Atomic uint32_t claim;
    _Atomic uint32_t reader; /* nmt_os_killable_thread(), within its read section */
    bool is_abandoned;       /* its thread vanished in a fork, or was killed */
    struct nmt_context *next;

    uint32_t unused, unused_count; /* a chain whose first nodes the draft has taken */
    uint32_t untaken, taken_count;
    /* The link to untaken. It is not read: once in a tree, its node is anyone's to retire. */
    uint32_t *untaken_link;
    ptrdiff_t mirror_distance; /* as the draft has used it */

    struct nmt_node_chain retired; /* since the wait for the others began */
    struct nmt_node_chain waiting; /* for the grace period of entry */
    ck_epoch_entry_t entry;
    uint32_t collect_at;            /* a length of retired */
    uint32_t yielded_at;            /* the garbage that was left after the last yields */
    _Atomic uint32_t garbage_count; /* both lengths, for other threads */

    struct nmt_draft *draft; /* change.c's */
};

/* Set while some context may hold more garbage than running threads explain. */
extern NMT_HIDDEN _Atomic bool nmt_garbage_is_piling_up;

struct nmt_context *nmt_context_claim_any(void **hint);

NMT_INLINE bool nmt_context_try_claim(struct nmt_context *context)
{
    /* Acquire, pairs with nmt_context_release(): the context's fields pass to the new holder. */
    return atomic_exchange_explicit(&context->claim, NMT_CONTEXT_CLAIMED, memory_order_acquire) ==
           NMT_CONTEXT_IDLE;
}

/* *hint, which starts as NULL, remembers the caller's last context. NULL if there is no memory. */
NMT_INLINE struct nmt_context *nmt_context_claim(void **hint)
{
    struct nmt_context *context = *hint;
    if (NMT_LIKELY(context != NULL && nmt_context_try_claim(context)))
        return context;
    return nmt_context_claim_any(hint);
}

NMT_INLINE void nmt_context_release(struct nmt_context *context)
{
    atomic_store_explicit(&context->claim, NMT_CONTEXT_IDLE, memory_order_release);
}

/* ThreadSanitizer cannot see ck_epoch's assembly, so builds with it are told of each grace period.
 */
#ifdef NMT_UNDER_TSAN
#include <sanitizer/tsan_interface.h>
#define nmt_epoch_annotate(edge, context) __tsan_##edge((context)->record.global)
#else
#define nmt_epoch_annotate(edge, context) ((void)0)
#endif

NMT_INLINE void nmt_context_enter(struct nmt_context *context)
{
    if (nmt_os_killable_thread() != 0)
        nmt_store(&context->reader, nmt_os_killable_thread());
    ck_epoch_begin(&context->record, NULL);
    nmt_acquire_fence(); /* the epoch before the root, which ck 0.7 leaves open on weak CPUs */
}

NMT_INLINE void nmt_context_leave(struct nmt_context *context)
{
    nmt_epoch_annotate(release, context);
    ck_epoch_end(&context->record, NULL);
    if (nmt_os_killable_thread() != 0)
        nmt_store(&context->reader, 0);
}

/* Starts a draft: the nodes taken from now on stay unused until nmt_context_keep_draft(). */
NMT_INLINE void nmt_context_start_draft(struct nmt_context *context)
{
    context->untaken = context->unused;
    context->untaken_link = &context->unused;
    context->taken_count = 0;
    context->mirror_distance = nmt_load(&nmt_mirror_distance);
}

NMT_INLINE void nmt_context_keep_draft(struct nmt_context *context)
{
    context->unused = context->untaken;
    context->unused_count -= context->taken_count;
}

bool nmt_context_add_nodes(struct nmt_context *context);

/* A node for the draft, whose self has a new generation and this shape, or NULL. */
NMT_INLINE struct nmt_tree_node *nmt_context_take_node(struct nmt_context *context, unsigned height,
                                                       unsigned count)
{
    if (NMT_UNLIKELY(context->untaken == 0) && !nmt_context_add_nodes(context))
        return NULL;
    uint32_t offset = context->untaken;
    struct nmt_tree_node *node = nmt_node_at(offset);
    context->untaken = node->next;
    context->untaken_link = &node->next;
    context->taken_count++;

    nmt_node_ref generation = (nmt_load(&node->self) | UINT32_MAX) + 1;
    nmt_node_ref self = generation | offset | count << 4 | height;
    nmt_store(&node->self, self);
    nmt_store(NMT_MIRROR_AT(&node->self, context->mirror_distance), self);
    nmt_release_fence(); /* self before the slots: see struct nmt_tree_node */
    return node;
}

/* For a node that no root leads to any more. */
NMT_INLINE void nmt_context_retire(struct nmt_context *context, struct nmt_tree_node *node)
{
    struct nmt_node_chain *retired = &context->retired;
    node->next = retired->first;
    retired->first = nmt_ref_offset(nmt_load(&node->self));
    if (retired->count++ == 0)
        retired->last = retired->first;
}

/* Frees what garbage it can, and may yield the CPU a few times. Call it outside a read section. */
void nmt_context_collect(struct nmt_context *context);

/* Ends a change, outside its read section. */
NMT_INLINE void nmt_context_tidy(struct nmt_context *context)
{
    nmt_store(&context->garbage_count, context->retired.count + context->waiting.count);
    /* A change that began in an earlier epoch may be the one that held all the others' garbage. */
    if (NMT_UNLIKELY(context->retired.count >= context->collect_at ||
                     (nmt_load(&nmt_garbage_is_piling_up) &&
                      context->record.epoch != ck_epoch_value(context->record.global))))
        nmt_context_collect(context);
}

/* Frees what garbage it can in every idle context. Returns how many nodes still wait in all. */
uint64_t nmt_contexts_sweep(void);

/* Gives up the contexts of vanished threads. Returns whether one may have been changing a tree. */
bool nmt_contexts_after_fork(void);

#endif
