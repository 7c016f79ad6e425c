#include "heap.h"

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
        nmt_store(&nmt_heap_blocks.is_spaced, true);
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
    else if (nmt_start() && nmt_current_level() != NMT_LEVEL_OFF)
        nmt_note_loss(NMT_LOSS_UNMATCHED_FREES);
}

void nmt_heap_remove_slowly(void *block)
{
    discharge_if_known(nmt_blocks_take(&nmt_heap_blocks, (uintptr_t)block));
}

bool nmt_heap_resize_begin(struct nmt_resize *resize, nmt_category category, void *block,
                           size_t bytes)
{
    (void)bytes;
    *resize = (struct nmt_resize){.category = category, .block = block};
    if (block != NULL &&
        !nmt_blocks_take_quickly(&nmt_heap_blocks, (uintptr_t)block, &resize->entry))
        resize->entry = nmt_blocks_take(&nmt_heap_blocks, (uintptr_t)block);
    return true;
}

void nmt_heap_resize_end(const struct nmt_resize *resize, void *resized, size_t bytes,
                         struct nmt_caller caller)
{
    if (resized == NULL && bytes != 0) {
        if (resize->entry.ticket != NMT_NO_TICKET)
            index_block(resize->block, resize->entry);
        return;
    }
    if (resize->block != NULL)
        discharge_if_known(resize->entry);
    if (resized != NULL)
        nmt_heap_add(resize->category, resized, bytes, caller);
}
