#include "arch/common/tables.h"

#include "arch/common/unindexed.h"

struct nmt_rule nmt_module_rule(const struct nmt_os_module *module, uintptr_t pc)
{
    struct nmt_unwind_tables tables = {module->unwind_index, module->unwind_start,
                                       module->unwind_end, module->code_start,
                                       .code_end = module->code_end};
    if (tables.eh_frame_hdr == NULL && !nmt_find_unindexed_tables(module, &tables))
        return (struct nmt_rule){.kind = NMT_RULE_NONE};
    return nmt_cfi_rule(&tables, pc);
}
