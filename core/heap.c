#include "heap.h"

#include "backend/budget.h"
#include "backend/detour.h"

#include <stdlib.h>

struct nmt_allocator nmt_allocator = {malloc, calloc, realloc, free, posix_memalign};
struct nmt_block_table nmt_heap_blocks;

/* glibc's smallest chunk is 32 bytes. Until that is known to hold, the table assumes nothing. */
static void check_spacing(void)
{
    static _Atomic uintptr_t checked_malloc;
    uintptr_t allocator = (uintptr_t)nmt_allocator.malloc;
    if (nmt_load(&checked_malloc) == allocator)
        return;
    nmt_store(&checked_malloc, allocator);
    struct nmt_os_module libc;
    if (nmt_os_find_module(nmt_os_libc_address(), &libc) && libc.name[0] != '\0' &&
        allocator - libc.start < libc.end - libc.start)
        nmt_store(&nmt_heap_blocks.spacing_bytes, NMT_TINY_BYTES + 1);
}

static void discharge_stale(struct nmt_block entry)
{
    nmt_discharge_anyhow(entry.ticket, entry.bytes);
    nmt_note_loss(NMT_LOSS_UNSEEN_FREES);
}

void nmt_heap_index_slowly(void *block, struct nmt_block entry)
{
    check_spacing();
    if (!nmt_blocks_put(&nmt_heap_blocks, (uintptr_t)block, entry, discharge_stale))
        nmt_note_loss(NMT_LOSS_UNINDEXED_BLOCKS);
}

static void index_block(void *block, struct nmt_block entry)
{
    if (!nmt_blocks_put_quickly(&nmt_heap_blocks, (uintptr_t)block, entry))
        nmt_heap_index_slowly(block, entry);
}

bool nmt_heap_add_slowly(nmt_category category, void *block, size_t bytes, struct nmt_caller caller)
{
    nmt_ticket ticket = nmt_charge_anyhow(category, bytes, caller);
    if (ticket != NMT_NO_TICKET && ticket != NMT_UNTRACKED_TICKET)
        index_block(block, (struct nmt_block){bytes, ticket});
    return ticket != NMT_NO_TICKET;
}

static void discharge_if_known(struct nmt_block entry)
{
    if (entry.ticket != NMT_NO_TICKET)
        nmt_heap_discharge(entry);
    else
        nmt_note_unmatched_free();
}

void nmt_heap_remove_slowly(void *block)
{
    discharge_if_known(nmt_blocks_take(&nmt_heap_blocks, (uintptr_t)block));
}

static void restore(const struct nmt_resize *resize)
{
    if (resize->entry.ticket != NMT_NO_TICKET)
        index_block(resize->block, resize->entry);
}

bool nmt_heap_resize_begin(struct nmt_resize *resize, nmt_category category, void *block,
                           size_t bytes)
{
    resize->category = category;
    resize->block = block;
    resize->request.is_admitted = false;
    bool is_open = nmt_shard_is_open();
    if (block == NULL || (!is_open && atomic_load(&nmt_is_detached)))
        resize->entry = (struct nmt_block){0};
    else if (!nmt_blocks_take_quickly(&nmt_heap_blocks, (uintptr_t)block, &resize->entry))
        resize->entry = nmt_blocks_take(&nmt_heap_blocks, (uintptr_t)block);

    bool is_free = block != NULL && bytes == 0;
    if (is_open || is_free || nmt_request_admit(&resize->request, category, bytes, resize->entry))
        return true;
    restore(resize);
    return false;
}

static NMT_NOINLINE void end_resize_slowly(const struct nmt_resize *resize, void *resized,
                                           size_t bytes, struct nmt_caller caller)
{
    struct nmt_request request = {.category = resize->category, .bytes = bytes};
    if (resize->request.is_admitted)
        request = resize->request;
    if (resized != NULL) {
        if (resize->block != NULL && resize->entry.ticket == NMT_NO_TICKET)
            nmt_note_unmatched_free();
        nmt_ticket ticket = nmt_request_complete(&request, resize->entry, caller);
        if (ticket != NMT_UNTRACKED_TICKET)
            index_block(resized, (struct nmt_block){bytes, ticket});
    } else {
        nmt_request_cancel(&request);
        if (bytes != 0)
            restore(resize);
        else if (resize->block != NULL)
            discharge_if_known(resize->entry);
    }
    nmt_budgets_call_back();
}

void nmt_heap_resize_end(const struct nmt_resize *resize, void *resized, size_t bytes,
                         struct nmt_caller caller)
{
    bool is_known = resize->entry.ticket != NMT_NO_TICKET;
    if (NMT_UNLIKELY(resized == NULL || resize->request.is_admitted ||
                     (resize->block != NULL && !is_known) || !nmt_shard_try_enter())) {
        end_resize_slowly(resize, resized, bytes, caller);
        return;
    }
    struct nmt_shard *shard = nmt_self.shard;
    if (is_known)
        nmt_shard_discharge(shard, resize->entry.ticket, resize->entry.bytes);
    nmt_ticket ticket = nmt_shard_charge(shard, resize->category, bytes, caller);
    nmt_shard_leave_own(shard);
    index_block(resized, (struct nmt_block){bytes, ticket});
}
