/* Unwind tables of arbitrary contents. The input is both the tables and the code. */
#include "arch/common/eh_frame.h"
#include "cpu.h"
#include "target.h"

#include <stdlib.h>
#include <string.h>

/* An index whose one entry leads to an FDE for all of the input, so that most inputs are run as
 * its instructions. A first byte with its low bit set leaves this out. */
/* clang-format off */
static const uint8_t preamble[] = {
    1, 0x1b, 0x03, 0x3b, 16, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 42, 0, 0, 0, /* header */
    18, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, NMT_DWARF_RA, 1, 0x1b, /* CIE */
    0x0c, NMT_DWARF_SP, 8, 0x80 | NMT_DWARF_RA, 1,
    0, 0, 0, 0, 26, 0, 0, 0, 0xce, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, /* FDE */
};
/* clang-format on */
enum { FDE_OFFSET = 42 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    size_t preamble_bytes = data[0] & 1 ? 0 : sizeof preamble, bytes = preamble_bytes + size - 2;
    uint8_t *start = malloc(bytes);
    memcpy(start, preamble, preamble_bytes);
    memcpy(start + preamble_bytes, data + 2, size - 2);
    if (preamble_bytes != 0)
        memcpy(start + FDE_OFFSET, &(uint32_t){(uint32_t)bytes - FDE_OFFSET - 4}, 4);

    struct nmt_unwind_tables tables = {
        start, start, start + bytes, (uintptr_t)start, (uintptr_t)start + bytes, NULL, 0};
    struct nmt_rule rule = nmt_cfi_rule(&tables, (uintptr_t)start + data[1]);
    if (rule.kind < NMT_RULE_SP || rule.kind > NMT_RULE_NONE)
        abort();

    /* As for a module that has no index. */
    for (const uint8_t *at = start; (at = nmt_eh_frame_seek(at, tables.end)) != NULL; at++) {
        struct cursor section = {at, tables.end, false};
        for (struct nmt_fde fde; nmt_eh_frame_next(&tables, &section, &fde);)
            if (fde.common_start < start || fde.program.end > tables.end)
                abort();
    }
    free(start);
    return 0;
}
