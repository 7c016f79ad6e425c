/* nmt_malloc() and its family, and tickets. */
#include "api/guard.h"
#include "budget/callbacks.h"
#include "heap/heap.h"

#include <nmt/heap.h>

#include <errno.h>
#include <string.h>

/* Whether the allocator can be called at once, for just these bytes. */
NMT_INLINE bool is_plain(nmt_category category, size_t bytes)
{
    return NMT_LIKELY(nmt_load_plain(&nmt_checks) == 0) ||
           nmt_budgets_have_vouched(category, bytes);
}

static void *fail(int error)
{
    nmt_budgets_forget_refusal();
    errno = error;
    return NULL;
}

/* alignment is 0 for that of malloc(). */
static void *call_allocator(size_t bytes, size_t alignment, bool is_zeroed)
{
    if (alignment == 0)
        return is_zeroed ? nmt_allocator.calloc(1, bytes) : nmt_allocator.malloc(bytes);
    void *block = NULL;
    const int error = nmt_allocator.posix_memalign(&block, NMT_MAX(alignment, sizeof block), bytes);
    return error == 0 ? block : fail(error);
}

static NMT_NOINLINE void *allocate_any(nmt_category category, size_t bytes, size_t alignment,
                                       bool is_zeroed, struct nmt_caller caller)
{
    const bool guards = nmt_may_guard() && nmt_guard_is_on();
    void *block = NMT_HEAP_ALLOCATE(
        &nmt_allocator, category, bytes, caller,
        call_allocator(guards ? nmt_guarded_bytes(bytes) : bytes, alignment, is_zeroed));
    if (block != NULL && guards)
        nmt_guard_add(block, bytes, caller);
    return block;
}

NMT_INLINE void *allocate(nmt_category category, size_t bytes, bool is_zeroed,
                          struct nmt_caller caller)
{
    return nmt_may_guard() ? allocate_any(category, bytes, 0, is_zeroed, caller)
                           : nmt_heap_allocate(&nmt_allocator, category, bytes, is_zeroed, caller);
}

void *nmt_malloc(nmt_category category, size_t bytes)
{
    if (!is_plain(category, bytes))
        return allocate(category, bytes, false, NMT_CALLER());
    void *block = nmt_allocator.malloc(bytes);
    return nmt_heap_add(&nmt_allocator, category, block, bytes, NULL);
}

void *nmt_calloc(nmt_category category, size_t count, size_t bytes_each)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, bytes_each, &bytes))
        return fail(ENOMEM);
    if (!is_plain(category, bytes))
        return allocate(category, bytes, true, NMT_CALLER());
    void *block = nmt_allocator.calloc(count, bytes_each);
    return nmt_heap_add(&nmt_allocator, category, block, bytes, NULL);
}

void *nmt_aligned_alloc(nmt_category category, size_t alignment, size_t bytes)
{
    if (alignment == 0 || (alignment & (alignment - 1)) != 0)
        return fail(EINVAL);
    return allocate_any(category, bytes, alignment, false, NMT_CALLER());
}

void *nmt_realloc(nmt_category category, void *block, size_t bytes)
{
    if (nmt_may_guard() && nmt_guard_is_on())
        return nmt_guard_realloc(category, block, bytes, NMT_CALLER());
    return nmt_heap_realloc(&nmt_allocator, category, block, bytes, NMT_CALLER());
}

char *nmt_strdup(nmt_category category, const char *text)
{
    if (text == NULL)
        return fail(EINVAL);
    size_t bytes = strlen(text) + 1;
    char *copy = allocate(category, bytes, false, NMT_CALLER());
    return copy != NULL ? memcpy(copy, text, bytes) : NULL;
}

void nmt_free(void *block)
{
    if (nmt_may_guard())
        nmt_guard_free(block);
    else
        nmt_heap_free(&nmt_allocator, block);
}

nmt_status nmt_block_retag(nmt_category category, void *block)
{
    if (!nmt_start())
        return NMT_ENOMEM;
    if (category < NMT_SAME_OWNER || category == NMT_NO_CATEGORY) {
        if (nmt_category_find(category) == NULL)
            return nmt_bad_call();
    }
    return nmt_heap_retag(category, block, NMT_CALLER());
}

nmt_ticket nmt_charge(nmt_category category, size_t bytes)
{
    return nmt_charge_here(category, bytes, NULL);
}

nmt_ticket nmt_recharge(nmt_category category, nmt_ticket ticket, size_t old_bytes, size_t bytes)
{
    return nmt_request_perform(
        &(struct nmt_request){category, bytes, .replaced = {old_bytes, ticket}}, NMT_CALLER());
}

void nmt_discharge(nmt_ticket ticket, size_t bytes)
{
    if (NMT_UNLIKELY(ticket >= NMT_FIRST_SITE && !nmt_ticket_has_record(ticket)) &&
        !(nmt_ticket_is_stub(ticket) && nmt_ticket_behind(ticket) != NMT_NO_TICKET))
        nmt_discharge_slow((struct nmt_block){bytes, ticket});
    else
        nmt_discharge_here((struct nmt_block){bytes, ticket});
}
