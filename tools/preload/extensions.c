/* How each entry point of an allocator is counted, and the hooks for those in extensions.def,
 * through which a program can trade blocks with malloc and free. Such a hook is kept only if the
 * process's allocator defines its name. */
#include "extensions.h"

#include "binding.h"
#include "entry_sizes.h"
#include "heap_hooks.h"
#include "lookup.h"
#include "operators.h"
#include "resizes.h"

#include <malloc.h>
#include <string.h>

#define PARAMETERS NMT_PARAMETERS, nmt_function *next, const struct nmt_allocator *allocator
#define ARGUMENTS  NMT_ARGUMENTS, next, allocator

bool nmt_is_own_in_libc(const struct nmt_heap_entry *entry)
{
    return !entry->is_extension || strncmp(entry->name, "__libc_", strlen("__libc_")) == 0 ||
           strcmp(entry->name, "cfree") == 0;
}

static bool is_kept(const struct nmt_heap_entry *entry)
{
    return nmt_leads_to_allocator(entry->name) &&
           (nmt_is_in_allocator(nmt_next_symbol(entry->name)) || nmt_is_own_in_libc(entry));
}

void nmt_extension_hooks_bind(void)
{
    NMT_EACH_HEAP_ENTRY (entry) {
        if (entry->is_extension)
            entry->next = nmt_binding_add(entry->name, is_kept(entry));
    }
}

static nmt_function *next_of(const struct nmt_heap_entry *entry)
{
    return NMT_LIKELY(entry->next != NULL) ? entry->next : nmt_binding_next(entry->name);
}

static void *or_throw(void *block)
{
    if (block == NULL)
        nmt_hook_throw_bad_alloc();
    return block;
}

#define FORWARDS static NMT_FORWARDS NMT_NOINLINE

FORWARDS void *allocate_under_budgets(PARAMETERS, size_t bytes, struct nmt_caller caller)
{
    return NMT_HEAP_ALLOCATE(allocator, NMT_SCOPE_CATEGORY, bytes, caller, next(NMT_ARGUMENTS));
}

NMT_INLINE void *allocate(PARAMETERS, size_t bytes, struct nmt_caller caller)
{
    if (nmt_hard_budgets_exist())
        return allocate_under_budgets(ARGUMENTS, bytes, caller);
    return nmt_heap_add_call(allocator, NMT_SCOPE_CATEGORY, next(NMT_ARGUMENTS), bytes, caller);
}

FORWARDS void *allocate_or_throw(PARAMETERS, size_t bytes, struct nmt_caller caller)
{
    return or_throw(
        nmt_hook_may_allocate(bytes)
            ? nmt_heap_add_call(allocator, NMT_SCOPE_CATEGORY, next(NMT_ARGUMENTS), bytes, caller)
            : NULL);
}

FORWARDS void *align(size_t out, size_t alignment, size_t bytes, void *next,
                     const struct nmt_allocator *allocator, struct nmt_caller caller)
{
    return (void *)(intptr_t)nmt_hook_memalign(allocator, next, (void **)out, alignment, bytes,
                                               caller);
}

FORWARDS void *release(NMT_PARAMETERS, nmt_function *next)
{
    nmt_heap_remove((void *)a);
    return next(NMT_ARGUMENTS);
}

/* Only jemalloc resizes in place, and it may not be the process's allocator. */
static void *usable_bytes(void *block, nmt_function *beside)
{
    const struct nmt_dynamic module = nmt_dynamic_of(nmt_link_map_at((const void *)beside));
    size_t (*sallocx)(const void *, int) = nmt_dynamic_address(&module, "sallocx");
    return (void *)(sallocx != NULL ? sallocx(block, 0) : NMT_NEXT(malloc_usable_size)(block));
}

static void *refuse_resize(enum nmt_entry_kind kind, void *block, nmt_function *next,
                           const struct nmt_allocator *allocator)
{
    if (kind == NMT_RESIZES_OR_FREES)
        nmt_heap_remove(block);
    if (kind == NMT_RESIZES_IN_PLACE)
        return usable_bytes(block, next);
    nmt_heap_refuse(allocator, kind == NMT_RESIZES_OR_FREES ? block : NULL);
    return kind == NMT_RESIZES_BY_REFERENCE ? (void *)ENOMEM : NULL;
}

