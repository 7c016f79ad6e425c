/* Rules that are read from instructions, against the unwind tables of real libraries. */
#include "arch/x86_64/cpu.h"
#include "arch/x86_64/instruction.h"
#include "tools/report/symbols/x86_64/decode.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

struct counts {
    unsigned instructions, wrong_lengths, calls, right, wrong;
};

/* A function with a frame pointer can have its rule in either form. */
static bool agree(struct nmt_rule read, struct nmt_rule table)
{
    return read.fp_offset == table.fp_offset &&
           (read.kind == table.kind ? read.cfa_offset == table.cfa_offset
                                    : read.kind <= NMT_RULE_FP);
}

static struct counts compare(const char *library, const char *function)
{
    struct nmt_os_module module;
    assert_true(nmt_os_find_module((uintptr_t)dlsym(dlopen(library, RTLD_NOW), function), &module));
    const struct nmt_range code = {module.code_start, module.code_end};
    const struct nmt_unwind_tables tables = {module.unwind_index, module.unwind_start,
                                             module.unwind_end, code.start, .code_end = code.end};
    struct counts counts = {0};
    for (uintptr_t pc = code.start; pc < code.end - NMT_INSTRUCTION_MAX_BYTES;) {
        ZydisDecodedInstruction truth;
        struct nmt_instruction ours;
        if (!nmt_decode((const void *)pc, NMT_INSTRUCTION_MAX_BYTES, NMT_DECODE_MINIMAL, &truth,
                        NULL)) {
            pc++;
            continue;
        }
        const struct nmt_rule table = nmt_cfi_rule(&tables, pc);
        const bool is_decoded = nmt_instruction_decode((const uint8_t *)pc, &ours);
        pc += truth.length;
        if (table.kind > NMT_RULE_FP)
            continue;
        counts.instructions += is_decoded;
        counts.wrong_lengths += is_decoded && ours.bytes != truth.length;
        if (truth.mnemonic != ZYDIS_MNEMONIC_CALL)
            continue;
        const struct nmt_rule read = nmt_rule_without_tables(pc, code);
        counts.calls++;
        counts.right += agree(read, table);
        counts.wrong += !agree(read, table) && read.kind != NMT_RULE_NONE;
    }
    print_message("%s: of %u calls, %u right and %u wrong\n", library, counts.calls, counts.right,
                  counts.wrong);
    return counts;
}

/* Most of the rest never return, as after a failed check. */
static void test_nearly_every_call_gets_the_rule_of_its_table(void **state)
{
    (void)state;
    const struct counts all[] = {compare("libc.so.6", "qsort_r"),
                                 compare("libsqlite3.so.0", "sqlite3_open")};
    for (size_t i = 0; i < NMT_COUNT_OF(all); i++) {
        assert_true(all[i].instructions > 100000 && all[i].calls > 5000);
        assert_int_equal(all[i].wrong_lengths, 0);
        assert_true(all[i].right > all[i].calls / 4 * 3);
        assert_true(all[i].wrong < all[i].calls / 200);
    }
}

static void test_random_code_beside_holes_is_safe_to_read(void **state)
{
    (void)state;
    const size_t page = (size_t)getpagesize();
    uint8_t *start = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(start + page, page, PROT_READ | PROT_WRITE), 0);
    const struct nmt_range code = {(uintptr_t)start, (uintptr_t)start + 3 * page};
    unsigned rules = 0;
    for (int round = 0; round < 20; round++) {
        for (size_t i = 0; i < page; i++)
            start[page + i] = (uint8_t)random();
        for (uintptr_t address = code.start + page - 32; address < code.end - page + 32; address++)
            rules += nmt_rule_without_tables(address, code).kind != NMT_RULE_NONE;
    }
    assert_true(rules > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nearly_every_call_gets_the_rule_of_its_table),
        cmocka_unit_test(test_random_code_beside_holes_is_safe_to_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
