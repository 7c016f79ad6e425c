/* Every row of the unwind tables of real libraries, as libdw reads it and as we do. Both readings
 * are applied to the same made-up registers and memory, and must find the same caller. */
#include "arch/common/cfi.h"
#include "cpu.h"
#include "os/os.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

enum { FP = NMT_DWARF_FP, SP = NMT_DWARF_SP, RA = NMT_DWARF_RA };
#define FP_VALUE UINT64_C(0x7000100000)
#define RA_VALUE UINT64_C(0x7000200000) /* in the link register */
#define SP_VALUE UINT64_C(0x7000000000)

struct caller {
    bool known;
    uint64_t cfa, fp, ra;
};

static size_t rows_of_kind[NMT_RULE_NONE + 1];

static uint64_t memory(uint64_t address)
{
    return address * UINT64_C(0x9e3779b97f4a7c15);
}

static struct caller apply_rule(struct nmt_rule rule)
{
    bool from_fp = rule.kind == NMT_RULE_FP || rule.kind == NMT_RULE_REALIGNED;
    uint64_t cfa = (from_fp ? FP_VALUE : SP_VALUE) + (uint64_t)rule.cfa_offset;
    if (rule.kind == NMT_RULE_REALIGNED || rule.kind == NMT_RULE_SP_SAVED)
        cfa = memory(cfa) + (uint64_t)rule.cfa_addend;
    uint64_t fp = rule.kind == NMT_RULE_REALIGNED ? memory(FP_VALUE)
                  : rule.fp_offset                ? memory(cfa + (uint64_t)rule.fp_offset)
                                                  : FP_VALUE;
    uint64_t ra = rule.ra_offset ? memory(cfa + (uint64_t)rule.ra_offset) : RA_VALUE;
    return (struct caller){rule.kind < NMT_RULE_SIGNAL, cfa, fp, ra};
}

static uint64_t register_value(uint64_t number, uint64_t pc, struct caller *caller)
{
    caller->known &= number == FP || number == SP || number == RA;
    return number == FP ? FP_VALUE : number == SP ? SP_VALUE : pc;
}

static uint64_t combine(uint8_t atom, uint64_t left, uint64_t right, struct caller *caller)
{
    caller->known &=
        atom == DW_OP_plus || atom == DW_OP_and || atom == DW_OP_ge || atom == DW_OP_shl;
    return atom == DW_OP_plus  ? left + right
           : atom == DW_OP_and ? left & right
           : atom == DW_OP_ge  ? left >= right
                               : left << (right & 63);
}

static uint64_t evaluate(const Dwarf_Op *ops, size_t count, uint64_t pc, struct caller *caller)
{
    uint64_t stack[32] = {0}, *top = stack + 8;
    for (const Dwarf_Op *op = ops; op < ops + count && caller->known; op++) {
        if (op->atom == DW_OP_call_frame_cfa) {
            *++top = caller->cfa;
        } else if (op->atom == DW_OP_bregx) {
            *++top = register_value(op->number, pc, caller) + op->number2;
        } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
            *++top = register_value(op->atom - DW_OP_breg0, pc, caller) + op->number;
        } else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
            *++top = op->atom - DW_OP_lit0;
        } else if (op->atom == DW_OP_plus_uconst) {
            *top += op->number;
        } else if (op->atom == DW_OP_deref) {
            *top = memory(*top);
        } else {
            top--;
            *top = combine(op->atom, top[0], top[1], caller);
        }
    }
    return *top;
}

/* False if the register has no saved copy. */
static bool read_saved(Dwarf_Frame *frame, int number, struct caller *caller, uint64_t *value)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    assert_int_equal(dwarf_frame_register(frame, number, storage, &ops, &count), 0);
    if (count)
        *value = memory(evaluate(ops, count, 0, caller));
    return count > 0;
}

static bool is_saved_at_offset(Dwarf_Frame *frame, int number)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    return dwarf_frame_register(frame, number, storage, &ops, &count) == 0 && ops == storage;
}

static bool is_unchanged(Dwarf_Frame *frame, int number)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    return dwarf_frame_register(frame, number, storage, &ops, &count) == 0 && ops == NULL;
}

