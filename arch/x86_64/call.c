/* A near call is E8 and a 32-bit distance, or FF /2 and an operand. Prefixes (REX, notrack, bnd,
 * segments) come before the opcode and change no length, so they can be ignored. */
#include "arch/x86_64/call.h"

enum { GROUP_5 = 0xff, GROUP_5_CALL = 2 };
enum { MOD_NO_DISPLACEMENT, MOD_DISPLACEMENT_8, MOD_DISPLACEMENT_32, MOD_REGISTER };
enum { RM_SIB = 4, BASE_NONE = 5 };

static bool is_indirect_call(const uint8_t *code, int bytes)
{
    int mod = code[1] >> 6, reg = code[1] >> 3 & 7, rm = code[1] & 7;
    if (code[0] != GROUP_5 || reg != GROUP_5_CALL)
        return false;
    if (mod == MOD_REGISTER)
        return bytes == 2;
    bool has_sib = rm == RM_SIB;
    if (has_sib && bytes == 2)
        return false;
    int base = has_sib ? code[2] & 7 : rm;
    int displacement_bytes = mod == MOD_DISPLACEMENT_8                         ? 1
                             : mod == MOD_DISPLACEMENT_32 || base == BASE_NONE ? 4
                                                                               : 0;
    return bytes == 2 + has_sib + displacement_bytes;
}

unsigned nmt_call_lengths(const uint8_t *return_address)
{
    bool is_direct = return_address[-NMT_DIRECT_CALL_BYTES] == NMT_DIRECT_CALL_OPCODE;
    unsigned lengths = (unsigned)is_direct << NMT_DIRECT_CALL_BYTES;
    for (int bytes = 2; bytes <= NMT_CALL_MAX_BYTES; bytes++)
        lengths |= (unsigned)is_indirect_call(return_address - bytes, bytes) << bytes;
    return lengths;
}

bool nmt_call_precedes(const uint8_t *return_address)
{
    return return_address[-NMT_DIRECT_CALL_BYTES] == NMT_DIRECT_CALL_OPCODE ||
           nmt_call_lengths(return_address) != 0;
}
