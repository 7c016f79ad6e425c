/* Hand-made unwind tables, for the instructions and the damage that real libraries do not show. */
#include "arch/common/cfi.h"
#include "arch/x86_64/call.h"
#include "base/compiler.h"

#include <dwarf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { RBX = 3, RBP = 6, RSP = 7, RIP = 16, PAGE_BYTES = 4096, CODE = 0x10000, CODE_BYTES = 0x400 };

/* One function, at CODE bytes from the start of these. */
struct __attribute__((packed)) tables {
    uint8_t header[4];
    int32_t eh_frame;
    uint32_t count;
    int32_t first_pc, fde;
    uint32_t cie_bytes, cie_id;
    uint8_t cie[14];
    uint32_t fde_bytes, cie_distance;
    int32_t fde_pc;
    uint32_t code_bytes;
    uint8_t augmentation_bytes, program[24];
};

#define AT(member) ((int32_t)offsetof(struct tables, member))

static struct tables tables_of(const uint8_t program[24])
{
    uint8_t relative = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
    struct tables tables = {
        .header = {1, relative, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4},
        .eh_frame = AT(cie_bytes) - AT(eh_frame),
        .count = 1,
        .first_pc = CODE,
        .fde = AT(fde_bytes),
        .cie_bytes = AT(fde_bytes) - AT(cie_id),
        .cie = {1, 'z', 'R', 0, 1, 0x78, RIP, 1, relative, DW_CFA_def_cfa, RSP, 8,
                DW_CFA_offset | RIP, 1},
        .fde_bytes = sizeof tables - AT(cie_distance),
        .cie_distance = AT(cie_distance) - AT(cie_bytes),
        .fde_pc = CODE - AT(fde_pc),
        .code_bytes = CODE_BYTES,
    };
    memcpy(tables.program, program, sizeof tables.program);
    return tables;
}

/* The tables end where an inaccessible page begins. */
static struct nmt_rule rule_at(const struct tables *tables, size_t bytes, uintptr_t offset)
{
    static uint8_t *pages;
    if (pages == NULL) {
        pages =
            mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(pages + PAGE_BYTES, PAGE_BYTES, PROT_NONE), 0);
    }
    uint8_t *start = memcpy(pages + PAGE_BYTES - bytes, tables, bytes);
    return nmt_cfi_rule(&(struct nmt_unwind_tables){start, start, start + bytes, 0, 0, NULL, 0},
                        (uintptr_t)start + CODE + offset);
}

#define PUSH_RBP DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | RBP, 2
#define EARLY_RETURN                                                                               \
    PUSH_RBP, DW_CFA_advance_loc | 9, DW_CFA_remember_state, DW_CFA_def_cfa_offset, 8,             \
        DW_CFA_restore | RBP, DW_CFA_advance_loc | 1, DW_CFA_restore_state
#define PLT                                                                                        \
    DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and,        \
        DW_OP_lit0, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus
#define REMEMBER DW_CFA_remember_state
#define NONE                                                                                       \
    {                                                                                              \
        .kind = NMT_RULE_NONE                                                                      \
    }

static const struct {
    const char *name;
    uintptr_t offset;
    struct nmt_rule rule;
    uint8_t program[24];
} cases[] = {
    {"at the entry", 0, {NMT_RULE_SP, 8, 0, 0, -8}, {PUSH_RBP}},
    {"after a push", 1, {NMT_RULE_SP, 16, 0, -16, -8}, {PUSH_RBP}},
    {"past the end", CODE_BYTES, NONE, {PUSH_RBP}},
    {"before the start", UINTPTR_MAX, NONE, {PUSH_RBP}},
    {"frame pointer", 9, {NMT_RULE_FP, 16, 0, -16, -8}, {PUSH_RBP, DW_CFA_def_cfa_register, RBP}},
    {"in an early return", 10, {NMT_RULE_SP, 8, 0, 0, -8}, {EARLY_RETURN}},
    {"after an early return", 11, {NMT_RULE_SP, 16, 0, -16, -8}, {EARLY_RETURN}},
    {"factored and signed",
     0,
     {NMT_RULE_SP, 24, 0, -24, -8},
     {DW_CFA_def_cfa_sf, RSP, 0x7d, DW_CFA_offset_extended_sf, RBP, 3}},
    {"realigned by gcc",
     0,
     {NMT_RULE_REALIGNED, -8, 0, 0, -8},
     {DW_CFA_expression, RBP, 2, DW_OP_breg6, 0, DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78,
      DW_OP_deref}},
    {"saved rsp",
     0,
     {NMT_RULE_SP_SAVED, 40, 8, 0, -8},
     {DW_CFA_def_cfa_expression, 5, DW_OP_breg7, 40, DW_OP_deref, DW_OP_plus_uconst, 8}},
    {"a register after an expression",
     1,
     {NMT_RULE_SP, 16, 0, -16, -8},
     {PUSH_RBP, DW_CFA_def_cfa_expression, 3, DW_OP_breg7, 40, DW_OP_deref, DW_CFA_def_cfa_register,
      RSP}},
    {"PLT entry after its push", 0, {NMT_RULE_SP, 16, 0, 0, -8}, {PLT}},
    {"outermost", 0, {.kind = NMT_RULE_OUTERMOST}, {DW_CFA_undefined, RIP}},
    {"return address in a register", 0, NONE, {DW_CFA_register, RIP, RBX}},
    {"CFA in a scratch register", 0, NONE, {DW_CFA_def_cfa_register, 10}},
    {"a frame of 4 GiB", 0, NONE, {DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x80, 0x10}},
    {"unknown instruction", 0, NONE, {DW_CFA_high_user}},
    {"nothing to restore", 0, NONE, {DW_CFA_restore_state}},
    {"too much to remember", 0, NONE, {REMEMBER, REMEMBER, REMEMBER, REMEMBER, REMEMBER}},
    {"an expression longer than its entry", 0, NONE, {DW_CFA_def_cfa_expression, 100}},
};

