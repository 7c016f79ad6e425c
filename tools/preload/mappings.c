/* Hooks for mmap() and its relatives.
 *
 * The kernel may hand addresses to another thread before munmap() returns. So regions leave the
 * tree before the call that frees them, and enter it after the call that makes them. In between
 * they wait in a cutting, from which they go back if the call fails. */
#include "lookup.h"
#include "mappings_kernel.h"
#include "region/change.h"
#include "region/query.h"
#include "site.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>

#define DEFAULT_HUGE_PAGE_BYTES (2u << 20)

struct range {
    uint64_t start, end;
};

/* The pages that a call covers. Empty if the kernel will refuse its arguments. */
static struct range pages(const void *base, size_t bytes, size_t page_bytes)
{
    uint64_t start = (uintptr_t)base, end = start + NMT_ROUND_UP(bytes, page_bytes);
    bool is_valid = start % nmt_os_page_bytes() == 0 && end > start;
    return (struct range){start, is_valid ? end : start};
}

static struct range base_pages(const void *base, size_t bytes)
{
    return pages(base, bytes, nmt_os_page_bytes());
}

static bool is_accessible(int protection)
{
    return (protection & (PROT_READ | PROT_WRITE | PROT_EXEC)) != 0;
}

static nmt_status apply(struct nmt_shard *shard, struct range range, struct nmt_region_rule rule)
{
    struct nmt_change change = {.start = range.start, .end = range.end, .rule = rule};
    return range.start < range.end ? nmt_regions_change(&shard->regions, &change) : NMT_OK;
}

static nmt_status change_in_any_shard(const struct nmt_change *change)
{
    struct nmt_shard *shard = change->start < change->end ? nmt_shard_enter() : NULL;
    if (shard == NULL)
        return NMT_EOFF;
    nmt_status status = nmt_regions_change(&shard->regions, change);
    nmt_shard_leave(shard);
    return status;
}

#define RELEASE(surprise) nmt_overwrite_rule(NMT_STATE_FREE, surprise)

/* Returns the cutting, or 0. */
static nmt_node_ref cut(struct range range, struct nmt_region_rule rule)
{
    nmt_node_ref cutting;
    struct nmt_change change = {.kind = NMT_CHANGE_CUT,
                                .start = range.start,
                                .end = range.end,
                                .rule = rule,
                                .cutting = &cutting};
    return change_in_any_shard(&change) == NMT_OK ? cutting : 0;
}

/* Lays down as much of the cutting as fits, and draws it out if it falls short. */
static void paste(nmt_node_ref cutting, struct range from, struct range to)
{
    uint64_t kept_bytes = NMT_MIN(from.end - from.start, to.end - to.start);
    struct nmt_change change = {.kind = NMT_CHANGE_PASTE,
                                .start = from.start,
                                .end = from.start + kept_bytes,
                                .to = to.start,
                                .extra_bytes = to.end - to.start - kept_bytes,
                                .cutting = &cutting};
    if (cutting != 0)
        change_in_any_shard(&change);
}

static void drop(nmt_node_ref cutting)
{
    struct nmt_shard *shard = cutting != 0 ? nmt_shard_enter() : NULL;
    if (shard == NULL)
        return;
    nmt_regions_drop_cutting(&shard->regions, cutting);
    nmt_shard_leave(shard);
}

static bool holds_regions(struct nmt_shard *shard, struct range range)
{
    nmt_region first;
    size_t count;
    nmt_regions_list(&shard->regions, NMT_PROCESS_SPACE, range.start, &first, 1, &count);
    return count == 1 && first.base < range.end;
}

/* A call that fails may have done part of its work, and only the kernel knows which. committer is
 * the stack of a failed mprotect(); without one, the call may have unmapped the range. */
static NMT_COLD void reconcile(struct nmt_shard *shard, struct range range, nmt_ticket committer)
{
    struct nmt_kernel_maps maps;
    if (range.start == range.end || !holds_regions(shard, range) || !nmt_kernel_maps_open(&maps))
        return;
    struct nmt_kernel_mapping mapping;
    while (range.start < range.end && nmt_kernel_maps_next(&maps, &mapping)) {
        struct range gap = {range.start, NMT_MIN(mapping.start, range.end)};
        struct range mapped = {NMT_MAX(mapping.start, range.start),
                               NMT_MIN(mapping.end, range.end)};
        if (committer == NMT_NO_TICKET)
            apply(shard, gap, RELEASE(NMT_EXPECT_ANYTHING));
        else
            apply(shard, mapped,
                  nmt_commit_rule(mapping.is_accessible ? committer : NMT_NO_TICKET,
                                  NMT_EXPECT_ANYTHING));
        range.start = NMT_MAX(range.start, mapping.end);
    }
    nmt_kernel_maps_close(&maps);
}

