/* Unwinds code that has no tables, such as musl's, by reading on to the function's return.
 *
 * Every path from an instruction to its function's return takes the same frame off the stack. So
 * one such path is found, depth first, and what it does to rsp and rbp is added up.
 *
 * A path through a call that never returns runs on into the next function. The ABI shows that up:
 * rsp is a multiple of 16 at each call, and 8 more than one at the return. */
#include "arch/x86_64/cpu.h"
#include "arch/x86_64/instruction.h"
#include "base/compiler.h"

#include <string.h>

enum {
    WORD_BYTES = 8,
    STACK_ALIGNMENT = 16,
    PAGE_BYTES = 4096,
    MOST_INSTRUCTIONS = 2000,
    MOST_BRANCHES = 12,
    MOST_FRAME_BYTES = 1 << 24,
    NOWHERE = INT16_MIN,
};

enum opcode {
    ADD_TO_RM = 0x01,
    SUBTRACT_FROM_RM = 0x29,
    PUSH_REGISTER = 0x50,
    POP_REGISTER = 0x58,
    EXTEND_SIGN = 0x63,
    PUSH_32 = 0x68,
    PUSH_8 = 0x6a,
    BRANCH_8 = 0x70,
    ARITHMETIC_32 = 0x81,
    ARITHMETIC_8 = 0x83,
    EXCHANGE = 0x87,
    MOVE_TO_RM = 0x89,
    MOVE_TO_REG = 0x8b,
    LOAD_ADDRESS = 0x8d,
    POP_RM = 0x8f,
    PUSH_FLAGS = 0x9c,
    POP_FLAGS = 0x9d,
    RETURN = 0xc3,
    LEAVE = 0xc9,
    CALL = 0xe8,
    JUMP_32 = 0xe9,
    JUMP_8 = 0xeb,
    HALT = 0xf4,
    GROUP_5 = 0xff,
    BRANCH_32 = 0x180,
};

/* Opcode extensions: of the arithmetic, and of group 5. */
enum { ADD = 0, SUBTRACT = 5, COMPARE = 7 };
enum { CALL_RM = 2, JUMP_RM = 4, PUSH_RM = 6 };

/* Offsets count from the value that the base had at the first instruction. */
struct path {
    uint32_t pc; /* from the start of the code */
    int32_t sp;
    int32_t saved_fp;        /* where rbp was last popped from, or NOWHERE */
    int16_t sp_at_call;      /* at the first one, or NOWHERE */
    uint8_t base;            /* NMT_RSP, NMT_RBP, or NMT_NO_REGISTER while rsp is unknown */
    bool has_changed_fp : 1; /* so it can no longer be the base */
    bool has_just_popped : 1;
};

struct search {
    struct nmt_range code, readable;
    unsigned pushed, waiting; /* branches: ever, and now. The oldest are dropped. */
    struct path branches[MOST_BRANCHES];
    uint8_t targets[128]; /* a bit for each that was reached, by its address's low bits */
};

static bool can_read(struct search *search, uintptr_t start, size_t bytes)
{
    const uintptr_t last = start + bytes - 1;
    if (nmt_range_holds(search->readable, start) && nmt_range_holds(search->readable, last))
        return true;
    const struct nmt_range pages = {start & -(uintptr_t)PAGE_BYTES, (last | (PAGE_BYTES - 1)) + 1};
    if (!nmt_range_holds(search->code, start) || !nmt_os_is_readable(pages.start) ||
        (pages.end - pages.start > PAGE_BYTES && !nmt_os_is_readable(pages.start + PAGE_BYTES)))
        return false;
    search->readable = pages;
    return true;
}

/* Moves pc past it. */
static bool fetch(struct search *search, uint32_t *pc, struct nmt_instruction *instruction)
{
    const uintptr_t address = search->code.start + *pc;
    if (!nmt_range_holds(search->code, address) ||
        !can_read(search, address, NMT_INSTRUCTION_MAX_BYTES) ||
        !nmt_instruction_decode((const uint8_t *)address, instruction))
        return false;
    *pc += instruction->bytes;
    return true;
}

static bool is_new_target(struct search *search, uint32_t pc)
{
    uint8_t *bits = &search->targets[pc / 8 % sizeof search->targets];
    const bool is_new = (*bits >> pc % 8 & 1) == 0;
    *bits |= (uint8_t)(1 << pc % 8);
    return is_new;
}

static bool is_group_5(const struct nmt_instruction *instruction, unsigned extension)
{
    return instruction->opcode == GROUP_5 && instruction->reg == extension;
}

