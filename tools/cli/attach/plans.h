/* Plans for the embedded allocators that a running process has loaded. */
#ifndef NMT_CLI_ATTACH_PLANS_H
#define NMT_CLI_ATTACH_PLANS_H

#include "attach/image.h"
#include "patch/planner.h"

struct process_plans {
    struct nmt_plans *plans;
    bool is_new[NMT_MAX_PLANS]; /* it can be followed, and is not yet */
    bool has_new;
    /* In the process: the functions of the executable's allocator, if it has one and they are
     * known.
     */
    code_ranges functions;
};

/* Fills found->plans, which are zeros, and the rest of found. */
void plans_of_process(const struct image *image, struct process_plans *found);

/* Sets what reports say of those that are new. */
void plans_remark_on_new(struct process_plans *found, const char *remark);

/* Gives up those that are new, since a thread stood in the way. */
void plans_refuse_new(struct process_plans *found, const char *thread_obstacle);

#endif