static NMT_COLD void note_failed_overlay(struct range range)
{
    struct nmt_shard *shard = nmt_shard_enter();
    if (shard == NULL)
        return;
    reconcile(shard, range, NMT_NO_TICKET);
    nmt_shard_leave(shard);
}

static size_t page_bytes_for(int flags)
{
    if ((flags & MAP_HUGETLB) == 0)
        return nmt_os_page_bytes();
    unsigned shift = (unsigned)flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
    return shift != 0 ? (size_t)1 << shift : DEFAULT_HUGE_PAGE_BYTES;
}

static void note_mapping(struct range range, int protection, int flags, nmt_region_use use,
                         struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_shard_enter();
    if (shard == NULL)
        return;
    nmt_ticket stack = nmt_ticket_here(shard, NMT_ALL, caller);
    nmt_category category = use == NMT_REGION_PROGRAM ? shard->scope : NMT_ALL;
    nmt_region_state state =
        nmt_state_owned_by(use, category, stack) |
        nmt_state_committed_by(is_accessible(protection) ? stack : NMT_NO_TICKET);
    enum nmt_surprise surprise = flags & MAP_FIXED ? NMT_EXPECT_ANYTHING : NMT_SURPRISED_BY_REGIONS;
    apply(shard, range, nmt_overwrite_rule(state, surprise));
    nmt_shard_leave(shard);
}

NMT_HOOK void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    void *base = NMT_NEXT(mmap)(address, bytes, protection, flags, file, offset);
    if (NMT_LIKELY(base != MAP_FAILED)) {
        bool is_allocators = nmt_is_in_allocator(__builtin_return_address(0));
        note_mapping(pages(base, bytes, page_bytes_for(flags)), protection, flags,
                     is_allocators ? NMT_REGION_ALLOCATOR : NMT_REGION_PROGRAM, NMT_CALLER());
    } else if (flags & MAP_FIXED) {
        note_failed_overlay(base_pages(address, bytes));
    }
    return base;
}

NMT_HOOK __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

NMT_HOOK int munmap(void *base, size_t bytes)
{
    struct range range = base_pages(base, bytes);
    nmt_node_ref cutting = cut(range, RELEASE(NMT_SURPRISED_BY_HOLES));
    int result = NMT_NEXT(munmap)(base, bytes);
    if (NMT_UNLIKELY(result != 0))
        paste(cutting, range, range);
    drop(cutting);
    return result;
}

/* The regions keep their owners, and growth belongs to the last of them. */
NMT_HOOK void *mremap(void *base, size_t old_bytes, size_t new_bytes, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);

    /* An old size of 0 asks for a second view of shared memory. */
    bool is_copy = old_bytes == 0 || (flags & MREMAP_DONTUNMAP) != 0;
    struct range from = base_pages(base, old_bytes != 0 ? old_bytes : 1);
    nmt_node_ref cutting = cut(from, is_copy ? NMT_KEEP_RULE : RELEASE(NMT_SURPRISED_BY_HOLES));
    void *moved = NMT_NEXT(mremap)(base, old_bytes, new_bytes, flags, target);
    if (NMT_LIKELY(moved != MAP_FAILED)) {
        struct range to = base_pages(moved, new_bytes);
        if (flags & MREMAP_FIXED)
            drop(cut(to, RELEASE(NMT_EXPECT_ANYTHING)));
        paste(cutting, from, to);
    } else {
        paste(cutting, from, from);
        if (flags & MREMAP_FIXED) { /* it unmaps the target, and any surplus, before it moves */
            note_failed_overlay(base_pages(target, new_bytes));
            note_failed_overlay(from);
        }
    }
    drop(cutting);
    return moved;
}

static void note_protection(int result, struct range range, int protection,
                            struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_shard_enter();
    if (shard == NULL)
        return;
    bool needs_stack = result != 0 || is_accessible(protection);
    nmt_ticket stack = needs_stack ? nmt_ticket_here(shard, NMT_ALL, caller) : NMT_NO_TICKET;
    if (NMT_LIKELY(result == 0))
        apply(shard, range, nmt_commit_rule(stack, NMT_EXPECT_ANYTHING));
    else
        reconcile(shard, range, stack);
    nmt_shard_leave(shard);
}

NMT_HOOK int mprotect(void *base, size_t bytes, int protection)
{
    int result = NMT_NEXT(mprotect)(base, bytes, protection);
    note_protection(result, base_pages(base, bytes), protection, NMT_CALLER());
    return result;
}

NMT_HOOK int pkey_mprotect(void *base, size_t bytes, int protection, int key)
{
    int result = NMT_NEXT(pkey_mprotect)(base, bytes, protection, key);
    note_protection(result, base_pages(base, bytes), protection, NMT_CALLER());
    return result;
}
