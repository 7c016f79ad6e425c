/* Allocates beneath generated code that is named, moved, replaced and dropped. */
#include "../cases/case.h"

#include <nmt/code.h>

#include <string.h>

typedef void thunk(size_t bytes, void *callee, void *callees_callee);

#ifdef __x86_64__
static const unsigned char code[] = {
    0x55,             /* push %rbp */
    0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
    0x48, 0x89, 0xf0, /* mov %rsi, %rax */
    0x48, 0x89, 0xd6, /* mov %rdx, %rsi */
    0xff, 0xd0,       /* call *%rax */
    0x5d,             /* pop %rbp */
    0xc3,             /* ret */
};
#else
static const uint32_t code[] = {
    0xa9be7bfd, /* stp x29, x30, [sp, -32]! */
    0x910003fd, /* mov x29, sp */
    0xaa0103e3, /* mov x3, x1 */
    0xaa0203e1, /* mov x1, x2 */
    0xd63f0060, /* blr x3 */
    0xa8c27bfd, /* ldp x29, x30, [sp], 32 */
    0xd65f03c0, /* ret */
};
#endif

static SITE void site_leaf(size_t bytes)
{
    leak(bytes);
}

static SITE void site_enter(char *outer, char *inner, size_t bytes)
{
    ((thunk *)outer)(bytes, inner, site_leaf);
    KEEP(0);
}

int main(int argc, char **argv)
{
    static char in_own_data[128 << 10];
    char *outer = argc > 1 ? in_own_data + (-(uintptr_t)in_own_data & (PAGE - 1))
                           : mmap(NULL, PAGE, RW, ANON, -1, 0);
    char *first = outer + 64, *second = outer + 128, path[64];
    for (char *copy = outer; copy <= second; copy += 64)
        memcpy(copy, code, sizeof code);
    __builtin___clear_cache(outer, second + sizeof code);
    CHECK(mprotect(outer, PAGE, PROT_READ | PROT_EXEC) == 0);

    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx from the map\n", (uintptr_t)outer, sizeof code);
    CHECK(fclose(map) == 0);
    puts(path);

    CHECK(nmt_code_register(first, sizeof code, "jit:one") == NMT_OK);
    site_enter(outer, first, 1);
    CHECK(nmt_code_move(first, second) == NMT_OK);
    site_enter(outer, second, 20);
    CHECK(nmt_code_register(second, sizeof code, "jit:two") == NMT_OK);
    site_enter(outer, second, 300);
    CHECK(nmt_code_drop(second) == NMT_OK);
    site_enter(outer, second, 4000);
    KEEP(argv);
}
