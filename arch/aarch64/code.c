/* The few instructions that the walker knows by sight. */
#include "arch/aarch64/cpu.h"
#include "os/os.h"
#include "signal_frame.h"

enum { INSTRUCTION_BYTES = 4 };

struct encoding {
    uint32_t mask, bits;
};

static const struct encoding calls[] = {
    {0xfc000000, 0x94000000}, /* bl */
    {0xfffffc1f, 0xd63f0000}, /* blr */
    {0xfefff800, 0xd63f0800}, /* blraa, blrab, blraaz, blrabz */
};

/* What linkers make PLT entries and veneers of. Those touch only x16 and x17. */
static const struct encoding stub_parts[] = {
    {0x9f00001f, 0x90000010}, /* adrp x16, page */
    {0xffc003ff, 0xf9400211}, /* ldr x17, [x16, offset] */
    {0xffc003ff, 0x91000210}, /* add x16, x16, offset */
    {0xffffffdf, 0xd61f0200}, /* br x16, br x17 */
    {0xffffffbf, 0xd503219f}, /* autia1716, autib1716 */
    {0xffffffff, 0xd503245f}, /* bti c, which only begins a function */
};

/* A word that is taken for an address may point at any data. */
__attribute__((no_sanitize("address", "thread"))) static uint32_t instruction_at(uintptr_t address)
{
    return *(const uint32_t *)address;
}

static bool is_among(uint32_t instruction, const struct encoding *encodings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((instruction & encodings[i].mask) == encodings[i].bits)
            return true;
    return false;
}

bool nmt_call_precedes(const uint8_t *return_address)
{
    const uintptr_t address = (uintptr_t)return_address;
    return address % INSTRUCTION_BYTES == 0 &&
           is_among(instruction_at(address - INSTRUCTION_BYTES), calls, NMT_COUNT_OF(calls));
}

/* 0, which is no instruction, if it is unreadable. */
static uint32_t checked_instruction_at(uintptr_t address)
{
    return nmt_os_is_readable(address & -sizeof(uintptr_t)) ? instruction_at(address) : 0;
}

/* Neither the return from a signal handler nor the PLT has tables. The address of an interrupted
 * frame is one more than that of its next instruction. */
struct nmt_rule nmt_rule_without_tables(uintptr_t address, struct nmt_range code)
{
    (void)code;
    const bool is_interrupted = address % INSTRUCTION_BYTES == 1;
    const uintptr_t pc = address - is_interrupted;
    const uint32_t next = pc % INSTRUCTION_BYTES == 0 ? checked_instruction_at(pc) : 0;
    if ((next == NMT_SIGNAL_RETURN_NUMBER &&
         checked_instruction_at(pc + INSTRUCTION_BYTES) == NMT_SIGNAL_RETURN_CALL) ||
        (next == NMT_SIGNAL_RETURN_CALL &&
         checked_instruction_at(pc - INSTRUCTION_BYTES) == NMT_SIGNAL_RETURN_NUMBER))
        return (struct nmt_rule){.kind = NMT_RULE_SIGNAL};
    const bool is_frameless =
        is_interrupted && is_among(next, stub_parts, NMT_COUNT_OF(stub_parts));
    return (struct nmt_rule){.kind = is_frameless ? NMT_RULE_SP : NMT_RULE_NONE};
}
