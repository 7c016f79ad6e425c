/* Reads a ledger of arbitrary contents. The input is a list of writes to empty tables, so that
 * most inputs get past the header. */
#include "os/compiler.h"
#include "report/ledger/read.h"
#include "snapshot_uses.h"
#include "target.h"

#include <string.h>

enum {
    TABLE_BYTES = 1024
};

struct write {
    uint8_t table, word;
    uint8_t value[sizeof(uint32_t)];
};

static union {
    struct nmt_ledger_header header;
    uint8_t tables[NMT_LEDGER_TABLES][TABLE_BYTES];
    uint8_t bytes[NMT_LEDGER_TABLES * TABLE_BYTES];
} ledger;

static bool read_ledger(void *unused, void *out, size_t bytes, uint64_t file_offset)
{
    (void)unused;
    memset(out, 0, bytes);
    if (file_offset < sizeof ledger)
        memcpy(out, ledger.bytes + file_offset, NMT_MIN(bytes, sizeof ledger - file_offset));
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memset(&ledger, 0, sizeof ledger);
    ledger.header.magic = NMT_LEDGER_MAGIC;
    ledger.header.version = NMT_LEDGER_VERSION;
    for (uint64_t table = 0; table < NMT_LEDGER_TABLES; table++) {
        ledger.header.tables[table].file_offset = table * TABLE_BYTES;
        ledger.header.tables[table].used_bytes = TABLE_BYTES;
    }
    const struct write *writes = (const struct write *)data;
    for (const struct write *write = writes; write < writes + size / sizeof *write; write++)
        memcpy(&ledger.tables[write->table % NMT_LEDGER_TABLES][write->word * sizeof write->value],
               write->value, sizeof write->value);

    struct nmt_symbols symbols = {0};
    struct nmt_ledger_request request = {.source = {read_ledger, NULL},
                                         .file_bytes = sizeof ledger,
                                         .name = "input",
                                         .symbols = &symbols};
    struct nmt_error error;
    use_snapshot(nmt_ledger_snapshot(&request, &error), size);
    nmt_symbols_free(&symbols);
    return 0;
}
