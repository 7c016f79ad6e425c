/* An allocator's entry points call each other, and here no import lies between them that could be
 * bound past the hook. So a hook marks its thread while the allocator runs, and a marked thread's
 * calls from the allocator's own code are passed on uncounted.
 *
 * The arguments of every entry point are at most six words. The trampoline comes as a seventh, in a
 * floating-point register, which leaves those six and the stack as the caller made them.
 *
 * A block can only go back to the allocator that made it, so a hard budget refuses before the call
 * or not at all. */
#include "hooks.h"

#include "../heap_hooks.h"
#include "../lookup.h"
#include "../mark.h"
#include "../resizes.h"

#include <errno.h>

#define PARAMETERS size_t a, size_t b, size_t c, size_t d, size_t e, size_t f
#define ARGUMENTS  a, b, c, d, e, f

typedef void *function(PARAMETERS);

NMT_DEFINE_MARK(entry_mark)

#define IS_MARKED()         NMT_IS_MARKED(entry_mark)
#define MARKED(outer, call) NMT_MARKED(entry_mark, outer, call)

#define ORIGINAL(trampoline) ((function *)(uintptr_t)(trampoline)->moved)
#define CALL(trampoline)     MARKED(outer_mark, ORIGINAL(trampoline)(ARGUMENTS))

bool nmt_is_inside_entry(void)
{
    return IS_MARKED();
}

NMT_INLINE const struct nmt_trampoline *trampoline_of(double bits)
{
    return (union {
               double bits;
               const struct nmt_trampoline *trampoline;
           }){bits}
        .trampoline;
}

static bool is_own_call(const struct nmt_trampoline *trampoline, uintptr_t caller)
{
    const struct nmt_own_calls *own = trampoline->own_calls;
    for (size_t i = 0; i < own->count; i++)
        if (caller - trampoline->bias == own->returns[i])
            return true;
    return nmt_is_in_shim(caller); /* after a tail call, the outer hook */
}

/* For a marked thread. What libc, a new_handler or a callback allocates for the allocator counts,
 * as it does for a shared one, and so does the free of any block that has been counted. */
static bool is_nested(const struct nmt_trampoline *trampoline, uintptr_t caller, void *block)
{
    return is_own_call(trampoline, caller) && (block == NULL || !nmt_is_counted(block));
}

NMT_INLINE void *resize(PARAMETERS, const struct nmt_trampoline *trampoline,
                        enum nmt_entry_kind kind, uintptr_t outer_mark, struct nmt_caller caller)
{
    void *block = nmt_block_of_call(kind, a, b);
    size_t bytes = nmt_entry_point_bytes(trampoline->entry, a, b, c);
    struct nmt_resize change;
    if (nmt_heap_resize_begin(&change, NMT_SCOPE_CATEGORY, block, bytes))
        return nmt_resize_end(&change, kind, a, bytes, CALL(trampoline), caller);
    if (kind == NMT_RESIZES)
        return NULL;
    if (kind == NMT_RESIZES_OR_FREES)
        nmt_heap_remove(block);
    b = PTRDIFF_MAX; /* so that the allocator fails in this entry point's own way */
    return CALL(trampoline);
}

/* Handles every case but a free. */
static NMT_NOINLINE void *count_any(PARAMETERS, double bits, struct nmt_caller caller)
{
    const struct nmt_trampoline *trampoline = trampoline_of(bits);
    const enum nmt_entry_kind kind = trampoline->entry->kind;
    const uintptr_t outer_mark = IS_MARKED() ? entry_mark : 0;
    if (outer_mark != 0 &&
        is_nested(trampoline, nmt_caller_address(caller), nmt_block_of_call(kind, a, b)))
        return ORIGINAL(trampoline)(ARGUMENTS);
    if (kind == NMT_ALIGNS) {
        void *error = (void *)ENOMEM;
        NMT_HEAP_ALLOCATE(NMT_UNREFUSABLE, NMT_SCOPE_CATEGORY, c, caller,
                          (int)(intptr_t)(error = CALL(trampoline)) == 0 ? *(void **)a : NULL);
        return error;
    }
    if (kind == NMT_MOVES_TO_HEAP && !nmt_is_counted((void *)b))
        return CALL(trampoline);
    if (kind != NMT_ALLOCATES && kind != NMT_ALLOCATES_OR_THROWS)
        return resize(ARGUMENTS, trampoline, kind, outer_mark, caller);

    const size_t bytes = nmt_entry_point_bytes(trampoline->entry, a, b, c);
    if (kind == NMT_ALLOCATES)
        return NMT_HEAP_ALLOCATE(NMT_UNREFUSABLE, NMT_SCOPE_CATEGORY, bytes, caller,
                                 CALL(trampoline));
    if (!nmt_hook_may_allocate(bytes))
        nmt_hook_throw_bad_alloc();
    return nmt_heap_add_call(NMT_UNREFUSABLE, NMT_SCOPE_CATEGORY, CALL(trampoline), bytes, caller);
}

static void *hook_any(PARAMETERS, double bits)
{
    return count_any(ARGUMENTS, bits, NMT_CALLER());
}