static void test_rules_with_and_without_an_index(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2 * NMT_COUNT_OF(cases); i++) {
        struct tables tables = tables_of(cases[i / 2].program);
        if (i % 2)
            tables.header[2] = tables.header[3] = DW_EH_PE_omit;
        struct nmt_rule rule = rule_at(&tables, sizeof tables, cases[i / 2].offset);
        if (memcmp(&rule, &cases[i / 2].rule, sizeof rule) != 0)
            fail_msg("%s: kind %d, CFA %+d %+d, rbp %+d", cases[i / 2].name, rule.kind,
                     rule.cfa_offset, rule.cfa_addend, rule.fp_offset);
    }
}

static void test_damaged_tables_are_read_within_bounds(void **state)
{
    (void)state;
    const struct tables whole = tables_of((const uint8_t[24]){EARLY_RETURN});
    size_t refused = 0;
    for (size_t at = 0; at < sizeof whole; at++) {
        assert_int_equal(rule_at(&whole, at, 11).kind, NMT_RULE_NONE);
        struct tables damaged = whole;
        for (unsigned value = 0; value <= UINT8_MAX; value++) {
            ((uint8_t *)&damaged)[at] = (uint8_t)value;
            refused += rule_at(&damaged, sizeof damaged, 11).kind == NMT_RULE_NONE;
        }
    }
    assert_true(refused > 10000);
}

static void test_calls_are_recognised_backwards(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        bool is_call;
        size_t bytes;
        uint8_t code[NMT_CALL_MAX_BYTES];
    } codes[] = {
        {"call rel32", true, 5, {0xe8, 1, 2, 3, 4}},
        {"call *%r10", true, 3, {0x41, 0xff, 0xd2}},
        {"call *(%rax)", true, 2, {0xff, 0x10}},
        {"call *8(%rbp)", true, 3, {0xff, 0x55, 8}},
        {"call *(%rax,%rbx,8)", true, 3, {0xff, 0x14, 0xd8}},
        {"call *8(%rsp)", true, 4, {0xff, 0x54, 0x24, 8}},
        {"call *disp32(%rip)", true, 6, {0xff, 0x15, 1, 2, 3, 4}},
        {"call *disp32(%rax)", true, 6, {0xff, 0x90, 1, 2, 3, 4}},
        {"call *disp32(,%rax,8)", true, 7, {0xff, 0x14, 0xc5, 1, 2, 3, 4}},
        {"call *disp32(%rsp)", true, 7, {0xff, 0x94, 0x24, 1, 2, 3, 4}},
        {"jmp rel32", false, 5, {0xe9, 1, 2, 3, 4}},
        {"jmp *%rax", false, 2, {0xff, 0xe0}},
        {"the middle of a call", false, 4, {0xff, 0x15, 1, 2}},
        {"a byte after a call", false, 3, {0xff, 0xd0, 0x90}},
    };
    for (size_t i = 0; i < NMT_COUNT_OF(codes); i++) {
        uint8_t code[NMT_CALL_MAX_BYTES] = {0};
        memcpy(code + sizeof code - codes[i].bytes, codes[i].code, codes[i].bytes);
        if (nmt_call_precedes(code + sizeof code) != codes[i].is_call)
            fail_msg("%s", codes[i].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rules_with_and_without_an_index),
        cmocka_unit_test(test_damaged_tables_are_read_within_bounds),
        cmocka_unit_test(test_calls_are_recognised_backwards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
