/* Runs an FDE's call frame instructions (DWARF 5, section 6.4.2) up to one address, following only
 * the columns that a walker needs. Expressions are not evaluated: the few that compilers, linkers
 * and glibc write are recognised by their shape. */
#include "arch/common/cfi_machine.h"

#include <dwarf.h>

enum {
    OTHER_REGISTER = 0xff,
    OPERAND_MASK = 0x3f, /* of the three instructions that hold an operand in their opcode */
    /* Both say that the return address is signed from here on, or no longer. */
    NEGATE_RA_STATE_WITH_PC = 0x2c,
    NEGATE_RA_STATE = 0x2d,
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
    return number < OTHER_REGISTER ? (uint8_t)number : OTHER_REGISTER;
}

NMT_INLINE struct cursor read_expression(struct cursor *program)
{
    return cursor_take(program, cursor_uleb(program));
}

NMT_INLINE place *column(struct row *row, uint8_t number)
{
    return number == FP ? &row->fp : number == RA ? &row->ra : number == SP ? &row->sp : NULL;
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
    if (number == BASE)
        machine->base_offset = narrow(program, offset);
    set_place(&machine->row, number, offset ? narrow(program, offset) : ELSEWHERE);
}

NMT_INLINE void restore(struct machine *machine, uint8_t number)
{
    const place *initial = column(&machine->initial, number);
    if (initial)
        set_place(&machine->row, number, *initial);
}

/* On x86-64 a lazy PLT entry pushes one word part of the way through its 16 bytes:
 * sp + offset + (((pc & 15) >= threshold) << 3). Returns the last term, or -1. */
static int plt_push_bytes(struct cursor rest, uintptr_t pc)
{
    if (!(cursor_accept(&rest, DW_OP_breg0 + RA) && cursor_accept(&rest, 0) &&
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
    row->cfa_form = number < RA && !rest.failed && !cursor_left(&rest) ? form : CFA_UNKNOWN;
}

/* After gcc has realigned a frame, it says that the caller's fp is at the new fp. */
NMT_COLD static place place_of_expression(struct cursor rest)
{
    bool at_fp = cursor_accept(&rest, DW_OP_breg0 + FP) && cursor_accept(&rest, 0);
    return at_fp && !cursor_left(&rest) ? AT_FP : ELSEWHERE;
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
        /* The caller's sp is the CFA anyway, and some code says so. */
        set_place(row, number, cursor_uleb(program) == 0 && number == SP ? UNCHANGED : ELSEWHERE);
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
    case NEGATE_RA_STATE: /* the walker strips every word that it reads */
    case NEGATE_RA_STATE_WITH_PC:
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

bool nmt_cfi_run_to(struct machine *machine, const struct nmt_fde *fde, uintptr_t pc)
{
    machine->row = machine->initial = (struct row){0};
    machine->remembered_count = 0;
    machine->base_offset = 0;
    machine->location = fde->first_pc;
    machine->pc = pc;
    if (!run(machine, fde, &fde->common_program))
        return false;
    machine->initial = machine->row;
    return run(machine, fde, &fde->program);
}

struct nmt_rule nmt_cfi_rule(const struct nmt_unwind_tables *tables, uintptr_t pc)
{
    struct nmt_fde fde;
    return nmt_eh_frame_find(tables, pc, &fde) ? nmt_rule_of_fde(tables, &fde, pc)
                                               : (struct nmt_rule){.kind = NMT_RULE_NONE};
}

struct nmt_rule nmt_cfi_rule_of_entry(const struct nmt_unwind_entry *entry, uintptr_t pc)
{
    static const struct nmt_unwind_tables no_others;
    struct nmt_fde fde;
    return nmt_eh_frame_parse(entry, &fde) ? nmt_rule_of_fde(&no_others, &fde, pc)
                                           : (struct nmt_rule){.kind = NMT_RULE_NONE};
}
