/* Hooks for mmap() and its relatives.
 *
 * The kernel may hand addresses to another thread before munmap() returns. So regions leave the
 * tree before the call that frees them, and enter it after the call that makes them. In between
 * they wait in a cutting, from which they go back if the call fails. */
#include "backend/budget.h"
#include "category.h"
#include "lookup.h"
#include "os/linux/maps.h"
#include "region/change.h"
#include "region/query.h"
#include "site.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>

#define DEFAULT_HUGE_PAGE_BYTES (2u << 20)
#define RELEASE(surprise)       nmt_overwrite_rule(NMT_STATE_FREE, surprise)

struct range {
    uint64_t start, end;
};

/* The pages that a call covers. Empty if the kernel will refuse its arguments. */
static struct range pages_of_size(const void *base, size_t bytes, size_t page_bytes)
{
    uint64_t start = (uintptr_t)base, end = start + NMT_ROUND_UP(bytes, page_bytes);
    bool is_valid = (start & (page_bytes - 1)) == 0 && end > start;
    return (struct range){start, is_valid ? end : start};
}

static struct range pages(const void *base, size_t bytes)
{
    return pages_of_size(base, bytes, nmt_os_page_bytes());
}

static struct range mapped_pages(const void *base, size_t bytes, int flags)
{
    if ((flags & MAP_HUGETLB) == 0)
        return pages(base, bytes);
    unsigned shift = (unsigned)flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
    return pages_of_size(base, bytes, shift != 0 ? (size_t)1 << shift : DEFAULT_HUGE_PAGE_BYTES);
}

static bool is_accessible(int protection)
{
    return (protection & (PROT_READ | PROT_WRITE | PROT_EXEC)) != 0;
}

static nmt_status submit(struct range range, struct nmt_change change)
{
    if (range.start >= range.end)
        return NMT_OK;
    if (NMT_UNLIKELY(!nmt_os_has_tls())) {
        if (nmt_is_running())
            nmt_note_loss(NMT_LOSS_REGION_FAILURES);
        return NMT_ENOTSUP;
    }
    struct nmt_shard *shard = nmt_shard_enter();
    if (shard == NULL)
        return nmt_regions_drop_change();
    change.start = range.start;
    change.end = range.end;
    nmt_status status = nmt_regions_change(&shard->regions, &change);
    nmt_shard_leave(shard);
    nmt_budgets_call_back();
    return status;
}

static void record(struct range range, struct nmt_region_rule rule)
{
    submit(range, (struct nmt_change){.rule = rule, .is_forced = true});
}

/* *cutting is 0 if nothing was recorded. */
static nmt_status cut(struct range range, struct nmt_region_rule rule, nmt_node_ref *cutting)
{
    *cutting = 0;
    nmt_status status =
        submit(range, (struct nmt_change){NMT_CHANGE_CUT, .rule = rule, .cutting = cutting});
    if (status != NMT_OK)
        *cutting = 0;
    return status;
}

/* Lays down as much of the cutting as fits, and draws it out if it falls short. */
static void paste(nmt_node_ref cutting, struct range from, struct range to)
{
    uint64_t kept_bytes = NMT_MIN(from.end - from.start, to.end - to.start);
    if (cutting != 0)
        submit((struct range){from.start, from.start + kept_bytes},
               (struct nmt_change){NMT_CHANGE_PASTE, .to = to.start,
                                   .extra_bytes = to.end - to.start - kept_bytes,
                                   .cutting = &cutting, .is_forced = true});
}

static void drop(nmt_node_ref cutting)
{
    struct nmt_shard *shard = cutting != 0 ? nmt_shard_enter() : NULL;
    if (shard == NULL) /* its nodes are lost, but no figure is */
        return;
    nmt_regions_drop_cutting(&shard->regions, cutting);
    nmt_shard_leave(shard);
}

/* A call on given addresses cannot be undone, so where a budget may refuse it, it is recorded
 * first. False, with errno set, if one does. */