FORWARDS void *resize(PARAMETERS, enum nmt_entry_kind kind, size_t bytes, struct nmt_caller caller)
{
    void *block = nmt_block_of_call(kind, a, b);
    struct nmt_resize change;
    if (kind == NMT_MOVES_TO_HEAP && !nmt_is_counted(block))
        return next(NMT_ARGUMENTS);
    if (!nmt_heap_resize_begin(&change, NMT_SCOPE_CATEGORY, block, bytes))
        return refuse_resize(kind, block, next, allocator);
    return nmt_resize_end(&change, kind, a, bytes, next(NMT_ARGUMENTS), caller);
}

#define HANDLER(name, is_extension, ...)                                                           \
    static inline NMT_FORWARDS                                                                     \
        __attribute__((always_inline)) void *count_##name(PARAMETERS, struct nmt_caller caller)    \
    {                                                                                              \
        (void)d, (void)e, (void)f, (void)allocator, (void)caller;                                  \
        return __VA_ARGS__;                                                                        \
    }                                                                                              \
    static struct nmt_heap_entry name##_entry                                                      \
        __attribute__((section("nmt_heap_entries"), aligned(sizeof(void *)), used)) = {            \
            #name, count_##name, NULL, is_extension};

#define ALLOCATES(name, bytes)            ENTRY(name, allocate(ARGUMENTS, bytes, caller))
#define ALLOCATES_OR_THROWS(name, bytes)  ENTRY(name, allocate_or_throw(ARGUMENTS, bytes, caller))
#define ALIGNS(name)                      ENTRY(name, align(a, b, c, next, allocator, caller))
#define RESIZE(kind, bytes)               resize(ARGUMENTS, kind, bytes, caller)
#define RESIZES(name, bytes)              ENTRY(name, RESIZE(NMT_RESIZES, bytes))
#define RESIZES_OR_THROWS(name, bytes)    ENTRY(name, or_throw(RESIZE(NMT_RESIZES, bytes)))
#define RESIZES_OR_FREES(name, bytes)     ENTRY(name, RESIZE(NMT_RESIZES_OR_FREES, bytes))
#define RESIZES_IN_PLACE(name, bytes)     ENTRY(name, RESIZE(NMT_RESIZES_IN_PLACE, bytes))
#define RESIZES_BY_REFERENCE(name, bytes) ENTRY(name, RESIZE(NMT_RESIZES_BY_REFERENCE, bytes))
#define MOVES_TO_HEAP(name)               ENTRY(name, RESIZE(NMT_MOVES_TO_HEAP, 0))
#define FREES(name)                       ENTRY(name, release(NMT_ARGUMENTS, next))

#define ENTRY(name, ...)                                                                           \
    HANDLER(name, true, __VA_ARGS__)                                                               \
    NMT_HOOK nmt_function name##_hook __asm__(#name);                                              \
    void *name##_hook(NMT_PARAMETERS)                                                              \
    {                                                                                              \
        return count_##name(NMT_ARGUMENTS, next_of(&name##_entry), &nmt_next, NMT_CALLER());       \
    }

#include "extensions.def"

/* The standard names have faster hooks elsewhere. These are for their thunks. */
#undef ENTRY
#define ENTRY(name, ...) HANDLER(name, false, __VA_ARGS__)
#define NEW(name, is_aligned, throws)                                                              \
    ENTRY(name, (throws) ? allocate_or_throw(ARGUMENTS, a, caller) : allocate(ARGUMENTS, a, caller))

ALLOCATES(malloc, a)
ALLOCATES(calloc, product(a, b))
ALLOCATES(aligned_alloc, b)
ALLOCATES(memalign, b)
ALLOCATES(valloc, a)
ALLOCATES(pvalloc, a)
ALIGNS(posix_memalign)
RESIZES(realloc, b)
FREES(free)
NMT_NEW_FORMS(NEW)
NMT_DELETE_FORMS(FREES)
