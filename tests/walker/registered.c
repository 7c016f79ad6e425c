/* Generates code that keeps no frame pointer, and registers unwind tables for it with the unwinder
 * that it is given the name of. */
#include "../cases/case.h"

#include <string.h>

struct __attribute__((packed)) table {
    unsigned char cie[24];
    uint32_t fde_bytes, cie_distance;
    uint64_t start, bytes;
    unsigned char instructions[8];
    uint32_t terminator;
};

static unsigned char *code;
static void (*register_frame)(void *), (*deregister_frame)(void *);
static size_t leaked_bytes;

static SITE void site_leaf(void)
{
    leak(leaked_bytes);
}

/* clang-format off */
#ifdef __x86_64__
#define TEXT(bytes) (const unsigned char[]){ \
    0x48, 0x83, 0xec, (bytes) - 8, /* sub $bytes - 8, %rsp */ \
    0xff, 0xd7,                    /* call *%rdi */ \
    0x48, 0x83, 0xc4, (bytes) - 8, /* add $bytes - 8, %rsp */ \
    0xc3}                          /* ret */
/* The CFA is rsp + 8, with the return address below it. */
#define CIE 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1
#define PROGRAM(bytes) 0x44, 0x0e, bytes, 0x46, 0x0e, 8
#else
#define TEXT(bytes) (const uint32_t[]){ \
    0xa9807bfd | (-(bytes) / 8 & 0x7f) << 15, /* stp x29, x30, [sp, -bytes]! */ \
    0xd280001d,                               /* mov x29, 0 */ \
    0xd63f0000,                               /* blr x0 */ \
    0xa8c07bfd | (bytes) / 8 << 15,           /* ldp x29, x30, [sp], bytes */ \
    0xd65f03c0}                               /* ret */
/* The CFA is sp. */
#define CIE 4, 0x78, 30, 0x0c, 31, 0
#define PROGRAM(bytes) 0x41, 0x0e, bytes, 0x9d, (bytes) / 8, 0x9e, (bytes) / 8 - 1
#endif
/* clang-format on */

/* Each time the same return address has a frame of another size. */
static struct table *generate(unsigned char frame_bytes)
{
    memcpy(code, (TEXT(frame_bytes)), sizeof TEXT(0));
    __builtin___clear_cache((char *)code, (char *)code + sizeof TEXT(0));
    struct table *table = mmap(NULL, PAGE, RW, ANON, -1, 0);
    CHECK(table != MAP_FAILED);
    *table = (struct table){{20, 0, 0, 0, 0, 0, 0, 0, 1, 0, CIE},
                            28,
                            28,
                            (uintptr_t)code,
                            sizeof TEXT(0),
                            {PROGRAM(frame_bytes)},
                            0};
    return table;
}

/* Often enough for the stack to be cached. */
static SITE void site_enter(size_t bytes)
{
    leaked_bytes = bytes;
    for (int i = 0; i < 1000; i++)
        ((void (*)(void (*)(void)))code)(site_leaf);
}

int main(int count, char **arguments)
{
    CHECK(count == 3);
    void *unwinder = dlopen(arguments[1], RTLD_NOW);
    const size_t offset = strcmp(arguments[2], "fde") == 0 ? sizeof((struct table *)0)->cie : 0;
    CHECK(unwinder && (register_frame = dlsym(unwinder, "__register_frame")) &&
          (deregister_frame = dlsym(unwinder, "__deregister_frame")));
    code = mmap(NULL, PAGE, RW | PROT_EXEC, ANON, -1, 0);
    CHECK(code != MAP_FAILED);

    for (unsigned char round = 0; round < 3; round++) {
        struct table *table = generate(32 + 32 * round);
        register_frame((char *)table + offset);
        site_enter(1);
        deregister_frame((char *)table + offset);
        CHECK(munmap(table, PAGE) == 0);
    }
    site_enter(20);

    /* A runtime that throws no exception gets away with this. */
    struct table *table = generate(48);
    register_frame((char *)table + offset);
    CHECK(munmap(table, PAGE) == 0);
    site_enter(300);
    return 0;
}
