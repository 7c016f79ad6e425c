#include "patch/code.h"

#include "cli.h"
#include "report/symbols/x86_64/decode.h"

#include <gelf.h>

enum { STACK_CANARY_OFFSET = 0x28, PLT_ENTRY_BYTES = 16 };

struct nmt_code_range code_function(const struct code *code, uint64_t address)
{
    struct nmt_function function = nmt_code_file_function(code->file, address);
    if (function.end != 0)
        return (struct nmt_code_range){function.start, function.end};
    NMT_EACH (symbol, code->symbols) {
        if (address - symbol->address < symbol->bytes)
            return (struct nmt_code_range){symbol->address, symbol->address + symbol->bytes};
    }
    return (struct nmt_code_range){0, 0};
}

static bool decode(const struct code *code, uint64_t address, ZydisDecodedInstruction *instruction)
{
    struct nmt_code_bytes bytes = nmt_code_file_bytes(code->file, address);
    return nmt_decode(bytes.at, bytes.count, NMT_DECODE_FULL, instruction, NULL);
}

/* The address of its operand if that is relative to rip, or 0. */
static uint64_t operand_of(const ZydisDecodedInstruction *instruction, uint64_t address)
{
    bool is_relative = (instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM) &&
                       instruction->raw.modrm.mod == 0 && instruction->raw.modrm.rm == 5;
    return is_relative ? address + instruction->length + (uint64_t)instruction->raw.disp.value : 0;
}

static uint64_t slot_of_plt_entry(const struct code *code, uint64_t entry)
{
    ZydisDecodedInstruction instruction;
    for (uint64_t at = entry; at < entry + PLT_ENTRY_BYTES && decode(code, at, &instruction);
         at += instruction.length)
        if (instruction.mnemonic == ZYDIS_MNEMONIC_JMP)
            return operand_of(&instruction, at);
    return 0;
}

/* An import of what the module defines itself counts as a branch. */
static struct code_reference through_slot(const struct code *code, uint64_t from, uint64_t slot)
{
    const char *name = nmt_code_file_import(code->file, slot);
    if (name == NULL)
        return (struct code_reference){CODE_UNKNOWN, from, 0, NULL, 0};
    uint64_t own = nmt_code_file_export(
        code->file, (struct nmt_symbol_name){name, (uint32_t)elf_gnu_hash(name)});
    bool is_own = own != 0 && own != NMT_AMBIGUOUS_EXPORT;
    return (struct code_reference){is_own ? CODE_BRANCH : CODE_IMPORT, from, is_own ? own : 0, name,
                                   0};
}

static bool reference_of(const struct code *code, const ZydisDecodedInstruction *instruction,
                         uint64_t at, struct code_reference *reference)
{
    const uint64_t operand = operand_of(instruction, at);
    if (instruction->raw.imm[0].is_relative) {
        uint64_t target = at + instruction->length + (uint64_t)instruction->raw.imm[0].value.s;
        *reference = nmt_code_file_in_plt(code->file, target)
                         ? through_slot(code, at, slot_of_plt_entry(code, target))
                         : (struct code_reference){CODE_BRANCH, at, target, NULL, 0};
        return true;
    }
    if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL ||
        (instruction->mnemonic == ZYDIS_MNEMONIC_JMP && operand != 0)) {
        *reference = through_slot(code, at, operand);
        return true;
    }
    if (instruction->mnemonic == ZYDIS_MNEMONIC_LEA && operand != 0) {
        *reference = (struct code_reference){CODE_ADDRESS, at, operand, NULL, 0};
        return nmt_code_file_function(code->file, operand).start == operand;
    }
    *reference = (struct code_reference){CODE_TLS, at, 0, NULL, 0};
    return (instruction->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS) &&
           instruction->raw.disp.value != STACK_CANARY_OFFSET;
}

