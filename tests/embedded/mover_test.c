#include "patch/move.h"
#include "report/symbols/x86_64/code_file.h"
#include "stepper.h"

#include "base/compiler.h"
#include "base/hash.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

#define CODE(text) (const uint8_t *)(text), sizeof(text) - 1

static void test_each_kind_of_start(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        const uint8_t *code;
        size_t bytes;
        enum verdict verdict;
    } cases[] = {
        {"pushes", CODE("\x41\x57\x41\x56\x55\x53"), MOVE_RIGHT},
        {"endbr64", CODE("\xf3\x0f\x1e\xfa\x53"), MOVE_RIGHT},
        {"load by rip", CODE("\x48\x8b\x05\x00\x00\x01\x00"), MOVE_RIGHT},
        {"rip and an immediate", CODE("\x83\x3d\x00\x00\x01\x00\x07"), MOVE_RIGHT},
        {"its own address", CODE("\x48\x8d\x05\xf9\xff\xff\xff"), MOVE_RIGHT},
        {"short branch", CODE("\x48\x85\xff\x74\x40"), MOVE_RIGHT},
        {"three branches", CODE("\x74\x40\x78\x80\x72\x10"), MOVE_RIGHT},
        {"call", CODE("\x53\xe8\x00\x10\x00\x00"), MOVE_RIGHT},
        {"call through the GOT", CODE("\x53\xff\x15\x00\x01\x00\x00"), MOVE_RIGHT},
        {"call through a register", CODE("\x53\x55\x50\xff\xd0"), MOVE_RIGHT},
        {"return, then padding", CODE("\xc3\xcc\xcc\xcc\xcc"), MOVE_RIGHT},
        {"too short", CODE("\x31\xc0\xc3"), MOVE_REFUSED},
        {"loop", CODE("\x90\xff\xcf\x75\xfc"), MOVE_REFUSED},
        {"jrcxz", CODE("\xe3\x40\x90\x90\x90"), MOVE_REFUSED},
        {"early call", CODE("\xff\xd0\x90\x90\x90"), MOVE_REFUSED},
        {"call through the stack", CODE("\x90\xff\x54\x24\x08"), MOVE_REFUSED},
        {"reads itself", CODE("\x8b\x05\xfa\xff\xff\xff"), MOVE_REFUSED},
        {"address relative to eip", CODE("\x67\x8d\x3d\xff\xff\xff\xff"), MOVE_REFUSED},
        {"breakpoint", CODE("\xcc\x90\x90\x90\x90"), MOVE_REFUSED},
    };
    for (size_t i = 0; i < NMT_COUNT_OF(cases); i++)
        for (uint64_t seed = 0; seed < 16; seed++)
            if (step_original_and_moved(cases[i].code, cases[i].bytes, seed) != cases[i].verdict)
                fail_msg("%s, with seed %d", cases[i].name, (int)seed);
}

static void count_verdict(const uint8_t *code, size_t bytes, uint64_t seed, size_t counts[3])
{
    enum verdict verdict = step_original_and_moved(code, bytes, seed);
    for (size_t i = 0; verdict == MOVE_WRONG && i < NMT_MIN(bytes, NMT_MAX_DISPLACED_BYTES); i++)
        print_error("%02x%s", code[i],
                    i + 1 < NMT_MIN(bytes, NMT_MAX_DISPLACED_BYTES) ? " " : "\n");
    counts[verdict]++;
}

static void test_random_bytes(void **state)
{
    (void)state;
    size_t counts[3] = {0};
    for (uint64_t seed = 1; seed <= 10000; seed++) {
        const uint64_t code[3] = {nmt_mix(seed), nmt_mix(~seed), nmt_mix(seed << 32)};
        count_verdict((const uint8_t *)code, sizeof code, seed, counts);
    }
    assert_int_equal(counts[MOVE_WRONG], 0);
    assert_true(counts[MOVE_RIGHT] > 2000);
}

/* The unwind tables list every function, also those that have no symbol. */
static void test_every_function_of(void **library)
{
    struct link_map *map = NULL;
    void *handle = dlopen(*library, RTLD_LAZY);
    assert_true(handle != NULL && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0);
    int fd = open(map->l_name, O_RDONLY);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    struct nmt_code_file *file = nmt_code_file_open(elf);
    assert_non_null(file);
    size_t counts[3] = {0}, too_short = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++) {
        const uint64_t end = segment.p_flags & PF_X ? segment.p_vaddr + segment.p_filesz : 0;
        for (uint64_t at = segment.p_vaddr; at < end;) {
            const struct nmt_function function = nmt_code_file_function(file, at);
            if (function.end != 0 && function.end - at < NMT_JUMP_BYTES)
                too_short++;
            else if (function.end != 0)
                count_verdict(nmt_code_file_bytes(file, at).at, function.end - at, at >> 4, counts);
            at = NMT_MAX(at + 1, function.end);
        }
    }
    print_message("%s: %zu moved, %zu refused, %zu shorter than a jump\n", (const char *)*library,
                  counts[MOVE_RIGHT], counts[MOVE_REFUSED], too_short);
    assert_int_equal(counts[MOVE_WRONG], 0);
    assert_true(counts[MOVE_RIGHT] > 1000 && counts[MOVE_REFUSED] < counts[MOVE_RIGHT] / 50);
    nmt_code_file_close(file);
    elf_end(elf);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_kind_of_start),
        cmocka_unit_test(test_random_bytes),
        cmocka_unit_test_prestate(test_every_function_of, "libc.so.6"),
        cmocka_unit_test_prestate(test_every_function_of, "libstdc++.so.6"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
