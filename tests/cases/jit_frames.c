/* Generated code with no unwind tables puts garbage in the frame pointer and on the stack, then
 * calls malloc directly and through a C function. */
#include "case.h"

#include <stdint.h>
#include <string.h>

typedef void *Thunk(size_t size, void *(*callee)(size_t), uintptr_t garbage);

#ifdef __x86_64__
static const unsigned char code[] = {
    0x55,             /* push %rbp      */
    0x48, 0x89, 0xd5, /* mov  %rdx,%rbp */
    0x52, 0x52,       /* push %rdx (x2) */
    0xff, 0xd6,       /* call *%rsi     */
    0x5a, 0x5a,       /* pop  %rdx (x2) */
    0x5d,             /* pop  %rbp      */
    0xc3,             /* ret            */
};
#else
static const uint32_t code[] = {
    0xa9bf7bfd, /* stp x29, x30, [sp, -16]! */
    0xaa0203fd, /* mov x29, x2 */
    0xa9bf0be2, /* stp x2, x2, [sp, -16]! */
    0xd63f0020, /* blr x1 */
    0x910043ff, /* add sp, sp, 16 */
    0xa8c17bfd, /* ldp x29, x30, [sp], 16 */
    0xd65f03c0, /* ret */
};
#endif

SITE void *site_from_jit(size_t n)
{
    void *p = malloc(n);
    CHECK(p);
    return p;
}

SITE void site_afterwards(void)
{
    leak(31);
}

int main(void)
{
    char *text = mmap(NULL, 3 * PAGE, PROT_NONE, ANON, -1, 0);
    CHECK(text != MAP_FAILED && !mprotect(text + PAGE, PAGE, RW));
    char *entry = memcpy(text + 2 * PAGE - sizeof code, code, sizeof code);
    __builtin___clear_cache(entry, entry + sizeof code);
    CHECK(!mprotect(text + PAGE, PAGE, PROT_READ | PROT_EXEC));
    Thunk *thunk = (Thunk *)entry;
    uintptr_t loop[2] = {(uintptr_t)loop, (uintptr_t)entry + 8};
    uintptr_t wild[2] = {(uintptr_t)text, (uintptr_t)text};
    uintptr_t garbage[] = {0,
                           1,
                           0xdeadbeefdeadbeef,
                           UINTPTR_MAX - 7,
                           (uintptr_t)text,
                           (uintptr_t)text + 2 * PAGE - 8,
                           (uintptr_t)loop,
                           (uintptr_t)wild,
                           (uintptr_t)loop + 3,
                           (uintptr_t)loop + 0x3ff0};
    for (int i = 0; i < 100; i++) {
        void *p = thunk(500, malloc, garbage[i % 10]);
        CHECK(p);
        free(p);
        thunk(30, site_from_jit, garbage[i % 10]);
    }
    CHECK(!munmap(text, 3 * PAGE));
    site_afterwards();
    puts("expect malloc site_from_jit 3000 100");
    puts("expect malloc site_afterwards 31 1");
    puts("ok");
}
