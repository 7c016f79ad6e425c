/* Splits an instruction into its fields. The tools have Zydis for that; the tracker loads no
 * library, and needs only lengths and a few opcodes. */
#ifndef NMT_ARCH_X86_64_INSTRUCTION_H
#define NMT_ARCH_X86_64_INSTRUCTION_H

#include <stdbool.h>
#include <stdint.h>

#define NMT_INSTRUCTION_MAX_BYTES 15

enum { NMT_RAX = 0, NMT_RSP = 4, NMT_RBP = 5, NMT_RDI = 7, NMT_NO_REGISTER = 16 };

struct nmt_instruction {
    uint16_t opcode; /* its high byte is the map: 0 for one byte, 1 after 0F, and so on */
    uint8_t bytes;
    uint8_t reg;  /* the ModRM byte's register or opcode extension, or the opcode's own register */
    uint8_t rm;   /* the other operand, if that is a register */
    uint8_t base; /* if it is memory at a register plus the displacement */
    int32_t displacement, immediate;
};

/* Reads up to NMT_INSTRUCTION_MAX_BYTES. False for what traps, and what compilers do not write. */
bool nmt_instruction_decode(const uint8_t *code, struct nmt_instruction *instruction);

#endif
