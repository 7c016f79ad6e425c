/* Decodes one instruction, with Zydis 3 or 4. */
#ifndef NMT_REPORT_SYMBOLS_X86_64_DECODE_H
#define NMT_REPORT_SYMBOLS_X86_64_DECODE_H

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <string.h>

enum nmt_decoding {
    NMT_DECODE_MINIMAL, /* only the mnemonic, the length and the raw fields */
    NMT_DECODE_FULL,
};

/* operands may be NULL. Otherwise it has room for ZYDIS_MAX_OPERAND_COUNT, and decoding is full. */
static inline bool nmt_decode(const void *bytes, size_t count, enum nmt_decoding decoding,
                              ZydisDecodedInstruction *instruction, ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;
#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE /* Zydis 4 */
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, decoding == NMT_DECODE_MINIMAL);
    return ZYAN_SUCCESS(
        operands != NULL
            ? ZydisDecoderDecodeFull(&decoder, bytes, count, instruction, operands)
            : ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, count, instruction));
#else
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_ADDRESS_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, decoding == NMT_DECODE_MINIMAL);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeBuffer(&decoder, bytes, count, instruction)))
        return false;
    if (operands != NULL)
        memcpy(operands, instruction->operands, sizeof instruction->operands);
    return true;
#endif
}

#endif
