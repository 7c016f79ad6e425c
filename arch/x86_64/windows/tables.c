/* Reduces a PE module's function table to one rule. The unwind codes of a function list the steps
 * of its prologue, last first. Every read stays inside the module's image. */
#include "arch/common/tables.h"
#include "arch/stack.h"
#include "arch/x86_64/call.h"
#include "os/windows/system.h"

enum { WORD_BYTES = 8, RBP = 5, MOST_CHAINED = 32, IS_INDIRECT = 1 };

enum operation {
    PUSH,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME_REGISTER,
    SAVE,
    SAVE_FAR,
    EPILOGUE,
    SPARE,
    SAVE_XMM,
    SAVE_XMM_FAR,
    MACHINE_FRAME,
};

union code {
    struct {
        uint8_t end; /* of its instruction, from the function's start */
        uint8_t operation : 4, operand : 4;
    };
    uint16_t number;
};

struct unwind_info {
    uint8_t version : 3, flags : 5;
    uint8_t prologue_bytes, code_count;
    uint8_t frame_register : 4, frame_offset : 4;
    union code codes[]; /* then, after an even number of them, the function that it continues */
};

/* Offsets count from rsp or, once the frame register's code has been seen, from rbp. */
struct frame {
    struct nmt_rule rule;
    int64_t sp;       /* as it was before the instructions whose codes have been seen */
    int64_t base;     /* of the saved registers */
    int64_t saved_fp; /* with has_saved_fp */
    bool has_saved_fp;
};

/* NULL unless the bytes lie in the image. */
static const void *part_of(const struct nmt_os_module *module, uintptr_t offset, size_t bytes)
{
    const bool is_inside = offset != 0 && offset + bytes <= module->end - module->start;
    return is_inside && offset % sizeof(DWORD) == 0 ? (const void *)(module->start + offset) : NULL;
}

static const RUNTIME_FUNCTION *function_at(const struct nmt_os_module *module, uintptr_t offset)
{
    const RUNTIME_FUNCTION *functions = (const RUNTIME_FUNCTION *)module->unwind_start;
    size_t low = 0, high = (size_t)(module->unwind_end - module->unwind_start) / sizeof *functions;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (offset < functions[middle].BeginAddress)
            high = middle;
        else if (offset >= functions[middle].EndAddress)
            low = middle + 1;
        else
            return &functions[middle];
    }
    return NULL;
}

static const struct unwind_info *info_of(const struct nmt_os_module *module,
                                         const RUNTIME_FUNCTION *function)
{
    const struct unwind_info *info = part_of(module, function->UnwindData, sizeof *info);
    if (info == NULL || (info->version != 1 && info->version != 2))
        return NULL;
    const size_t chain_bytes = info->flags & UNW_FLAG_CHAININFO ? sizeof *function : 0;
    return part_of(module, function->UnwindData,
                   sizeof *info + NMT_ROUND_UP(info->code_count, 2) * sizeof *info->codes +
                       chain_bytes);
}

/* How many codes an operation takes; 0 for one that is unknown. */
static unsigned length_of(union code code)
{
    static const uint8_t lengths[16] = {
        [PUSH] = 1,     [ALLOCATE_LARGE] = 2, [ALLOCATE_SMALL] = 1, [SET_FRAME_REGISTER] = 1,
        [SAVE] = 2,     [SAVE_FAR] = 3,       [EPILOGUE] = 1,       [SPARE] = 3,
        [SAVE_XMM] = 2, [SAVE_XMM_FAR] = 3,   [MACHINE_FRAME] = 1};
    return lengths[code.operation] + (code.operation == ALLOCATE_LARGE && code.operand != 0);
}

/* The size or offset in the codes that follow an operation. */
static int64_t bytes_after(const union code *code)
{
    return length_of(*code) == 2 ? code[1].number * (int64_t)WORD_BYTES
                                 : code[1].number + ((int64_t)code[2].number << 16);
}

static void save(struct frame *frame, unsigned saved_register, int64_t offset)
{
    if (saved_register == RBP) {
        frame->saved_fp = offset;
        frame->has_saved_fp = true;
    }
}

