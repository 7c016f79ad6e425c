#include "arch/generic/walker.h"

#include <unwind.h>

struct walk {
    uintptr_t *addresses;
    uintptr_t caller;
    uint32_t count, depth;
    enum nmt_stack_end end;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    int was_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    if (address == 0 || (walk->count == 0 && address != walk->caller))
        return _URC_NO_REASON; /* past the last frame, or one of nmt's own */
    if (walk->count == walk->depth) {
        walk->end = NMT_STACK_CUT;
        return _URC_END_OF_STACK;
    }
    walk->addresses[walk->count++] = address + (was_interrupted != 0);
    return _URC_NO_REASON;
}

/* The unwinder allocates under its own lock once a program has registered tables with it. */
static bool is_in_unwinder(uintptr_t address)
{
    struct nmt_os_module unwinder;
    return nmt_os_find_module((uintptr_t)_Unwind_Backtrace, &unwinder) &&
           unwinder.name[0] != '\0' && address - unwinder.start < unwinder.end - unwinder.start;
}

struct nmt_stack nmt_walk(struct nmt_walker *walker, struct nmt_caller caller,
                          const struct nmt_home *home, uint32_t depth)
{
    (void)home;
    struct walk walk = {walker->addresses, caller.address, 0, depth, NMT_STACK_WHOLE};
    if (!is_in_unwinder(caller.address))
        _Unwind_Backtrace(visit, &walk);
    if (walk.count == 0) {
        walk.addresses[walk.count++] = caller.address;
        walk.end = NMT_STACK_NO_RULE;
    }

    struct nmt_trail *trail = &walker->trail;
    for (trail->count = 0; trail->count < walk.count; trail->count++) {
        uintptr_t address = walk.addresses[walk.count - 1 - trail->count];
        struct nmt_os_module module;
        bool is_in_module = nmt_os_find_module(address - 1, &module);
        if (trail->count == 0 && !is_in_module && walk.end == NMT_STACK_WHOLE)
            walk.end = NMT_STACK_NO_RULE;
        nmt_frame_follow(&trail->frames[trail->count], address,
                         nmt_upcalls.frame_code(address, is_in_module ? &module : NULL));
    }
    trail->end = walk.end;
    return nmt_trail_stack(trail, depth);
}

/* This walker remembers nothing. */
void nmt_walker_reset(struct nmt_walker *walker)
{
    walker->trail.is_stale = true;
}

void nmt_walkers_forget_transient_code(void)
{
}

/* libgcc's unwinder reads tables for itself. */
void nmt_unwind_table_visit(const void *table, void (*take)(const struct nmt_unwind_entry *entry))
{
    (void)table, (void)take;
}