static bool book_ahead(struct range range, struct nmt_region_rule rule, nmt_node_ref *before)
{
    if (NMT_LIKELY(!nmt_budgets_exist()) || cut(range, rule, before) != NMT_EBUDGET)
        return true;
    errno = ENOMEM;
    return false;
}

static NMT_COLD void cancel_booking(struct range range, nmt_node_ref before)
{
    if (before != 0)
        record(range, RELEASE(NMT_EXPECT_ANYTHING));
    paste(before, range, range);
}

static bool holds_regions(struct range range)
{
    nmt_region first;
    size_t count;
    nmt_space_list(NMT_PROCESS_SPACE, range.start, &first, 1, &count);
    return count == 1 && first.base < range.end;
}

/* A call that fails may have done part of its work, and only the kernel knows which. committer is
 * the stack of a failed mprotect(); without one, the call may have unmapped the range. */
static NMT_COLD void reconcile(struct range range, nmt_ticket committer)
{
    struct nmt_kernel_maps maps;
    if (range.start == range.end || !holds_regions(range) || !nmt_kernel_maps_open(&maps))
        return;
    struct nmt_kernel_mapping mapping;
    while (range.start < range.end && nmt_kernel_maps_next(&maps, &mapping)) {
        struct range gap = {range.start, NMT_MIN(mapping.start, range.end)};
        struct range mapped = {NMT_MAX(mapping.start, range.start),
                               NMT_MIN(mapping.end, range.end)};
        nmt_ticket stack = mapping.is_accessible ? committer : NMT_NO_TICKET;
        if (committer == NMT_NO_TICKET)
            record(gap, RELEASE(NMT_EXPECT_ANYTHING));
        else
            record(mapped, nmt_commit_rule(stack, NMT_EXPECT_ANYTHING));
        range.start = NMT_MAX(range.start, mapping.end);
    }
    nmt_kernel_maps_close(&maps);
}

/* The caller's stack and the thread's category. */
static nmt_region_state owner_here(size_t bytes, struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_os_has_tls() ? nmt_shard_enter() : NULL;
    if (shard == NULL)
        return NMT_NO_STACK;
    nmt_region_state owner = nmt_state_owned_by(NMT_REGION_PROGRAM, shard->scope,
                                                nmt_ticket_here(shard, NMT_ALL, bytes, caller));
    nmt_shard_leave(shard);
    return owner;
}

static struct nmt_region_rule mapping_rule(nmt_region_state owner, bool is_allocators,
                                           int protection, int flags)
{
    nmt_ticket stack = nmt_state_stack(owner);
    if (is_allocators)
        owner = nmt_state_owned_by(NMT_REGION_ALLOCATOR, NMT_ALL, stack);
    return nmt_overwrite_rule(
        owner | NMT_STATE_FROM_SHIM |
            nmt_state_committed_by(is_accessible(protection) ? stack : NMT_NO_TICKET),
        flags & MAP_FIXED ? NMT_EXPECT_ANYTHING : NMT_SURPRISED_BY_REGIONS);
}

NMT_HOOK void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    struct nmt_region_rule rule =
        mapping_rule(owner_here(bytes, NMT_CALLER()),
                     nmt_is_in_allocator(__builtin_return_address(0)), protection, flags);
    bool is_overlay = (flags & MAP_FIXED) != 0 && (flags & MAP_FIXED_NOREPLACE) == 0;
    struct range overlaid = mapped_pages(address, is_overlay ? bytes : 0, flags);
    nmt_node_ref before = 0;
    if (!book_ahead(overlaid, rule, &before))
        return MAP_FAILED;

    void *base = NMT_NEXT(mmap)(address, bytes, protection, flags, file, offset);
    struct range range = mapped_pages(base, bytes, flags);
    if (NMT_UNLIKELY(base == MAP_FAILED)) {
        cancel_booking(overlaid, before);
        reconcile(overlaid, NMT_NO_TICKET);
    } else if (submit(range, (struct nmt_change){.rule = rule, .is_forced = is_overlay}) ==
               NMT_EBUDGET) {
        NMT_NEXT(munmap)(base, range.end - range.start);
        errno = ENOMEM;
        base = MAP_FAILED;
    }
    drop(before);
    return base;
}

