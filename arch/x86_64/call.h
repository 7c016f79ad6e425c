/* Tells a return address from other words on a stack, without a disassembler. */
#ifndef NMT_ARCH_X86_64_CALL_H
#define NMT_ARCH_X86_64_CALL_H

#include <stdbool.h>
#include <stdint.h>

#define NMT_DIRECT_CALL_OPCODE 0xe8
#define NMT_DIRECT_CALL_BYTES  5
/* The longest call, without prefixes: opcode, ModRM, SIB and a 32-bit displacement. */
#define NMT_CALL_MAX_BYTES 7

/* Whether the NMT_CALL_MAX_BYTES before the address, which must be readable, end in a near call.
 * Never false after a real call. Code cannot be decoded backwards with certainty, so it is also
 * true at a few percent of other addresses. */
bool nmt_call_precedes(const uint8_t *return_address);

/* Bit n is set if the last n of those bytes read as a call. */
unsigned nmt_call_lengths(const uint8_t *return_address);

#endif
