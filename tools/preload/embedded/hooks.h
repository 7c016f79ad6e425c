/* The hooks for the entry points of embedded allocators. */
#ifndef NMT_PRELOAD_EMBEDDED_HOOKS_H
#define NMT_PRELOAD_EMBEDDED_HOOKS_H

#include "heap/heap.h"
#include "plan.h"

/* Where a patched entry point jumps to. It is never changed or unmapped, since a thread may be
 * stopped in it for any time. */
struct nmt_trampoline {
    _Alignas(
        64) uint8_t moved[NMT_MAX_MOVED_BYTES]; /* to call it is to call the unpatched function */
    uint8_t code[16]; /* the patch jumps here; it passes self to the hook */
    const struct nmt_trampoline *self;
    void *hook;
    const struct nmt_entry_point *entry;
    const struct nmt_own_calls *own_calls;
    uintptr_t bias;             /* of the module */
    struct nmt_allocator plain; /* only its free and realloc, which are both moved */
};

void *nmt_hook_of_entry(const struct nmt_planned_entry *planned);

/* Whether the calling thread is in a patched entry point. */
bool nmt_is_inside_entry(void);

/* Readies the tracker for the blocks of an embedded allocator, before the first comes. */
void nmt_hooks_expect_embedded(void);

#endif