static void add_to_sp(struct path *path, int64_t bytes)
{
    const int64_t sp = path->sp + bytes;
    const bool is_sane = sp > -MOST_FRAME_BYTES && sp < MOST_FRAME_BYTES;
    path->sp = is_sane ? (int32_t)sp : 0;
    path->base = is_sane ? path->base : NMT_NO_REGISTER;
    path->has_just_popped = bytes > 0;
}

/* target = source + offset */
static void assign(struct path *path, unsigned target, unsigned source, int64_t offset)
{
    path->has_changed_fp = path->has_changed_fp || target == NMT_RBP;
    if (target != NMT_RSP)
        return;
    if (source != NMT_RSP) {
        path->base = source == NMT_RBP && !path->has_changed_fp ? NMT_RBP : NMT_NO_REGISTER;
        path->sp = 0;
        path->sp_at_call = NOWHERE;
    }
    add_to_sp(path, offset);
}

static void pop(struct path *path, unsigned target)
{
    path->saved_fp = target == NMT_RBP ? path->sp : path->saved_fp;
    add_to_sp(path, WORD_BYTES);
    assign(path, target, NMT_NO_REGISTER, 0);
}

static void call(struct path *path)
{
    if (path->sp_at_call == NOWHERE)
        path->sp_at_call = (int16_t)path->sp;
    else if ((path->sp - path->sp_at_call) % STACK_ALIGNMENT != 0)
        path->base = NMT_NO_REGISTER;
}

/* The other instructions by which code writes to rsp or rbp. */
static void move(struct path *path, const struct nmt_instruction *instruction)
{
    const unsigned opcode = instruction->opcode, reg = instruction->reg, rm = instruction->rm;
    if ((opcode == ARITHMETIC_8 || opcode == ARITHMETIC_32) && reg != COMPARE) {
        assign(path, rm, reg == ADD || reg == SUBTRACT ? rm : NMT_NO_REGISTER,
               (reg == ADD ? 1 : -1) * (int64_t)instruction->immediate);
    } else if (opcode == LOAD_ADDRESS) {
        assign(path, reg, instruction->base, instruction->displacement);
    } else if (opcode == MOVE_TO_RM || opcode == MOVE_TO_REG) {
        assign(path, opcode == MOVE_TO_RM ? rm : reg, opcode == MOVE_TO_RM ? reg : rm, 0);
    } else if (opcode == ADD_TO_RM || opcode == SUBTRACT_FROM_RM || opcode == EXCHANGE) {
        assign(path, rm, NMT_NO_REGISTER, 0);
        assign(path, opcode == EXCHANGE ? reg : NMT_NO_REGISTER, NMT_NO_REGISTER, 0);
    }
}

static void apply(struct path *path, const struct nmt_instruction *instruction)
{
    const unsigned opcode = instruction->opcode, reg = instruction->reg, rm = instruction->rm;
    path->has_just_popped = false;
    if (opcode == CALL || is_group_5(instruction, CALL_RM)) {
        call(path);
    } else if ((opcode & ~7u) == PUSH_REGISTER || opcode == PUSH_8 || opcode == PUSH_32 ||
               opcode == PUSH_FLAGS || is_group_5(instruction, PUSH_RM)) {
        add_to_sp(path, -WORD_BYTES);
    } else if ((opcode & ~7u) == POP_REGISTER || opcode == POP_RM || opcode == POP_FLAGS) {
        pop(path, (opcode & ~7u) == POP_REGISTER ? reg : rm);
    } else if (opcode == LEAVE) {
        assign(path, NMT_RSP, NMT_RBP, 0);
        pop(path, NMT_RBP);
    } else {
        move(path, instruction);
    }
}

/* Whether rsp can be pointing at the return address. */
static bool can_return(const struct path *path)
{
    if (path->base == NMT_RBP)
        return path->saved_fp == 0 && path->sp == WORD_BYTES;
    return path->base == NMT_RSP && path->sp >= 0 &&
           (path->sp_at_call == NOWHERE ||
            (path->sp > path->sp_at_call &&
             (path->sp - path->sp_at_call) % STACK_ALIGNMENT == WORD_BYTES));
}

static void put_off(struct search *search, struct path branch, int32_t distance)
{
    branch.pc += (uint32_t)distance;
    if (!is_new_target(search, branch.pc))
        return;
    search->branches[search->pushed++ % MOST_BRANCHES] = branch;
    search->waiting += search->waiting < MOST_BRANCHES;
}

enum outcome { GOES_ON, RETURNS, ENDS };

