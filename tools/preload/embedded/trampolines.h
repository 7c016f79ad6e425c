/* Makes the trampolines of a plan, in memory that a jump from the module can reach. */
#ifndef NMT_PRELOAD_EMBEDDED_TRAMPOLINES_H
#define NMT_PRELOAD_EMBEDDED_TRAMPOLINES_H

#include "hooks.h"

/* A loaded module that has a plan. */
struct nmt_planned_module {
    const struct nmt_plan *plan;
    uintptr_t bias;
    struct nmt_code_range range; /* of its code, in the process */
};

/* One trampoline for each of the plan's entries, or NULL if there is no room for them. */
const struct nmt_trampoline *nmt_trampolines_make(const struct nmt_planned_module *module);

#endif
