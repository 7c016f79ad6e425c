/* Reads a ledger of arbitrary contents. The input is a list of writes to a sound one, so that
 * most inputs get past the header. */
#include "base/compiler.h"
#include "report/ledger/read.h"
#include "report/tree/merge.h"
#include "snapshot_uses.h"
#include "target.h"

#include <string.h>

enum { TABLE_BYTES = 1024 };

struct write {
    uint8_t table, word;
    uint8_t value[sizeof(uint32_t)];
};

static _Alignas(TABLE_BYTES) union {
    struct nmt_ledger_header header;
    uint8_t tables[NMT_LEDGER_TABLES][TABLE_BYTES];
} ledger;

static bool read_ledger(void *unused, unsigned table, uint32_t offset, void *out, size_t bytes)
{
    (void)unused;
    memset(out, 0, bytes);
    if (offset < TABLE_BYTES)
        memcpy(out, ledger.tables[table] + offset, NMT_MIN(bytes, TABLE_BYTES - offset));
    return true;
}

#define RECORDS(table, type) ((type *)ledger.tables[table])

static void make_sound_ledger(void)
{
    memset(&ledger, 0, sizeof ledger);
    ledger.header.magic = NMT_LEDGER_MAGIC;
    ledger.header.version = NMT_LEDGER_VERSION;
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++)
        ledger.header.tables[table].used_bytes = TABLE_BYTES;
    memcpy(ledger.tables[NMT_TABLE_TEXT], "\0a\0a/b", sizeof "\0a\0a/b");
    for (uint32_t i = 1; i <= 2; i++) {
        RECORDS(NMT_TABLE_CATEGORIES, struct nmt_category_record)
        [i] = (struct nmt_category_record){.path = 2 * i - 1, .parent = i - 1};
        RECORDS(NMT_TABLE_ACCOUNTS, struct nmt_account_record)
        [i] = (struct nmt_account_record){.tally = {9, 3}, .owner = NMT_MAX_CATEGORIES + i};
        RECORDS(NMT_TABLE_THREADS, struct nmt_thread_record)
        [i] = (struct nmt_thread_record){.state = i, .shard = 1};
        RECORDS(NMT_TABLE_MODULES, struct nmt_module)
        [i] = (struct nmt_module){.kind = i, .path = 1, .first_code = 8 * i, .code_bytes = 8};
        RECORDS(NMT_TABLE_FRAMES, uint32_t)[i] = 8 * i;
        RECORDS(NMT_TABLE_SITES, struct nmt_site_record)
        [i] = (struct nmt_site_record){
            .allocated = UINT64_C(5) << 32 | 1,
            .facts = {{.stack = i, .category = 2, .size_class = i - 1, .depth = 2}}};
        RECORDS(NMT_TABLE_CELLS, struct nmt_cell)
        [i] = (struct nmt_cell){.tally = {4, 1}, .ticket = NMT_FIRST_SITE + i};
    }
}

/* The second time as a child that has inherited it all. */
static struct nmt_snapshot *merge_with_itself(struct nmt_ledger_request request)
{
    struct nmt_merge merge;
    if (!nmt_merge_begin(&merge, true, false))
        return NULL;
    request.known_stacks = &(struct nmt_known_stacks){.owner = merge.tree};
    for (int round = 0; round < 2; round++, request.is_inherited = request.running = true) {
        struct nmt_snapshot *member = nmt_ledger_snapshot(&request, &(struct nmt_error){0});
        if (member != NULL)
            nmt_merge_add(&merge, member);
        nmt_snapshot_destroy(member);
    }
    nmt_known_stacks_free(request.known_stacks);
    return nmt_merge_end(&merge);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    make_sound_ledger();
    const struct write *writes = (const struct write *)data;
    for (const struct write *write = writes; write < writes + size / sizeof *write; write++)
        memcpy(&ledger.tables[write->table % NMT_LEDGER_TABLES][write->word * sizeof write->value],
               write->value, sizeof write->value);

    struct nmt_symbols symbols = {0};
    struct nmt_ledger_request request = {
        .source = {read_ledger, NULL, sizeof ledger}, .name = "input", .symbols = &symbols};
    struct nmt_error error;
    use_snapshot(nmt_ledger_snapshot(&request, &error), size);
    use_snapshot(merge_with_itself(request), size);
    nmt_symbols_free(&symbols);
    return 0;
}
