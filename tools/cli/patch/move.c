/* Each instruction is copied, and what it names by distance is put right:
 *
 *   an operand relative to rip     gets a new distance
 *   a jump, conditional or not     takes its 32-bit form
 *   a call                         pushes the return address that it had, and jumps
 *
 * So no return address ever points at moved code, which has no unwind tables, and exceptions find
 * the function's own handlers. */
#include "patch/move.h"

#include "tools/report/symbols/x86_64/decode.h"

enum { MODRM_REG = 7 << 3, MODRM_JMP = 4 << 3 };

struct instruction {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const uint8_t *bytes;
    int64_t end; /* like every place here, counted from the start of the function */
};

static uint8_t *emit(struct nmt_moved *moved, const uint8_t *bytes, size_t count)
{
    uint8_t *start = memcpy(moved->code + moved->code_bytes, bytes, count);
    moved->code_bytes += count;
    return start;
}

#define EMIT(moved, ...)                                                                           \
    emit(moved, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* Aims a distance in the last instruction that was emitted. */
static bool aim(struct nmt_moved *moved, uint8_t *field, int64_t target)
{
    moved->distances[moved->distance_count++] = (uint8_t)(field - moved->code);
    memset(field, 0, sizeof(int32_t));
    return nmt_distance_add(field, target - moved->code_bytes);
}

static bool emit_jump(struct nmt_moved *moved, int64_t target)
{
    return aim(moved, EMIT(moved, 0xe9, 0, 0, 0, 0) + 1, target);
}

/* Changes no flag, and no register but rsp. */
static void emit_push(struct nmt_moved *moved, int64_t address)
{
    EMIT(moved, 0x50, 0x50);                                            /* push %rax, twice */
    aim(moved, EMIT(moved, 0x48, 0x8d, 0x05, 0, 0, 0, 0) + 3, address); /* lea address, %rax */
    EMIT(moved, 0x48, 0x89, 0x44, 0x24, 0x08, 0x58); /* mov %rax, 8(%rsp); pop %rax */
}

static bool uses(const struct instruction *instruction, ZydisRegister wanted)
{
    for (int i = 0; i < instruction->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
            continue;
        if ((operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == wanted) ||
            (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == wanted))
            return true;
    }
    return false;
}

/* It enters the kernel, repeats, or shows where or when it runs. No compiler begins so. */
static bool is_unusual(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    for (int i = 0; i < decoded->operand_count; i++)
        if (instruction->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            ZydisRegisterGetClass(instruction->operands[i].reg.value) == ZYDIS_REGCLASS_SEGMENT)
            return true;
    if (uses(instruction, ZYDIS_REGISTER_EIP))
        return true;
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_MISC:
        return decoded->mnemonic != ZYDIS_MNEMONIC_LEA;
    case ZYDIS_CATEGORY_RDPID:
    case ZYDIS_CATEGORY_RDPRU:
    case ZYDIS_CATEGORY_RDRAND:
    case ZYDIS_CATEGORY_RDSEED:
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_VTX:
    case ZYDIS_CATEGORY_XSAVE:
    case ZYDIS_CATEGORY_XSAVEOPT:
        return true;
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_PUSH:
        return decoded->mnemonic == ZYDIS_MNEMONIC_POPF ||
               decoded->mnemonic == ZYDIS_MNEMONIC_POPFQ ||
               decoded->mnemonic == ZYDIS_MNEMONIC_PUSHF ||
               decoded->mnemonic == ZYDIS_MNEMONIC_PUSHFQ;
    default:
        return decoded->meta.isa_ext == ZYDIS_ISA_EXT_X87 ||
               decoded->meta.isa_ext == ZYDIS_ISA_EXT_RTM ||
               decoded->meta.isa_set == ZYDIS_ISA_SET_FXSAVE ||
               decoded->meta.isa_set == ZYDIS_ISA_SET_FXSAVE64 ||
               decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    }
}

static const char *move_branch(struct nmt_moved *moved, const struct instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    const int64_t target = instruction->end + decoded->raw.imm[0].value.s;
    if (target >= 0 && target < NMT_JUMP_BYTES)
        return "is a loop";
    bool reaches;
    if (decoded->meta.category != ZYDIS_CATEGORY_COND_BR)
        reaches = emit_jump(moved, target);
    else if ((decoded->opcode & 0xf0) != 0xe0) /* which are loop and jrcxz */
        reaches =
            aim(moved, EMIT(moved, 0x0f, 0x80 | (decoded->opcode & 0xf), 0, 0, 0, 0) + 2, target);
    else
        return "has a branch with no long form";
    return reaches ? NULL : "branches too far";
}

static const char *copy(struct nmt_moved *moved, const struct instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    uint8_t *bytes = emit(moved, instruction->bytes, decoded->length);
    if (decoded->meta.category == ZYDIS_CATEGORY_CALL)
        bytes[decoded->raw.modrm.offset] =
            (bytes[decoded->raw.modrm.offset] & ~MODRM_REG) | MODRM_JMP;
    if (!uses(instruction, ZYDIS_REGISTER_RIP))
        return NULL;
    const int64_t target = instruction->end + decoded->raw.disp.value;
    if (decoded->mnemonic != ZYDIS_MNEMONIC_LEA && target > -64 && target < NMT_MAX_DISPLACED_BYTES)
        return "reads its own code";
    return aim(moved, bytes + decoded->raw.disp.offset, target) ? NULL : "reads from too far";
}

static const char *move_one(struct nmt_moved *moved, const struct instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    /* CPUs disagree about the length of a branch with this prefix. */
    if (is_unusual(instruction) || (decoded->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
                                    (decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE)))
        return "has an instruction that cannot be moved";
    if (decoded->meta.category == ZYDIS_CATEGORY_CALL) {
        if (instruction->end < NMT_JUMP_BYTES)
            return "has a call that would return into the jump";
        if (uses(instruction, ZYDIS_REGISTER_RSP) || uses(instruction, ZYDIS_REGISTER_ESP))
            return "has a call through the stack";
        emit_push(moved, instruction->end);
    }
    return decoded->raw.imm[0].is_relative ? move_branch(moved, instruction)
                                           : copy(moved, instruction);
}

static bool falls_through(const ZydisDecodedInstruction *decoded)
{
    return decoded->meta.category != ZYDIS_CATEGORY_RET &&
           decoded->meta.category != ZYDIS_CATEGORY_UNCOND_BR &&
           decoded->meta.category != ZYDIS_CATEGORY_CALL;
}

const char *patch_move(const uint8_t *code, size_t room, struct nmt_moved *moved)
{
    memset(moved, 0, sizeof *moved);
    if (room < NMT_JUMP_BYTES)
        return "is shorter than a jump";
    struct instruction next = {.end = 0};
    do {
        next.bytes = code + next.end;
        if (!nmt_decode(next.bytes, room - (size_t)next.end, NMT_DECODE_FULL, &next.decoded,
                        next.operands))
            return "is not code";
        next.end += next.decoded.length;
        const char *obstacle = move_one(moved, &next);
        if (obstacle != NULL)
            return obstacle;
    } while (next.end < NMT_JUMP_BYTES && falls_through(&next.decoded));
    if (falls_through(&next.decoded))
        emit_jump(moved, next.end);
    moved->displaced_bytes = (uint8_t)(next.end > NMT_JUMP_BYTES ? next.end : NMT_JUMP_BYTES);
    memcpy(moved->displaced, code, moved->displaced_bytes);
    return NULL;
}