static enum outcome advance(struct search *search, struct path *path)
{
    struct nmt_instruction instruction;
    if (!fetch(search, &path->pc, &instruction))
        return ENDS;
    const unsigned opcode = instruction.opcode;
    const bool jumps = opcode == JUMP_8 || opcode == JUMP_32;
    if (opcode == RETURN || jumps || is_group_5(&instruction, JUMP_RM)) {
        /* A jump right after the frame has gone is a tail call. */
        if ((opcode == RETURN || path->has_just_popped) && can_return(path))
            return RETURNS;
        if (jumps)
            put_off(search, *path, instruction.immediate);
        return ENDS;
    }
    apply(path, &instruction);
    if ((opcode & ~15u) == BRANCH_8 || (opcode & ~15u) == BRANCH_32)
        put_off(search, *path, instruction.immediate);
    return GOES_ON;
}

static bool find_return(struct search *search, struct path *path)
{
    for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
        const enum outcome outcome = advance(search, path);
        if (outcome == RETURNS || (outcome == ENDS && search->waiting == 0))
            return outcome == RETURNS;
        if (outcome == ENDS) {
            search->waiting--;
            *path = search->branches[--search->pushed % MOST_BRANCHES];
        }
    }
    return false;
}

static bool passes_result_on(const struct nmt_instruction *copy)
{
    return (copy->opcode == MOVE_TO_RM && copy->reg == NMT_RAX && copy->rm == NMT_RDI) ||
           (copy->opcode == EXTEND_SIGN && copy->reg == NMT_RDI && copy->rm == NMT_RAX);
}

/* musl begins a program with exit(main(...)), and a thread in the same way. Constructors are called
 * just before. */
static bool is_start_routine(struct search *search, uint32_t pc, bool follows_indirect_call)
{
    enum { MOST_BEFORE = 8 };
    struct nmt_instruction instruction;
    for (int i = 0; i < MOST_BEFORE && !follows_indirect_call; i++) {
        if (!fetch(search, &pc, &instruction) || instruction.opcode == CALL)
            return false;
        follows_indirect_call = is_group_5(&instruction, CALL_RM);
    }
    return follows_indirect_call && fetch(search, &pc, &instruction) &&
           passes_result_on(&instruction) && fetch(search, &pc, &instruction) &&
           instruction.opcode == CALL;
}

/* Boost.Context and its copies have a fiber return to code that calls _exit(), and then halts. */
static bool is_fiber_exit(struct search *search, uint32_t pc)
{
    enum { MOST_UP_TO_CALL = 3 };
    struct nmt_instruction instruction;
    for (int i = 0; i < MOST_UP_TO_CALL && fetch(search, &pc, &instruction); i++)
        if (instruction.opcode == CALL)
            return can_read(search, search->code.start + pc, 1) &&
                   *(const uint8_t *)(search->code.start + pc) == HALT;
    return false;
}

static bool is_signal_return(struct search *search, uintptr_t pc)
{
    static const uint8_t code[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, /* mov $SYS_rt_sigreturn, %rax */
                                   0x0f, 0x05};                   /* syscall */
    return can_read(search, pc, sizeof code) && memcmp((const void *)pc, code, sizeof code) == 0;
}

struct nmt_rule nmt_rule_without_tables(uintptr_t address, struct nmt_range code)
{
    struct search search = {.code = code};
    if (!can_read(&search, address - NMT_CALL_MAX_BYTES, NMT_CALL_MAX_BYTES))
        return (struct nmt_rule){.kind = NMT_RULE_NONE};
    if (is_signal_return(&search, address))
        return (struct nmt_rule){.kind = NMT_RULE_SIGNAL};

    const unsigned calls = nmt_call_lengths((const uint8_t *)address);
    const uint32_t pc = (uint32_t)(address - code.start);
    if (calls == 0 && is_fiber_exit(&search, pc))
        return (struct nmt_rule){.kind = NMT_RULE_OUTERMOST};

    struct path path = {.pc = calls != 0 ? pc : pc - 1,
                        .sp_at_call = calls != 0 ? 0 : NOWHERE,
                        .saved_fp = NOWHERE,
                        .base = NMT_RSP};
    if (!find_return(&search, &path)) {
        const bool is_first =
            calls != 0 && is_start_routine(&search, pc, calls != 1 << NMT_DIRECT_CALL_BYTES);
        return (struct nmt_rule){.kind = is_first ? NMT_RULE_OUTERMOST : NMT_RULE_NONE};
    }
    const int32_t cfa = path.sp + WORD_BYTES;
    return (struct nmt_rule){path.base == NMT_RSP ? NMT_RULE_SP : NMT_RULE_FP, cfa,
                             .fp_offset = path.saved_fp >= 0 ? path.saved_fp - cfa : 0,
                             .ra_offset = -WORD_BYTES};
}
