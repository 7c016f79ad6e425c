/* Makes the plans that embedded/plan.h describes. */
#ifndef NMT_CLI_PATCH_PLANNER_H
#define NMT_CLI_PATCH_PLANNER_H

#include "report/collections.h"
#include "tools/preload/embedded/plan.h"

#include <sys/types.h>

typedef NMT_ARRAY(struct nmt_code_range) code_ranges;

struct planner_module {
    const char *path; /* by which we can open it */
    const char *name; /* its path as the process knows it */
    bool is_executable;
    pid_t pid; /* that has it loaded, or 0 */
    /* Unless this is NULL, it gets all of the allocator's functions, if their names are known. */
    code_ranges *functions;
};

/* Adds a plan to plans, which starts as zeros, and returns it. NULL if there is no embedded
 * allocator in the module. */
struct nmt_plan *planner_add(struct nmt_plans *plans, const struct planner_module *module);

/* Leaves the allocator alone. The reason ends with what to do. */
void planner_refuse(struct nmt_plan *plan, const char *reason);

#endif
