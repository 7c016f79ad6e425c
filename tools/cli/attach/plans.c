#include "attach/plans.h"

#include "report/files.h"

#include <stdio.h>

struct visit {
    const struct image *image;
    struct process_plans *found;
};

/* An `nmt attach` that was killed may have left the job half done. */
static bool is_patched(const struct image *image, const struct nmt_plan *plan, uint64_t bias)
{
    for (const struct nmt_planned_entry *entry = plan->entries;
         entry < plan->entries + plan->entry_count; entry++) {
        uint8_t now[NMT_JUMP_BYTES];
        if (!image_read(image, bias + entry->address, now, sizeof now) ||
            memcmp(now, entry->moved.displaced, sizeof now) == 0)
            return false;
    }
    return true;
}

static int plan_module(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                       void *context)
{
    (void)data, (void)base;
    const struct image *image = ((struct visit *)context)->image;
    struct process_plans *found = ((struct visit *)context)->found;
    const bool is_executable = module == image->executable;
    if (image_role(module) != MODULE_PROGRAM && !is_executable)
        return DWARF_CB_OK;
    const char *path = is_executable ? NMT_PATH("/proc/%d/exe", image->tid)
                                     : NMT_PATH("/proc/%d/root%s", image->tid, name);
    const struct nmt_plan *plan = planner_add(
        found->plans, &(struct planner_module){path, name, is_executable, image->tid,
                                               is_executable ? &found->functions : NULL});
    GElf_Addr bias = 0;
    if (plan == NULL || plan->entry_count == 0 || dwfl_module_getelf(module, &bias) == NULL)
        return DWARF_CB_OK;
    found->has_new |= found->is_new[plan - found->plans->at] = !is_patched(image, plan, bias);
    if (is_executable && !plan->has_malloc)
        found->functions.count = 0;
    for (size_t i = 0; is_executable && i < found->functions.count; i++) {
        found->functions.at[i].start += bias;
        found->functions.at[i].end += bias;
    }
    return DWARF_CB_OK;
}

void plans_of_process(const struct image *image, struct process_plans *found)
{
    dwfl_getmodules(image->dwfl, plan_module, &(struct visit){image, found}, 0);
}

void plans_remark_on_new(struct process_plans *found, const char *remark)
{
    for (size_t i = 0; i < found->plans->count; i++)
        if (found->is_new[i])
            snprintf(found->plans->at[i].remark, sizeof found->plans->at[i].remark, "%s", remark);
}

void plans_refuse_new(struct process_plans *found, const char *thread_obstacle)
{
    char reason[256];
    snprintf(reason, sizeof reason,
             "to patch it nmt must stop all threads at once, and one %s. Run `nmt attach` again.",
             thread_obstacle);
    for (size_t i = 0; i < found->plans->count; i++)
        if (found->is_new[i])
            planner_refuse(&found->plans->at[i], reason);
}
