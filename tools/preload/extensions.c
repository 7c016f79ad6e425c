/* Hooks for the entry points in extensions.def, through which a program can trade blocks with
 * malloc and free. Each is kept only if the process's allocator defines it.
 *
 * All take and return words in registers, so one signature passes any of them on. */
#include "binding.h"
#include "heap_hooks.h"
#include "lookup.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

#define PARAMETERS size_t a, size_t b, size_t c, size_t d, size_t e, size_t f
#define ARGUMENTS  a, b, c, d, e, f

typedef void *function(PARAMETERS);

struct extension {
    const char *name;
    void *next;
};

/* The linker gathers every hook's struct extension between these. */
extern NMT_HIDDEN struct extension __start_nmt_extensions[], __stop_nmt_extensions[];

/* glibc builds strdup, reallocarray and free_sized on the hooks for malloc, realloc and free. */
static bool is_kept(const char *name)
{
    return nmt_leads_to_allocator(name) &&
           (nmt_is_in_allocator(nmt_next_symbol(name)) ||
            strncmp(name, "__libc_", strlen("__libc_")) == 0 || strcmp(name, "cfree") == 0);
}

void nmt_extension_hooks_bind(void)
{
    for (struct extension *each = __start_nmt_extensions; each < __stop_nmt_extensions; each++)
        each->next = nmt_binding_add(each->name, is_kept(each->name));
}

static void *next_of(const struct extension *extension)
{
    return NMT_LIKELY(extension->next != NULL) ? extension->next
                                               : nmt_binding_next(extension->name);
}

static size_t product(size_t count, size_t bytes_each)
{
    size_t bytes = 0;
    return __builtin_mul_overflow(count, bytes_each, &bytes) ? SIZE_MAX : bytes;
}

static size_t text_bytes(uintptr_t text, size_t most_length)
{
    return text != 0 ? strnlen((const char *)text, most_length) + 1 : 0;
}

static void *or_throw(void *block)
{
    if (block == NULL)
        nmt_hook_throw_bad_alloc();
    return block;
}

static NMT_NOINLINE void *allocate(PARAMETERS, function *next, size_t bytes,
                                   struct nmt_caller caller)
{
    return NMT_HOOK_ALLOCATE(bytes, caller, next(ARGUMENTS));
}

static NMT_NOINLINE void *allocate_or_throw(PARAMETERS, function *next, size_t bytes,
                                            struct nmt_caller caller)
{
    return or_throw(nmt_hook_may_allocate(bytes) ? nmt_heap_add_call(&nmt_next, NMT_SCOPE_CATEGORY,
                                                                     next(ARGUMENTS), bytes, caller)
                                                 : NULL);
}

static NMT_NOINLINE void *release(PARAMETERS, function *next)
{
    nmt_heap_remove((void *)a);
    return next(ARGUMENTS);
}

enum resizing {
    PLAIN,        /* as realloc */
    OR_FREE,      /* a failure frees the block */
    IN_PLACE,     /* returns the size that the block then has */
    BY_REFERENCE, /* a points at the block's address; returns 0 or an error number */
};

static void *refuse_resize(enum resizing kind, void *block)
{
    if (kind == OR_FREE)
        nmt_heap_remove(block);
    if (kind == IN_PLACE)
        return (void *)NMT_NEXT(malloc_usable_size)(block);
    nmt_heap_refuse(&nmt_next, kind == OR_FREE ? block : NULL);
    return kind == BY_REFERENCE ? (void *)ENOMEM : NULL;
}

static NMT_NOINLINE void *resize(PARAMETERS, function *next, enum resizing kind, size_t bytes,
                                 struct nmt_caller caller)
{
    void *block = kind == BY_REFERENCE && a != 0 ? *(void **)a : (void *)a;
    struct nmt_resize change;
    if (!nmt_heap_resize_begin(&change, NMT_SCOPE_CATEGORY, block, bytes))
        return refuse_resize(kind, block);
    void *result = next(ARGUMENTS);
    void *resized = result;
    if (kind == IN_PLACE)
        resized = (size_t)result >= bytes ? block : NULL;
    else if (kind == BY_REFERENCE)
        resized = a != 0 && (int)(intptr_t)result == 0 ? *(void **)a : NULL;
    nmt_heap_resize_end(&change, resized, kind == OR_FREE && resized == NULL ? 0 : bytes, caller);
    return result;
}

/* The block is b. One that was counted is counted out, unless the call fails. */
static NMT_NOINLINE void *move_to_heap(PARAMETERS, function *next, struct nmt_caller caller)
{
    struct nmt_resize change;
    if (nmt_blocks_find(&nmt_heap_blocks, b).ticket == NMT_NO_TICKET ||
        !nmt_heap_resize_begin(&change, NMT_SCOPE_CATEGORY, (void *)b, 0))
        return next(ARGUMENTS);
    void *moved = next(ARGUMENTS);
    nmt_heap_resize_end(&change, NULL, moved == NULL, caller);
    return moved;
}

/* The answer may use next, the allocator's function. */
#define HOOK(name, ...)                                                                            \
    static struct extension name##_extension                                                       \
        __attribute__((section("nmt_extensions"), used)) = {#name, NULL};                          \
    NMT_HOOK function name##_hook __asm__(#name);                                                  \
    void *name##_hook(PARAMETERS)                                                                  \
    {                                                                                              \
        function *next = next_of(&name##_extension);                                               \
        return __VA_ARGS__;                                                                        \
    }

#define ALLOCATES(name, bytes) HOOK(name, allocate(ARGUMENTS, next, bytes, NMT_CALLER()))
#define ALLOCATES_OR_THROWS(name, bytes)                                                           \
    HOOK(name, allocate_or_throw(ARGUMENTS, next, bytes, NMT_CALLER()))
#define RESIZES(name, bytes) HOOK(name, resize(ARGUMENTS, next, PLAIN, bytes, NMT_CALLER()))
#define RESIZES_OR_THROWS(name, bytes)                                                             \
    HOOK(name, or_throw(resize(ARGUMENTS, next, PLAIN, bytes, NMT_CALLER())))
#define FREES(name)         HOOK(name, release(ARGUMENTS, next))
#define MOVES_TO_HEAP(name) HOOK(name, move_to_heap(ARGUMENTS, next, NMT_CALLER()))
#define RESIZES_OR_FREES(name, bytes)                                                              \
    HOOK(name, resize(ARGUMENTS, next, OR_FREE, bytes, NMT_CALLER()))
#define RESIZES_IN_PLACE(name, bytes)                                                              \
    HOOK(name, resize(ARGUMENTS, next, IN_PLACE, bytes, NMT_CALLER()))
#define RESIZES_BY_REFERENCE(name, bytes)                                                          \
    HOOK(name, resize(ARGUMENTS, next, BY_REFERENCE, bytes, NMT_CALLER()))
#define ALIGNS(name)                                                                               \
    HOOK(name, (void)d, (void)e, (void)f,                                                          \
         (void *)(intptr_t)nmt_hook_memalign((void *)next, (void **)a, b, c, NMT_CALLER()))

#include "extensions.def"