/* A save that comes before the frame register's code counts from where that was set. */
static void undo(struct frame *frame, const struct unwind_info *info, const union code *code)
{
    switch (code->operation) {
    case PUSH:
        save(frame, code->operand, frame->sp);
        frame->sp += WORD_BYTES;
        break;
    case ALLOCATE_LARGE:
        frame->sp += bytes_after(code);
        break;
    case ALLOCATE_SMALL:
        frame->sp += (code->operand + 1L) * WORD_BYTES;
        break;
    case SET_FRAME_REGISTER:
        frame->rule.kind = info->frame_register == RBP ? NMT_RULE_FP : NMT_RULE_NONE;
        frame->sp = frame->base;
        break;
    case SAVE:
    case SAVE_FAR:
        save(frame, code->operand, frame->base + bytes_after(code));
        break;
    case MACHINE_FRAME: /* see signal_frame.h; an error code may lie below it */
        frame->rule.kind = frame->rule.kind == NMT_RULE_SP ? NMT_RULE_SIGNAL : NMT_RULE_NONE;
        frame->sp += code->operand != 0 ? WORD_BYTES : 0;
        break;
    default:
        break;
    }
}

/* reach is how far the function has got. False if its codes make no sense. */
static bool undo_prologue(struct frame *frame, const struct unwind_info *info, uintptr_t reach)
{
    if (info->frame_register != 0)
        frame->base = -16L * info->frame_offset;
    for (unsigned i = 0; i < info->code_count; i += length_of(info->codes[i])) {
        const union code *code = &info->codes[i];
        if (length_of(*code) == 0 || i + length_of(*code) > info->code_count)
            return false;
        if (code->end <= reach || reach >= info->prologue_bytes)
            undo(frame, info, code);
        else if (code->operation == SET_FRAME_REGISTER)
            frame->base = 0;
    }
    return true;
}

static struct nmt_rule rule_of(const struct frame *frame)
{
    struct nmt_rule rule = frame->rule;
    const int64_t cfa = frame->sp + WORD_BYTES, fp_offset = frame->saved_fp - cfa;
    if (cfa > INT32_MAX || fp_offset != (int32_t)fp_offset)
        return (struct nmt_rule){.kind = NMT_RULE_NONE};
    rule.cfa_offset = (int32_t)cfa;
    rule.ra_offset = -WORD_BYTES;
    rule.fp_offset = frame->has_saved_fp ? (int32_t)fp_offset ?: NMT_SAVED_AT_CFA : 0;
    return rule;
}

struct nmt_rule nmt_module_rule(const struct nmt_os_module *module, uintptr_t pc)
{
    struct frame frame = {.rule.kind = NMT_RULE_SP};
    const RUNTIME_FUNCTION *function = function_at(module, pc - module->start);
    /* Only a function that calls nothing may go without an entry, and it has no frame. */
    if (function == NULL && module->unwind_start != NULL && nmt_os_is_readable(pc - WORD_BYTES) &&
        !nmt_call_precedes((const uint8_t *)pc + 1))
        return rule_of(&frame);
    uintptr_t reach = function != NULL ? pc - module->start - function->BeginAddress : 0;
    for (int links = 0; function != NULL && links < MOST_CHAINED; links++, reach = UINTPTR_MAX) {
        if (function->UnwindData & IS_INDIRECT) {
            function = part_of(module, function->UnwindData - IS_INDIRECT, sizeof *function);
            continue;
        }
        const struct unwind_info *info = info_of(module, function);
        if (info == NULL || !undo_prologue(&frame, info, reach))
            break;
        if (!(info->flags & UNW_FLAG_CHAININFO))
            return rule_of(&frame);
        function = (const RUNTIME_FUNCTION *)&info->codes[NMT_ROUND_UP(info->code_count, 2)];
    }
    return (struct nmt_rule){.kind = NMT_RULE_NONE};
}

/* Nothing registers DWARF's tables here, and Windows keeps a runtime's own under a lock. */

void nmt_unwind_table_visit(const void *table, void (*take)(const struct nmt_unwind_entry *entry))
{
    (void)table, (void)take;
}

struct nmt_rule nmt_cfi_rule_of_entry(const struct nmt_unwind_entry *entry, uintptr_t pc)
{
    (void)entry, (void)pc;
    return (struct nmt_rule){.kind = NMT_RULE_NONE};
}
