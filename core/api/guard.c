#include "api/guard.h"

#include "api/diagnose.h"
#include "base/callback.h"
#include "base/digits.h"
#include "base/handover.h"
#include "base/hash.h"
#include "heap/heap.h"
#include "thread/category.h"
#include "thread/process.h"

#include <errno.h>
#include <string.h>

enum { QUARANTINE_BLOCKS = 4096, QUARANTINE_BYTES = 64 << 20, REPORTED_FRAMES = 32 };

/* No byte of it is 0, 0xff or text, which overruns most often write. */
static const uint8_t trailer[NMT_TRAILER_BYTES] = {0xf7, 0x9d, 0xc1, 0x8b, 0xe9, 0xb3, 0xf5, 0x97,
                                                   0xd9, 0xa7, 0xfb, 0x8f, 0xc0, 0xb9, 0xeb, 0x93};
static struct nmt_callback on_fault;
static struct nmt_block_table live_blocks = NMT_EMPTY_BLOCK_TABLE,
                              freed_blocks = NMT_EMPTY_BLOCK_TABLE;
static void *_Atomic quarantine[QUARANTINE_BLOCKS];
static _Atomic uint32_t quarantine_end;
static _Atomic uint64_t quarantined_bytes;

bool nmt_guard_is_on(void)
{
    return nmt_start() && nmt_may_guard();
}

static bool guarded_size(const void *block, size_t *bytes)
{
    const struct nmt_block entry = nmt_blocks_find(&live_blocks, (uintptr_t)block);
    *bytes = entry.bytes;
    return entry.ticket != NMT_NO_TICKET;
}

/* A program may use all that its allocator says a block has, so that must not take in the trailer.
 * A caller from a module not seen before shows that there may be new ones to tell. */
static void hide_trailers_from(struct nmt_caller caller)
{
    static _Atomic uintptr_t seen[64];
    struct nmt_os_module module;
    if (!nmt_os_find_module(nmt_caller_address(caller), &module))
        return;
    _Atomic uintptr_t *slot = &seen[nmt_mix(module.start) % NMT_COUNT_OF(seen)];
    if (atomic_load(slot) != module.start) {
        nmt_os_limit_usable_size(guarded_size);
        atomic_store(slot, module.start);
    }
}

nmt_status nmt_guard_start(nmt_fault_callback *callback, void *context)
{
    nmt_status status = nmt_tracking_status();
    if (status != NMT_OK)
        return status;
    nmt_settings_lock();
    nmt_callback_set(&on_fault, (struct nmt_call){(void (*)(void))callback, context});
    nmt_settings_unlock();
    atomic_fetch_or(&nmt_checks, NMT_CHECK_GUARD);
    nmt_budgets_withdraw_vouching(); /* which would let nmt_malloc() pass the guard by */
    return NMT_OK;
}

/* As addr2line wants it. The heap may be damaged, so nothing here allocates. */
static void print_frame(uintptr_t address)
{
    struct nmt_digits offset;
    struct nmt_os_module module;
    if (!nmt_os_find_module(address - 1, &module))
        module = (struct nmt_os_module){.name = "?"};
    const char *name = module.name[0] != '\0'
                           ? module.name
                           : nmt_table_at(NMT_TABLE_TEXT, nmt_header()->executable);
    nmt_os_warn((const char *[]){"    ", name, "+0x",
                                 nmt_digits(address - module.bias, 16, &offset), NULL});
}

static void print_fault(nmt_fault fault, const nmt_extent *block)
{
    struct nmt_digits bytes, base;
    const char *category =
        block->category != NMT_ALL ? nmt_category_path(block->category) : "uncategorised";
    nmt_os_warn((const char *[]){fault == NMT_FAULT_OVERRUN ? "write past the end" : "second free",
                                 " of the block of ", nmt_digits(block->bytes, 10, &bytes),
                                 " bytes at 0x", nmt_digits(block->base, 16, &base), " in \"",
                                 category, "\", allocated at:", NULL});
    void *frames[REPORTED_FRAMES];
    size_t count = nmt_ticket_stack(block->ticket, frames, REPORTED_FRAMES);
    for (size_t i = 0; i < count; i++)
        print_frame((uintptr_t)frames[i]);
}

