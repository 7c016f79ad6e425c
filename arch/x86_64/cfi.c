/* Runs an FDE's call frame instructions (DWARF 5, section 6.4.2) up to one address, following only
 * the columns that a walker needs. Expressions are not evaluated: the few that compilers, linkers
 * and glibc write are recognised by their shape. */
#include "arch/x86_64/cfi.h"

#include "arch/common/eh_frame.h"
#include "arch/x86_64/call.h"

#include <dwarf.h>

enum { RBX = 3, RBP = 6, RSP = 7, RIP = 16, OTHER_REGISTER = 0xff };

enum {
    MAX_REMEMBERED_ROWS = 4, /* compilers nest one deep */
    OPERAND_MASK = 0x3f,     /* of the three instructions that hold an operand in their opcode */
    UCONTEXT_RSP_OFFSET = 160,
};

/* Where the caller's value of a register is: at this offset from the CFA, or one of these. */
typedef int32_t place;
enum { UNCHANGED = 0, UNDEFINED = INT32_MIN, AT_RBP, ELSEWHERE };

enum cfa_form {
    CFA_UNKNOWN,
    CFA_BY_REGISTER, /* register + register_offset */
    CFA_SUM,         /* an expression: register + offset */
    CFA_LOADED,      /* an expression: *(register + offset) + addend */
};

struct row {
    uint8_t cfa_form, cfa_register;
    int32_t cfa_offset, cfa_addend;
    int32_t register_offset; /* outlives an expression: OpenSSL's epilogues rely on that */
    place rbp, rsp, rip;
};

struct machine {
    struct row row, initial, remembered[MAX_REMEMBERED_ROWS];
    unsigned remembered_count;
    int32_t rbx_offset; /* where rbx was last saved, even if it has been restored since; or 0 */
    uintptr_t location, pc;
};

/* An offset beyond 2 GiB describes no real frame. */
NMT_INLINE int32_t narrow(struct cursor *program, uint64_t value)
{
    bool fits = (int64_t)value > ELSEWHERE && (int64_t)value <= INT32_MAX;
    return (int32_t)(fits ? value : cursor_fail(program));
}

NMT_INLINE uint8_t read_register(struct cursor *program)
{
    uint64_t number = cursor_uleb(program);
    return number <= RIP ? (uint8_t)number : OTHER_REGISTER;
}

NMT_INLINE struct cursor read_expression(struct cursor *program)
{
    return cursor_take(program, cursor_uleb(program));
}

NMT_INLINE place *column(struct row *row, uint8_t number)
{
    return number == RBP ? &row->rbp : number == RIP ? &row->rip : number == RSP ? &row->rsp : NULL;
}

NMT_INLINE void set_place(struct row *row, uint8_t number, place where)
{
    place *followed = column(row, number);
    if (followed)
        *followed = where;
}

NMT_INLINE void save_at(struct machine *machine, uint8_t number, struct cursor *program,
                        uint64_t offset)
{
    if (number == RBX)
        machine->rbx_offset = narrow(program, offset);
    set_place(&machine->row, number, offset ? narrow(program, offset) : ELSEWHERE);
}

NMT_INLINE void restore(struct machine *machine, uint8_t number)
{
    const place *initial = column(&machine->initial, number);
    if (initial)
        set_place(&machine->row, number, *initial);
}

/* A lazy PLT entry pushes one word part of the way through its 16 bytes:
 * rsp + offset + (((rip & 15) >= threshold) << 3). Returns the last term, or -1. */
static int plt_push_bytes(struct cursor rest, uintptr_t pc)
{
    if (!(cursor_accept(&rest, DW_OP_breg16) && cursor_accept(&rest, 0) &&
          cursor_accept(&rest, DW_OP_lit15) && cursor_accept(&rest, DW_OP_and)))
        return -1;
    unsigned threshold = cursor_byte(&rest) - (unsigned)DW_OP_lit0;
    if (!(threshold < 16 && cursor_accept(&rest, DW_OP_ge) && cursor_accept(&rest, DW_OP_lit3) &&
          cursor_accept(&rest, DW_OP_shl) && cursor_accept(&rest, DW_OP_plus)) ||
        cursor_left(&rest))
        return -1;
    return (pc & 15) >= threshold ? 8 : 0;
}

NMT_COLD static void define_cfa_by_expression(struct row *row, struct cursor rest, uintptr_t pc)
{
    unsigned number = cursor_byte(&rest) - (unsigned)DW_OP_breg0;
    uint64_t offset = cursor_sleb(&rest), addend = 0;
    enum cfa_form form = CFA_SUM;
    int pushed_bytes = plt_push_bytes(rest, pc);
    if (pushed_bytes >= 0) {
        offset += (unsigned)pushed_bytes;
        rest.at = rest.end;
    } else if (cursor_accept(&rest, DW_OP_deref)) {
        form = CFA_LOADED;
        addend = cursor_accept(&rest, DW_OP_plus_uconst) ? cursor_uleb(&rest) : 0;
    }
    row->cfa_register = (uint8_t)number;
    row->cfa_offset = narrow(&rest, offset);
    row->cfa_addend = narrow(&rest, addend);
    row->cfa_form = number < RIP && !rest.failed && !cursor_left(&rest) ? form : CFA_UNKNOWN;
}