static bool agrees(Dwarf_Frame *frame, uint64_t pc, struct nmt_rule rule)
{
    bool is_signal;
    dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0)
        return true; /* a register after an expression: libgcc accepts that, libdw does not */
    struct caller theirs = {.known = true, .fp = FP_VALUE, .ra = RA_VALUE}, ours = apply_rule(rule);
    theirs.cfa = evaluate(ops, count, pc, &theirs);
    read_saved(frame, FP, &theirs, &theirs.fp);
    if (!read_saved(frame, RA, &theirs, &theirs.ra) && !is_unchanged(frame, RA))
        return rule.kind == NMT_RULE_OUTERMOST;
    if (NMT_HAS_LINK_REGISTER && theirs.ra == memory(theirs.cfa + 8))
        theirs.cfa += 16; /* lazy binding: see arch/aarch64/cfi_rule.c */
    if (is_signal)
        return rule.kind == NMT_RULE_SIGNAL;
    if (ours.known)
        return theirs.known && ours.cfa == theirs.cfa && ours.fp == theirs.fp &&
               ours.ra == theirs.ra;

    /* No rule is right only for a row that none of the kinds can express. */
    bool cfa_through_fp = ops[0].atom == DW_OP_breg0 + FP && ops[count - 1].atom != DW_OP_deref;
    bool fp_far_from_cfa =
        theirs.fp != FP_VALUE && ops[0].atom != DW_OP_breg0 + FP && !is_saved_at_offset(frame, FP);
    bool is_ra_astray = NMT_HAS_LINK_REGISTER
                            ? theirs.ra != RA_VALUE && !is_saved_at_offset(frame, RA)
                            : theirs.ra != memory(theirs.cfa - 8);
    return rule.kind == NMT_RULE_NONE &&
           (!theirs.known || is_ra_astray || cfa_through_fp || fp_far_from_cfa);
}

/* Checks the first and last address of each row, and every address of a short one. */
static size_t compare_code(Dwarf_CFI *cfi, const struct nmt_unwind_tables *tables,
                           const struct link_map *map, uint64_t pc, uint64_t end)
{
    size_t rows = 0;
    for (uint64_t row_end; pc < end; pc = row_end) {
        Dwarf_Frame *frame;
        row_end = pc + 1;
        if (dwarf_cfi_addrframe(cfi, pc, &frame) != 0)
            continue;
        dwarf_frame_info(frame, NULL, &row_end, NULL);
        row_end = NMT_MAX(row_end, pc + 1);
        for (uint64_t at = pc; at < row_end;
             at = at == pc + 32 ? NMT_MAX(at + 1, row_end - 1) : at + 1) {
            struct nmt_rule rule = nmt_cfi_rule(tables, map->l_addr + at);
            if (!agrees(frame, at, rule))
                fail_msg("%s+%#lx: kind %d, CFA %+d %+d, fp %+d", map->l_name, at, rule.kind,
                         rule.cfa_offset, rule.cfa_addend, rule.fp_offset);
            rows_of_kind[rule.kind] += at == pc;
        }
        rows++;
        free(frame);
    }
    return rows;
}

static void test_library(void **state)
{
    void *handle = dlopen(*state, RTLD_LAZY);
    if (!handle)
        skip();
    struct link_map *map;
    struct nmt_os_module module;
    assert_int_equal(dlinfo(handle, RTLD_DI_LINKMAP, &map), 0);
    assert_true(nmt_os_find_module((uintptr_t)map->l_ld, &module));
    struct nmt_unwind_tables tables = {
        module.unwind_index, module.unwind_start, module.unwind_end, 0, 0, NULL, 0};

    int file = open(map->l_name, O_RDONLY);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    assert_non_null(cfi);
    size_t rows = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            rows +=
                compare_code(cfi, &tables, map, segment.p_vaddr, segment.p_vaddr + segment.p_memsz);
    print_message("%s: %zu rows\n", map->l_name, rows);
    assert_true(rows > 0);
    dwarf_cfi_end(cfi);
    elf_end(elf);
    close(file);
}

static void test_the_common_kinds_were_met(void **state)
{
    (void)state;
    assert_true(rows_of_kind[NMT_RULE_SP] > 10000);
    assert_true(rows_of_kind[NMT_RULE_FP] > 100);
    assert_true(rows_of_kind[NMT_RULE_SIGNAL] > 0 || NMT_HAS_LINK_REGISTER); /* not in libc there */
    assert_true(rows_of_kind[NMT_RULE_OUTERMOST] > 0);
    assert_true(rows_of_kind[NMT_RULE_NONE] > 0);
}

#define LIBRARY(name)                                                                              \
    {                                                                                              \
        name, test_library, NULL, NULL, (void *)(name)                                             \
    }

/* An argument names a further library to compare. */
int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        LIBRARY("libc.so.6"),
        LIBRARY(LD_SO),
        LIBRARY("libstdc++.so.6"),
        LIBRARY("libcrypto.so.3"),
        LIBRARY("libgcrypt.so.20"),
        LIBRARY(argc > 1 ? argv[1] : "libmvec.so.1"),
        cmocka_unit_test(test_the_common_kinds_were_met),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