NMT_HOOK __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

NMT_HOOK int munmap(void *base, size_t bytes)
{
    struct range range = pages(base, bytes);
    nmt_node_ref cutting;
    cut(range, RELEASE(NMT_SURPRISED_BY_HOLES), &cutting);
    int result = NMT_NEXT(munmap)(base, bytes);
    if (NMT_UNLIKELY(result != 0))
        paste(cutting, range, range);
    drop(cutting);
    return result;
}

/* Where the pages will go is not known yet, so nothing can be booked, and this only asks. */
static NMT_COLD bool budgets_allow_growth(struct range from, uint64_t bytes)
{
    nmt_region last;
    if (nmt_space_find(NMT_PROCESS_SPACE, from.end - 1, &last) != NMT_OK ||
        last.use != NMT_REGION_PROGRAM || last.committed_by == NMT_NO_TICKET)
        return true;
    for (nmt_category category = last.category; nmt_budget_take(category, bytes);
         category = nmt_category_parent(category)) {
        nmt_budget_give(category, bytes);
        if (category == NMT_ALL)
            return true;
    }
    return false;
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
    struct range from = pages(base, old_bytes != 0 ? old_bytes : 1);
    uint64_t freed_bytes = is_copy ? 0 : from.end - from.start,
             wanted_bytes = pages(NULL, new_bytes).end;
    if (NMT_UNLIKELY(nmt_budgets_exist()) && wanted_bytes > freed_bytes &&
        !budgets_allow_growth(from, wanted_bytes - freed_bytes)) {
        errno = ENOMEM;
        return MAP_FAILED;
    }

    nmt_node_ref cutting;
    cut(from, is_copy ? NMT_KEEP_RULE : RELEASE(NMT_SURPRISED_BY_HOLES), &cutting);
    void *moved = NMT_NEXT(mremap)(base, old_bytes, new_bytes, flags, target);
    if (NMT_LIKELY(moved != MAP_FAILED)) {
        if (flags & MREMAP_FIXED)
            record(pages(moved, new_bytes), RELEASE(NMT_EXPECT_ANYTHING));
        paste(cutting, from, pages(moved, new_bytes));
    } else {
        paste(cutting, from, from);
        if (flags & MREMAP_FIXED) { /* it unmaps the target, and any surplus, before it moves */
            reconcile(pages(target, new_bytes), NMT_NO_TICKET);
            reconcile(from, NMT_NO_TICKET);
        }
    }
    drop(cutting);
    return moved;
}

/* key is NULL for mprotect(). */
NMT_INLINE int protect(void *base, size_t bytes, int protection, const int *key,
                       struct nmt_caller caller)
{
    struct range range = pages(base, bytes);
    nmt_ticket stack =
        is_accessible(protection) ? nmt_state_stack(owner_here(bytes, caller)) : NMT_NO_TICKET;
    struct nmt_region_rule rule = nmt_commit_rule(stack, NMT_EXPECT_ANYTHING);
    nmt_node_ref before = 0;
    if (stack != NMT_NO_TICKET && !book_ahead(range, rule, &before))
        return -1;

    int result = key == NULL ? NMT_NEXT(mprotect)(base, bytes, protection)
                             : NMT_NEXT(pkey_mprotect)(base, bytes, protection, *key);
    if (NMT_LIKELY(result == 0)) {
        record(range, rule);
    } else {
        paste(before, range, range);
        if (errno != EINVAL)
            reconcile(range, nmt_state_stack(owner_here(bytes, caller)));
    }
    drop(before);
    return result;
}

NMT_HOOK int mprotect(void *base, size_t bytes, int protection)
{
    return protect(base, bytes, protection, NULL, NMT_CALLER());
}

NMT_HOOK int pkey_mprotect(void *base, size_t bytes, int protection, int key)
{
    return protect(base, bytes, protection, &key, NMT_CALLER());
}