static NMT_COLD void report(nmt_fault fault, const void *block, struct nmt_block entry)
{
    nmt_bad_call();
    nmt_extent extent = nmt_extent_of_block(NMT_NO_CATEGORY, (uintptr_t)block, entry);
    struct nmt_call call = nmt_callback_get(&on_fault);
    if (call.function != NULL)
        ((nmt_fault_callback *)call.function)(fault, &extent, call.context);
    else
        print_fault(fault, &extent);
}

/* A stale entry is that of a block that went to free() itself, which the heap's table accounts for.
 */
void nmt_guard_add(void *block, size_t bytes, struct nmt_caller caller)
{
    hide_trailers_from(caller);
    struct nmt_shard *shard = nmt_shard_enter();
    if (shard == NULL)
        return;
    const nmt_category category = nmt_ticket_checked_category(
        nmt_ticket_behind(nmt_blocks_find(&nmt_heap_blocks, (uintptr_t)block).ticket));
    nmt_ticket ticket =
        nmt_site_here(shard, category != NMT_NO_CATEGORY ? category : NMT_ALL, bytes, caller);
    nmt_shard_leave(shard);
    memcpy((char *)block + bytes, trailer, sizeof trailer);
    nmt_blocks_put(&live_blocks, (uintptr_t)block, (struct nmt_block){bytes, ticket}, NULL, NULL);
}

static void replace_in_quarantine(uint32_t place, void *block)
{
    void *oldest = atomic_exchange(&quarantine[place % QUARANTINE_BLOCKS], block);
    if (oldest != NULL) {
        atomic_fetch_sub(&quarantined_bytes,
                         nmt_blocks_take(&freed_blocks, (uintptr_t)oldest).bytes);
        nmt_handover_take(oldest);
        nmt_allocator.free(oldest);
    }
}

/* For a guarded block that has been counted out. */
static void retire(void *block)
{
    struct nmt_block entry = nmt_blocks_take(&live_blocks, (uintptr_t)block);
    bool is_noted = nmt_blocks_put(&freed_blocks, (uintptr_t)block, entry, NULL, NULL);
    if (memcmp((char *)block + entry.bytes, trailer, sizeof trailer) != 0) {
        report(NMT_FAULT_OVERRUN, block, entry);
        return; /* the allocator's own records may lie in the damage */
    }
    if (is_noted)
        atomic_fetch_add(&quarantined_bytes, entry.bytes);
    uint32_t place = atomic_fetch_add(&quarantine_end, 1);
    nmt_handover_give(block);
    replace_in_quarantine(place, block);
    for (uint32_t i = 1; i < QUARANTINE_BLOCKS && nmt_load(&quarantined_bytes) > QUARANTINE_BYTES;
         i++)
        if (nmt_load(&quarantine[(place + i) % QUARANTINE_BLOCKS]) != NULL)
            replace_in_quarantine(place + i, NULL);
}

static bool report_if_freed(const void *block)
{
    struct nmt_block entry = nmt_blocks_find(&freed_blocks, (uintptr_t)block);
    if (entry.ticket != NMT_NO_TICKET)
        report(NMT_FAULT_DOUBLE_FREE, block, entry);
    return entry.ticket != NMT_NO_TICKET;
}

void nmt_guard_free(void *block)
{
    if (report_if_freed(block))
        return;
    nmt_heap_remove(block);
    if (nmt_blocks_find(&live_blocks, (uintptr_t)block).ticket != NMT_NO_TICKET)
        retire(block);
    else
        nmt_allocator.free(block);
}

/* A guarded block always moves, so that a later use of the old address is caught. */
void *nmt_guard_realloc(nmt_category category, void *block, size_t bytes, struct nmt_caller caller)
{
    if (block != NULL && bytes == 0) {
        nmt_guard_free(block);
        return NULL;
    }
    struct nmt_resize resize;
    if (report_if_freed(block) || !nmt_heap_resize_begin(&resize, category, block, bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    struct nmt_block old = nmt_blocks_find(&live_blocks, (uintptr_t)block);
    bool moves = block != NULL && old.ticket != NMT_NO_TICKET;
    void *resized = nmt_allocator.realloc(moves ? NULL : block, nmt_guarded_bytes(bytes));
    if (resized != NULL && moves)
        memcpy(resized, block, NMT_MIN(bytes, old.bytes));
    nmt_heap_resize_end(&resize, resized, bytes, caller);
    if (resized == NULL)
        return NULL;
    nmt_guard_add(resized, bytes, caller);
    if (moves)
        retire(block);
    return resized;
}