void code_decode(const struct code *code, struct nmt_code_range function, code_references *list)
{
    list->count = 0;
    ZydisDecodedInstruction instruction;
    struct code_reference reference;
    for (uint64_t at = function.start; at < function.end && decode(code, at, &instruction);
         at += instruction.length) {
        if (!reference_of(code, &instruction, at, &reference))
            continue;
        if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
            reference.return_address = at + instruction.length;
        CODE_PUSH(list, reference);
    }
}

/* Where a branch would go whose opcode ends with this byte, or 0. */
static uint64_t target_if_branch(const uint8_t *byte, uint64_t address, size_t left)
{
    int32_t distance;
    if (left > 1 && (*byte == 0xeb || (*byte & 0xf0) == 0x70 || (*byte & 0xfc) == 0xe0))
        return address + 2 + (uint64_t)(int8_t)byte[1];
    if (left <= sizeof distance || ((*byte & 0xfe) != 0xe8 && (*byte & 0xf0) != 0x80))
        return 0;
    memcpy(&distance, byte + 1, sizeof distance);
    return address + 1 + sizeof distance + (uint64_t)(int64_t)distance;
}

static int compare_addresses(const void *a, const void *b)
{
    return NMT_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool is_target(uint64_t address, const uint64_t *targets, size_t count)
{
    return count > 0 && address >= targets[0] && address <= targets[count - 1] &&
           bsearch(&address, targets, count, sizeof *targets, compare_addresses) != NULL;
}

/* Decoding all of a large program would take seconds. So only a function whose bytes look like
 * such a branch is decoded. Code outside every function is taken at its look. */
static void find_in_segment(const struct code *code, uint64_t start, const uint64_t *targets,
                            size_t count, code_references *list)
{
    const struct nmt_code_bytes bytes = nmt_code_file_bytes(code->file, start);
    code_references inside = {0};
    for (size_t at = 0; at < bytes.count; at++) {
        uint64_t target = target_if_branch(bytes.at + at, start + at, bytes.count - at);
        if (!is_target(target, targets, count))
            continue;
        struct nmt_code_range function = code_function(code, start + at);
        if (function.end == 0) {
            if ((bytes.at[at] & 0xf0) != 0x80 || (at > 0 && bytes.at[at - 1] == 0x0f))
                CODE_PUSH(list, (struct code_reference){CODE_BRANCH, start + at, target, NULL, 0});
            continue;
        }
        code_decode(code, function, &inside);
        NMT_EACH (reference, inside) {
            if (reference->kind == CODE_BRANCH && is_target(reference->target, targets, count))
                CODE_PUSH(list, *reference);
        }
        at = function.end - start - 1;
    }
    free(inside.at);
}

void code_find_branches(const struct code *code, const uint64_t *targets, size_t count,
                        code_references *list)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(code->elf, i, &segment) != NULL; i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            find_in_segment(code, segment.p_vaddr, targets, count, list);
}

bool code_reach_has(const struct code_reach *reach, uint64_t function_start)
{
    NMT_EACH_MATCH (row, &reach->index, nmt_mix(function_start)) {
        if (reach->functions.at[row].start == function_start)
            return true;
    }
    return false;
}

void code_reach_add(const struct code *code, struct code_reach *reach, uint64_t address)
{
    struct nmt_code_range function = code_function(code, address);
    if (function.end == 0 || code_reach_has(reach, function.start))
        return;
    if (!nmt_row_index_add(&reach->index, nmt_mix(function.start), reach->functions.count))
        cli_fail("not enough memory");
    CODE_PUSH(&reach->functions, function);
}

bool code_reach_step(const struct code *code, struct code_reach *reach)
{
    if (reach->explored == reach->functions.count)
        return false;
    const struct nmt_code_range function = reach->functions.at[reach->explored++];
    code_decode(code, function, &reach->references);
    NMT_EACH (reference, reach->references) {
        if (reference->target != 0 &&
            (reference->target < function.start || reference->target >= function.end))
            code_reach_add(code, reach, reference->target);
    }
    return true;
}

void code_reach_free(struct code_reach *reach)
{
    free(reach->functions.at);
    free(reach->index.slots);
    free(reach->references.at);
}