/* After gcc has realigned a frame, it says that the caller's rbp is at the new rbp. */
NMT_COLD static place place_of_expression(struct cursor rest)
{
    bool at_rbp = cursor_accept(&rest, DW_OP_breg6) && cursor_accept(&rest, 0);
    return at_rbp && !cursor_left(&rest) ? AT_RBP : ELSEWHERE;
}

/* False if the opcode is of another kind. */
NMT_INLINE bool define_cfa(struct machine *machine, const struct nmt_fde *fde, uint8_t opcode,
                           struct cursor *program)
{
    struct row *row = &machine->row;
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
        opcode == DW_CFA_def_cfa_register) {
        row->cfa_form = CFA_BY_REGISTER;
        row->cfa_register = read_register(program);
    }
    switch (opcode) {
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_offset:
        row->register_offset = narrow(program, cursor_uleb(program));
        return true;
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        row->register_offset = narrow(program, cursor_sleb(program) * fde->data_factor);
        return true;
    case DW_CFA_def_cfa_expression:
        define_cfa_by_expression(row, read_expression(program), machine->pc);
        return true;
    default:
        return opcode == DW_CFA_def_cfa_register;
    }
}

/* Every remaining instruction names a register and says where it is. */
NMT_INLINE void define_place(struct machine *machine, const struct nmt_fde *fde, uint8_t opcode,
                             struct cursor *program)
{
    struct row *row = &machine->row;
    uint8_t number = read_register(program);
    switch (opcode) {
    case DW_CFA_offset_extended:
        save_at(machine, number, program, cursor_uleb(program) * fde->data_factor);
        break;
    case DW_CFA_offset_extended_sf:
        save_at(machine, number, program, cursor_sleb(program) * fde->data_factor);
        break;
    case DW_CFA_GNU_negative_offset_extended:
        save_at(machine, number, program, -cursor_uleb(program) * fde->data_factor);
        break;
    case DW_CFA_restore_extended:
        restore(machine, number);
        break;
    case DW_CFA_undefined:
        set_place(row, number, UNDEFINED);
        break;
    case DW_CFA_same_value:
        set_place(row, number, UNCHANGED);
        break;
    case DW_CFA_register:
        set_place(row, number, read_register(program) == number ? UNCHANGED : ELSEWHERE);
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        /* The caller's rsp is the CFA anyway, and some code says so. */
        set_place(row, number, cursor_uleb(program) == 0 && number == RSP ? UNCHANGED : ELSEWHERE);
        break;
    case DW_CFA_expression:
        set_place(row, number, place_of_expression(read_expression(program)));
        break;
    case DW_CFA_val_expression:
        read_expression(program);
        set_place(row, number, ELSEWHERE);
        break;
    default:
        cursor_fail(program);
    }
}

NMT_INLINE void execute_extended(struct machine *machine, const struct nmt_fde *fde, uint8_t opcode,
                                 struct cursor *program)
{
    switch (opcode) {
    case DW_CFA_nop:
        break;
    case DW_CFA_advance_loc1:
        machine->location += cursor_fixed(program, 1) * fde->code_factor;
        break;
    case DW_CFA_advance_loc2:
        machine->location += cursor_fixed(program, 2) * fde->code_factor;
        break;
    case DW_CFA_advance_loc4:
        machine->location += cursor_fixed(program, 4) * fde->code_factor;
        break;
    case DW_CFA_set_loc: {
        struct cursor operand = *program; /* a copy, so that program can stay in registers */
        machine->location = nmt_eh_frame_pointer(&operand, fde->pointer_encoding);
        *program = operand;
        break;
    }
    case DW_CFA_remember_state:
        if (machine->remembered_count < MAX_REMEMBERED_ROWS)
            machine->remembered[machine->remembered_count++] = machine->row;
        else
            cursor_fail(program);
        break;
    case DW_CFA_restore_state:
        if (machine->remembered_count > 0)
            machine->row = machine->remembered[--machine->remembered_count];
        else
            cursor_fail(program);
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(program);
        break;
    default:
        if (!define_cfa(machine, fde, opcode, program))
            define_place(machine, fde, opcode, program);
    }
}

static bool run(struct machine *machine, const struct nmt_fde *fde, const struct cursor *source)
{
    struct cursor program = *source;
    while (cursor_left(&program) && machine->location <= machine->pc) {
        uint8_t opcode = cursor_byte(&program), operand = opcode & OPERAND_MASK;
        if (opcode >= DW_CFA_restore)
            restore(machine, operand);
        else if (opcode >= DW_CFA_offset)
            save_at(machine, operand, &program, cursor_uleb(&program) * fde->data_factor);
        else if (opcode >= DW_CFA_advance_loc)
            machine->location += operand * fde->code_factor;
        else
            execute_extended(machine, fde, opcode, &program);
    }
    return !program.failed;
}