/* The busiest kinds have hooks of their own, which leave all that is rare to count_any(). */

static void *hook_allocate(PARAMETERS, double bits)
{
    if (NMT_UNLIKELY(IS_MARKED() || nmt_hard_budgets_exist()))
        return count_any(ARGUMENTS, bits, NMT_CALLER());
    void *block = MARKED(0, ORIGINAL(trampoline_of(bits))(ARGUMENTS));
    return nmt_heap_add(NMT_UNREFUSABLE, NMT_SCOPE_CATEGORY, block, a, NULL);
}

static void *hook_calloc(PARAMETERS, double bits)
{
    if (NMT_UNLIKELY(IS_MARKED() || nmt_hard_budgets_exist()))
        return count_any(ARGUMENTS, bits, NMT_CALLER());
    const size_t bytes = a * b; /* if that overflows, there is no block */
    void *block = MARKED(0, ORIGINAL(trampoline_of(bits))(ARGUMENTS));
    return nmt_heap_add(NMT_UNREFUSABLE, NMT_SCOPE_CATEGORY, block, bytes, NULL);
}

static void *hook_realloc(void *block, size_t bytes, double bits)
{
    if (NMT_UNLIKELY(IS_MARKED()))
        return count_any((size_t)block, bytes, 0, 0, 0, 0, bits, NMT_CALLER());
    return MARKED(0, nmt_heap_realloc(&trampoline_of(bits)->plain, NMT_SCOPE_CATEGORY, block, bytes,
                                      NMT_CALLER()));
}

/* A free takes at most a size and an alignment, and needs of its caller only the address. */
static NMT_NOINLINE void free_marked(size_t a, size_t b, size_t c, double bits, uintptr_t caller)
{
    if (!is_nested(trampoline_of(bits), caller, (void *)a))
        nmt_heap_remove((void *)a);
    ORIGINAL(trampoline_of(bits))(a, b, c, 0, 0, 0);
}

static void keep(void *block)
{
    (void)block;
}

/* With this, nmt_heap_free() only counts. It is quicker than nmt_heap_remove(). */
static const struct nmt_allocator keeps_blocks = {.free = keep};

static void hook_free_alone(void *block, double bits)
{
    if (NMT_UNLIKELY(IS_MARKED()))
        free_marked((size_t)block, 0, 0, bits, (uintptr_t)__builtin_return_address(0));
    else
        nmt_heap_free(&trampoline_of(bits)->plain, block);
}

static void hook_free(size_t a, size_t b, size_t c, double bits)
{
    if (NMT_UNLIKELY(IS_MARKED()))
        return free_marked(a, b, c, bits, (uintptr_t)__builtin_return_address(0));
    nmt_heap_free(&keeps_blocks, (void *)a);
    MARKED(0, ORIGINAL(trampoline_of(bits))(a, b, c, 0, 0, 0));
}

void *nmt_hook_of_entry(const struct nmt_planned_entry *planned)
{
    const struct nmt_entry_point *entry = &nmt_entry_points[planned->name];
    bool allocates = entry->kind == NMT_ALLOCATES || entry->kind == NMT_ALLOCATES_OR_THROWS;
    if (allocates && strcmp(entry->bytes, "a") == 0)
        return hook_allocate;
    if (allocates && strcmp(entry->bytes, "a * b") == 0)
        return hook_calloc;
    if (strcmp(entry->name, "realloc") == 0)
        return hook_realloc;
    if (entry->kind != NMT_FREES)
        return hook_any;
    return planned->frees_alone ? (void *)hook_free_alone : (void *)hook_free;
}

static struct nmt_allocator unmarked;

#define DEFINE_MARKED(result, name, parameters, call)                                              \
    static result marked_##name parameters                                                         \
    {                                                                                              \
        return (result)MARKED(0, call);                                                            \
    }

DEFINE_MARKED(void *, malloc, (size_t bytes), unmarked.malloc(bytes))
DEFINE_MARKED(void *, calloc, (size_t many, size_t bytes), unmarked.calloc(many, bytes))
DEFINE_MARKED(void *, realloc, (void *block, size_t bytes), unmarked.realloc(block, bytes))
DEFINE_MARKED(int, memalign, (void **block, size_t alignment, size_t bytes),
              unmarked.posix_memalign(block, alignment, bytes))

static void marked_free(void *block)
{
    (void)MARKED(0, (unmarked.free(block), 0));
}

/* nmt_malloc() counts for itself, so it must pass these hooks by. And the block table may no longer
 * rely on the room that glibc leaves between blocks, which it does only for glibc's own malloc. */
void nmt_hooks_expect_embedded(void)
{
    if (unmarked.malloc != NULL || atomic_load(&nmt_allocator_is_programs))
        return;
    unmarked = nmt_allocator;
    nmt_allocator = (struct nmt_allocator){marked_malloc, marked_free, marked_calloc,
                                           marked_realloc, .posix_memalign = marked_memalign};
    nmt_store(&nmt_heap_blocks.least_spaced_bytes, NMT_TINY_BYTES + 1);
}
