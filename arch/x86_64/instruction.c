#include "arch/x86_64/instruction.h"

/* What follows each opcode, in rows of sixteen:
 *   .  nothing            m  ModRM                   p  it is a prefix
 *   b  8 bits             B  ModRM and 8 bits        e  it leads to another map
 *   z  16 or 32 bits      Z  ModRM, 16 or 32 bits    x  it is not decoded
 *   v  16, 32 or 64 bits  t  ModRM, and for `test` an immediate */
static const char forms[2][256 + 1] = {
    "mmmmbzxxmmmmbzxe"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzpxmmmmbzpx"
    "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp"
    "................"
    "xxemppppzZbBxxxx"
    "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm"
    "..........x....."
    "xxxx....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBx.eeBZx.xxxxxx"
    "mmmmxxx.mmmmmmmm"
    "bbbbxxxxzzxbxxxx"
    "pxppx.tt......mm",

    "xmxxx.xxxxxxxmxx"
    "mmmmmmmmmmmmmmmm"
    "xxxxxxxxmmmmmmmm"
    "x.xxxxxxexexxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzz"
    "mmmmmmmmmmmmmmmm"
    "xx.mBmxxxxxmBmmm"
    "mmxmxxmmmxBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmx",
};

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { MOST_PREFIXES = 4 }; /* the rest takes at most 11 bytes */

static int32_t take(const uint8_t **code, unsigned bytes)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < bytes && i < sizeof value; i++)
        value |= (uint32_t)(*code)[i] << 8 * i;
    *code += bytes;
    return bytes == 1 ? (int8_t)value : (int32_t)value;
}

static uint16_t take_opcode(const uint8_t **code)
{
    enum { ESCAPE = 0x0f, MAP_2 = 0x38, MAP_3 = 0x3a, EVEX = 0x62, VEX_3 = 0xc4, VEX_2 = 0xc5 };
    const uint8_t *at = *code;
    unsigned map = 0, skipped = 0;
    if (at[0] == ESCAPE && (at[1] == MAP_2 || at[1] == MAP_3))
        map = at[1] == MAP_2 ? 2 : 3, skipped = 2;
    else if (at[0] == ESCAPE || at[0] == VEX_2)
        map = 1, skipped = at[0] == ESCAPE ? 1 : 2;
    else if (at[0] == VEX_3 || at[0] == EVEX)
        map = at[1] & 7, skipped = at[0] == VEX_3 ? 3 : 4;
    *code += skipped + 1;
    return (uint16_t)(map << 8 | at[skipped]);
}

static uint8_t register_of(unsigned bits, bool is_extended)
{
    return (uint8_t)((bits & 7) | is_extended << 3);
}

static void take_operands(const uint8_t **code, unsigned rex, struct nmt_instruction *instruction)
{
    enum { MOD_REGISTER = 3, HAS_SIB = 4, NO_INDEX = 4, NO_BASE = 5 };
    const unsigned modrm = *(*code)++, mod = modrm >> 6;
    instruction->reg = register_of(modrm >> 3, rex & REX_R);
    if (mod == MOD_REGISTER) {
        instruction->rm = register_of(modrm, rex & REX_B);
        return;
    }
    const bool has_sib = (modrm & 7) == HAS_SIB;
    const unsigned base = has_sib ? *(*code)++ : modrm;
    const bool has_base = mod != 0 || (base & 7) != NO_BASE;
    if (has_base && (!has_sib || register_of(base >> 3, rex & REX_X) == NO_INDEX))
        instruction->base = register_of(base, rex & REX_B);
    instruction->displacement = take(code, mod == 1 ? 1 : mod == 2 || !has_base ? 4 : 0);
}

static unsigned immediate_bytes_of(const struct nmt_instruction *instruction, int form,
                                   unsigned rex, unsigned wide_bytes)
{
    if (form == 't' && instruction->reg <= 1)
        return instruction->opcode % 2 == 0 ? 1 : wide_bytes;
    if (form == 'v' && (rex & REX_W))
        return 8;
    if (form == 'z' || form == 'Z' || form == 'v')
        return wide_bytes;
    return form == 'b' || form == 'B';
}

bool nmt_instruction_decode(const uint8_t *code, struct nmt_instruction *instruction)
{
    enum { OPERAND_SIZE = 0x66, REX = 0x40 };
    const uint8_t *at = code;
    unsigned rex = 0, wide_bytes = 4;
    for (; forms[0][*at] == 'p'; at++) {
        if (at - code == MOST_PREFIXES)
            return false;
        rex = (*at & 0xf0) == REX ? *at : 0;
        wide_bytes = *at == OPERAND_SIZE ? 2 : rex & REX_W ? 4 : wide_bytes;
    }
    const uint16_t opcode = take_opcode(&at);
    const unsigned map = opcode >> 8;
    const int form = map <= 1 ? forms[map][opcode & 0xff] : map == 3 ? 'B' : 'm';
    *instruction = (struct nmt_instruction){opcode, .reg = register_of(opcode, rex & REX_B),
                                            .rm = NMT_NO_REGISTER, .base = NMT_NO_REGISTER};
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        take_operands(&at, rex, instruction);

    const unsigned immediate_bytes = immediate_bytes_of(instruction, form, rex, wide_bytes);
    if (at + immediate_bytes > code + NMT_INSTRUCTION_MAX_BYTES)
        return false;
    instruction->immediate = take(&at, immediate_bytes);
    instruction->bytes = (uint8_t)(at - code);
    return form != 'x' && form != 'e' && form != 'p';
}
