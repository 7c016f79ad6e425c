/* Allocates beneath frames that are hard to unwind: alloca, VLA, over-aligned, both at once,
 * 1 MiB large, a libc callback, a signal frame, and a call that is a function's last instruction.
 */
#include "case.h"

#include <alloca.h>
#include <setjmp.h>
#include <signal.h>

static jmp_buf landing;

SITE void leaf(void)
{
    leak(10);
}

SITE void with_alloca(int n)
{
    char *p = alloca(n);
    KEEP(p);
    leaf();
    KEEP(p);
}

SITE void with_vla(int n)
{
    char a[n];
    KEEP(a);
    leaf();
    KEEP(a);
}

SITE void with_alignment(void)
{
    _Alignas(256) char a[256];
    KEEP(a);
    leaf();
    KEEP(a);
}

SITE void with_big_frame(void)
{
    char a[1 << 20];
    KEEP(a);
    leaf();
    KEEP(a);
}

/* On x86-64 this frame is described by a DWARF expression. */
SITE void with_both(int n, long a, long b, long c, long d, long e, long on_stack)
{
    _Alignas(64) char aligned[64];
    char *p = alloca(n);
    KEEP(aligned);
    KEEP(p);
    leaf();
    KEEP(aligned);
    KEEP(a + b + c + d + e + on_stack);
}

static int compare(const void *a, const void *b)
{
    leaf();
    return *(const int *)a - *(const int *)b;
}

static void on_signal(int sig)
{
    leaf();
    KEEP(sig);
}

SITE __attribute__((noreturn)) void never_returns(void)
{
    leaf();
    longjmp(landing, 1);
}

SITE void site_alloca(int n)
{
    with_alloca(n);
    KEEP(0);
}

SITE void site_vla(int n)
{
    with_vla(n);
    KEEP(0);
}

SITE void site_aligned(int n)
{
    char a[n];
    KEEP(a);
    with_alignment();
    KEEP(a);
}

SITE void site_both(int n)
{
    char a[n];
    KEEP(a);
    with_both(n, 1, 2, 3, 4, 5, 6);
    KEEP(a);
}

SITE void site_big_frame(void)
{
    with_big_frame();
    KEEP(0);
}

SITE void site_callback(void)
{
    int a[] = {2, 1};
    qsort(a, 2, sizeof *a, compare);
    KEEP(a);
}

SITE void site_signal(void)
{
    CHECK(!raise(SIGUSR1));
}

SITE void site_last_call(void)
{
    never_returns();
}

SITE void catch_jump(void)
{
    if (!setjmp(landing))
        site_last_call();
}

int main(void)
{
    const char *names[] = {"alloca",    "vla",      "aligned", "both",
                           "big_frame", "callback", "signal",  "last_call"};
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < 50; i++) {
        int n = 1 + i * 997 % 9000;
        site_alloca(n);
        site_vla(n);
        site_aligned(n);
        site_both(n);
        site_big_frame();
        site_callback();
        site_signal();
        catch_jump();
    }
    for (int i = 0; i < 8; i++)
        printf("expect malloc site_%s 500 50\n", names[i]);
    puts("ok");
}
