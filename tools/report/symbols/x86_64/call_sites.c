#include "report/symbols/call_sites.h"

#include "arch/x86_64/call.h"
#include "report/symbols/x86_64/code_file.h"
#include "report/symbols/x86_64/decode.h"

#include <libelf.h>

enum {
    GOT_CALL_BYTES = 6,
    MAX_STUB_INSTRUCTIONS = 3, /* mold: endbr64, mov, jmp */
    /* A longer function is no wrapper, and knowing its jump would only add a line number. */
    MAX_DECODED_BYTES = 256,
    MODRM_RIP_RELATIVE = 5,
};

struct instruction {
    ZydisDecodedInstruction decoded;
    uint64_t end;
};

static bool decode(const struct nmt_code_file *file, uint64_t address,
                   struct instruction *instruction)
{
    struct nmt_code_bytes bytes = nmt_code_file_bytes(file, address);
    if (!nmt_decode(bytes.at, bytes.count, NMT_DECODE_MINIMAL, &instruction->decoded, NULL))
        return false;
    instruction->end = address + instruction->decoded.length;
    return true;
}

/* Where a call or jump goes first. */
static struct nmt_destination target_of(const struct nmt_code_file *file,
                                        const struct instruction *branch)
{
    const struct ZydisDecodedInstructionRaw_ *raw = &branch->decoded.raw;
    if (raw->imm[0].is_relative)
        return (struct nmt_destination){.address = branch->end + raw->imm[0].value.u};
    if (raw->modrm.mod != 0 || raw->modrm.rm != MODRM_RIP_RELATIVE)
        return (struct nmt_destination){0};
    return (struct nmt_destination){
        .import = nmt_code_file_import(file, branch->end + (uint64_t)raw->disp.value)};
}

/* Where it ends up, past the PLT. */
static struct nmt_destination destination_of(const struct nmt_code_file *file,
                                             const struct instruction *branch)
{
    struct nmt_destination target = target_of(file, branch);
    if (!nmt_code_file_in_plt(file, target.address))
        return target;
    struct instruction stub = {.end = target.address};
    for (int i = 0; i < MAX_STUB_INSTRUCTIONS && decode(file, stub.end, &stub); i++)
        if (stub.decoded.mnemonic == ZYDIS_MNEMONIC_JMP)
            return (struct nmt_destination){.import = target_of(file, &stub).import};
    return (struct nmt_destination){0};
}

static bool has_empty_frame(const struct nmt_code_file *file, uint64_t address)
{
    struct nmt_rule rule = nmt_code_file_rule(file, address);
    return rule.kind == NMT_RULE_SP && rule.cfa_offset == sizeof(uint64_t);
}

/* The cold part of a function, like the lazy-binding trampoline, begins with a frame in place. */
static uint64_t ordinary_function_at(const struct nmt_code_file *file, uint64_t address)
{
    struct nmt_function function = nmt_code_file_function(file, address);
    bool is_ordinary = !function.is_signal_frame && !nmt_code_file_in_plt(file, address) &&
                       has_empty_frame(file, function.start);
    return is_ordinary ? function.start : 0;
}

/* Code cannot be decoded backwards. But a call does end here, so if the bytes allow only one, that
 * is the one. */
static struct nmt_call_site call_site(struct nmt_code_file *file, uint64_t return_address)
{
    struct nmt_call_site site = {.function = ordinary_function_at(file, return_address - 1)};
    struct nmt_code_bytes before = nmt_code_file_bytes(file, return_address - NMT_CALL_MAX_BYTES);
    if (before.count < NMT_CALL_MAX_BYTES)
        return site;
    unsigned lengths = nmt_call_lengths(before.at + NMT_CALL_MAX_BYTES);
    struct instruction call;
    if ((lengths == 1 << NMT_DIRECT_CALL_BYTES || lengths == 1 << GOT_CALL_BYTES) &&
        decode(file, return_address - (unsigned)__builtin_ctz(lengths), &call))
        site.callee = destination_of(file, &call);
    return site;
}

/* Minimal decoding gives no category, but the names of all jumps, and no others, start with j. */
static bool is_jump(const struct instruction *instruction)
{
    return ZydisMnemonicGetString(instruction->decoded.mnemonic)[0] == 'j';
}

/* A tail call is a jump that leaves the function with nothing but the return address pushed. */
static struct nmt_tail_calls tail_calls(struct nmt_code_file *file, uint64_t start)
{
    struct nmt_function function = nmt_code_file_function(file, start);
    struct nmt_tail_calls calls = {.all_alike = true};
    if (function.start != start)
        return calls;
    if (function.end - start > MAX_DECODED_BYTES)
        return (struct nmt_tail_calls){.count = NMT_SOME_JUMPS};
    for (struct instruction at = {.end = start}; at.end < function.end;) {
        if (!decode(file, at.end, &at))
            return (struct nmt_tail_calls){0};
        if (!is_jump(&at))
            continue;
        struct nmt_destination to = destination_of(file, &at);
        if ((to.address >= start && to.address < function.end) ||
            !has_empty_frame(file, at.end - 1))
            continue;
        calls.count = calls.count == NMT_NO_JUMP ? NMT_ONE_JUMP : NMT_SOME_JUMPS;
        if (calls.count == NMT_ONE_JUMP) {
            calls.first_end = at.end;
            calls.first = to;
        }
        calls.all_alike &= (to.address != 0 || to.import != NULL) &&
                           to.address == calls.first.address && to.import == calls.first.import;
    }
    return calls;
}

static struct nmt_symbol_name name_of(const char *text)
{
    return (struct nmt_symbol_name){text, (uint32_t)elf_gnu_hash(text)};
}

const struct nmt_call_decoder *const nmt_call_decoder = &(const struct nmt_call_decoder){
    .open = nmt_code_file_open,
    .close = nmt_code_file_close,
    .call_site = call_site,
    .tail_calls = tail_calls,
    .name_of = name_of,
    .find_export = nmt_code_file_export,
};
