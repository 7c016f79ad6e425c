/* Resizing, moving and retagging a pool's block. */
#include "api/diagnose.h"
#include "api/pool.h"
#include "budget/callbacks.h"
#include "heap/request.h"
#include "ledger/notes.h"

#include <nmt/pool.h>

#include <errno.h>

/* A block that is out of its table, and what is to take its place. */
struct change {
    const void *block;
    struct nmt_pool_table *from; /* NULL if the block is unknown */
    struct nmt_request request;
};

static void change_begin(struct change *change, nmt_category pool, nmt_category category,
                         const void *block, size_t bytes)
{
    *change = (struct change){block, .request = {.category = category, .bytes = bytes}};
    change->from = nmt_pool_take(nmt_pool_of(pool), block, &change->request.replaced);
    if (change->from != NULL)
        change->request.replaced_shared_levels = change->from->shared_levels;
}

static nmt_status change_undo(struct change *change, nmt_status status)
{
    nmt_request_cancel(&change->request);
    if (change->from != NULL)
        nmt_pool_put(change->from, change->block, change->request.replaced);
    nmt_budgets_call_back();
    return status;
}

static nmt_status change_end(struct change *change, struct nmt_pool_table *to, const void *block,
                             struct nmt_caller caller)
{
    const nmt_status status = nmt_pool_put(
        to, block,
        (struct nmt_block){change->request.bytes, nmt_request_complete(&change->request, caller)});
    nmt_budgets_call_back();
    return status;
}

/* A heap block that stays where it is stays one, whatever has been carved out of it since. */
static struct nmt_pool_table *change_destination(struct change *change, nmt_category pool,
                                                 const void *block)
{
    return nmt_untagged((uintptr_t)block) == nmt_untagged((uintptr_t)change->block) &&
                   change->from == nmt_pool_of(pool) && change->from != NULL
               ? change->from
               : nmt_pool_destination(pool, change->request.category, block, change->request.bytes,
                                      change->request.replaced.ticket);
}

nmt_status nmt_pool_change(nmt_category pool, nmt_category category, const void *block,
                           const void *new_block, size_t bytes)
{
    if ((pool = nmt_pool_named(pool)) == NMT_NO_CATEGORY || !nmt_is_block_range(new_block, bytes))
        return nmt_bad_call();
    struct change change;
    change_begin(&change, pool, category, block, bytes);
    if (change.from == NULL)
        return nmt_pool_miss(pool);
    struct nmt_pool_table *to = change_destination(&change, pool, new_block);
    if (to == NULL) {
        nmt_pool_count_out(change.from, change.request.replaced);
        return NMT_ENOMEM;
    }
    change.request.shared_levels = to->shared_levels;
    return nmt_request_admit(&change.request) ? change_end(&change, to, new_block, NMT_CALLER())
                                              : change_undo(&change, NMT_EBUDGET);
}

/* For a block whose address the allocator is yet to choose. Where that draws on counted memory it
 * asks the outer budgets itself, so those are only looked at here: to hold them would need double
 * room. */
static bool admit_unplaced(struct change *change, const struct nmt_pool_table *pool)
{
    struct nmt_request *request = &change->request;
    const struct nmt_pool_table *inner = change->from != NULL && change->from != pool ? change->from
                                         : pool != NULL ? atomic_load(&pool->next)
                                                        : NULL;
    if (inner == NULL)
        return nmt_request_admit(request);
    request->shared_levels = inner->shared_levels;
    if (!nmt_hard_budgets_exist())
        return nmt_request_admit(request);
    const nmt_category owner =
        change->from != NULL ? nmt_ticket_owner(request->replaced.ticket) : NMT_SCOPE_CATEGORY;
    const bool stays = request->category == NMT_SAME_OWNER || request->category == owner;
    /* A slab stays when its block moves out, so that gives no room. */
    nmt_extent outer;
    const bool is_in_slab = change->from == inner && request->bytes > request->replaced.bytes &&
                            nmt_address_find(change->block, &outer) == NMT_OK &&
                            outer.bytes / 2 >= request->replaced.bytes;
    const uint64_t added =
        nmt_live(request->bytes, stays && !is_in_slab ? request->replaced.bytes : 0);
    return nmt_request_would_fit(stays ? owner : request->category, added) &&
           nmt_request_admit(request);
}

void *nmt_pool_realloc(nmt_category pool, nmt_category category, void *block, size_t bytes,
                       void *(*reallocate)(void *context, void *block, size_t bytes), void *context)
{
    if ((pool = nmt_pool_named(pool)) == NMT_NO_CATEGORY || reallocate == NULL) {
        nmt_bad_call();
        errno = EINVAL;
        return NULL;
    }
    struct change change;
    change_begin(&change, pool, category, block, bytes);
    if (!admit_unplaced(&change, nmt_pool_of(pool))) {
        change_undo(&change, NMT_EBUDGET);
        errno = ENOMEM;
        return NULL;
    }
    void *moved = reallocate(context, block, bytes);
    if (moved == NULL) {
        nmt_budgets_forget_refusal();
        change_undo(&change, NMT_OK);
        return NULL;
    }
    if (block != NULL && change.from == NULL)
        nmt_note_unmatched_free();
    struct nmt_pool_table *to =
        nmt_is_block_range(moved, bytes) ? change_destination(&change, pool, moved) : NULL;
    if (to != NULL) {
        change.request.shared_levels = to->shared_levels;
        change_end(&change, to, moved, NMT_CALLER());
    } else {
        nmt_request_cancel(&change.request);
        nmt_request_discharge(&change.request);
        nmt_note_loss(NMT_LOSS_UNINDEXED_BLOCKS);
    }
    return moved;
}