static bool is_offset(place where)
{
    return where > ELSEWHERE;
}

static enum nmt_rule_kind kind_of(const struct row *row, bool is_signal_frame)
{
    bool loaded = row->cfa_form == CFA_LOADED;
    if (row->rip == UNDEFINED)
        return NMT_RULE_OUTERMOST;
    if (is_signal_frame && loaded && row->cfa_register == RSP &&
        row->cfa_offset == UCONTEXT_RSP_OFFSET && row->cfa_addend == 0)
        return NMT_RULE_SIGNAL;
    if (row->cfa_form == CFA_UNKNOWN || row->rip != -8 || row->rsp != UNCHANGED)
        return NMT_RULE_NONE;
    if (loaded && row->cfa_register == RBP)
        return row->rbp == AT_RBP && row->cfa_addend == 0 ? NMT_RULE_REALIGNED : NMT_RULE_NONE;
    if (row->rbp == AT_RBP || row->rbp == ELSEWHERE)
        return NMT_RULE_NONE;
    if (row->cfa_register == RSP)
        return loaded ? NMT_RULE_RSP_SAVED : NMT_RULE_RSP;
    return row->cfa_register == RBP ? NMT_RULE_RBP : NMT_RULE_NONE;
}

/* Leaves the row for pc in the machine, whose remembered rows need no clearing. */
static bool run_to(struct machine *machine, const struct nmt_fde *fde, uintptr_t pc)
{
    machine->row = machine->initial = (struct row){0};
    machine->remembered_count = 0;
    machine->rbx_offset = 0;
    machine->location = fde->first_pc;
    machine->pc = pc;
    if (!run(machine, fde, &fde->common_program))
        return false;
    machine->initial = machine->row;
    return run(machine, fde, &fde->program);
}

/* The destination of the direct call that ends at the address, or 0. */
static uintptr_t callee_before(const struct nmt_unwind_tables *tables, uintptr_t return_address)
{
    uintptr_t call = return_address - NMT_DIRECT_CALL_BYTES;
    if (call < tables->code_start || call > return_address || return_address > tables->code_end)
        return 0;
    struct cursor code = {(const uint8_t *)call, (const uint8_t *)return_address, false};
    if (!cursor_accept(&code, NMT_DIRECT_CALL_OPCODE))
        return 0;
    return return_address + (uintptr_t)(int32_t)cursor_fixed(&code, 4);
}

/* The loader's lazy-binding trampoline keeps its CFA in rbx, which the walker does not follow. But
 * the one function that it calls has saved rbx, in the frame just below. */
static NMT_COLD struct nmt_rule rule_through_callee(const struct nmt_unwind_tables *tables,
                                                    struct machine *machine, struct nmt_fde *fde)
{
    struct nmt_rule rule = {.kind = NMT_RULE_RSP_SAVED, .cfa_addend = machine->row.register_offset};
    uintptr_t callee = callee_before(tables, machine->pc + 1);
    if (callee == 0 || !nmt_eh_frame_find(tables, callee, fde) || fde->first_pc != callee ||
        !run_to(machine, fde, callee + fde->code_bytes - 1) || machine->rbx_offset == 0)
        return (struct nmt_rule){.kind = NMT_RULE_NONE};
    rule.cfa_offset = machine->rbx_offset;
    return rule;
}

static struct nmt_rule rule_in(const struct nmt_unwind_tables *tables, struct nmt_fde *fde,
                               uintptr_t pc)
{
    struct machine machine;
    if (!run_to(&machine, fde, pc))
        return (struct nmt_rule){.kind = NMT_RULE_NONE};

    const struct row *row = &machine.row;
    if (row->cfa_form == CFA_BY_REGISTER && row->cfa_register == RBX && row->rip == -8 &&
        row->rbp == UNCHANGED)
        return rule_through_callee(tables, &machine, fde);
    struct nmt_rule rule = {.kind = kind_of(row, fde->is_signal_frame)};
    if (rule.kind < NMT_RULE_SIGNAL) {
        rule.cfa_offset = row->cfa_form == CFA_BY_REGISTER ? row->register_offset : row->cfa_offset;
        rule.cfa_addend = row->cfa_form == CFA_LOADED ? row->cfa_addend : 0;
        rule.rbp_offset = is_offset(row->rbp) ? row->rbp : 0;
    }
    return rule;
}

struct nmt_rule nmt_cfi_rule(const struct nmt_unwind_tables *tables, uintptr_t pc)
{
    struct nmt_fde fde;
    return nmt_eh_frame_find(tables, pc, &fde) ? rule_in(tables, &fde, pc)
                                               : (struct nmt_rule){.kind = NMT_RULE_NONE};
}

struct nmt_rule nmt_cfi_rule_of_entry(const struct nmt_unwind_entry *entry, uintptr_t pc)
{
    static const struct nmt_unwind_tables no_others;
    struct nmt_fde fde;
    return nmt_eh_frame_parse(entry, &fde) ? rule_in(&no_others, &fde, pc)
                                           : (struct nmt_rule){.kind = NMT_RULE_NONE};
}
