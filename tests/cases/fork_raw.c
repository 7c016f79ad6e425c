/* A single-threaded program makes children with _Fork, clone() and the raw system call,
 * none of which run atfork handlers. They allocate and free; the parent's numbers stay. */
#include "case.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#if GLIBC_BEFORE(34)
#define _Fork fork /* NOLINT: glibc's name */
#endif

enum { N = 50 };
static void *blocks[N], *region;

SITE void site_region(void)
{
    CHECK((region = mmap(NULL, 4 * PAGE, RW, ANON, -1, 0)) != MAP_FAILED);
}

SITE void site_kept(void)
{
    for (int i = 0; i < N; i++)
        CHECK(blocks[i] = malloc(91));
    site_region();
    KEEP(0);
}

SITE void site_child_only(void)
{
    for (int i = 0; i < 2000; i++) {
        leak(778);
    }
}

static int child(void *arg)
{
    for (int i = 0; i < N; i++)
        free(blocks[i]);
    CHECK(!munmap(region, 4 * PAGE));
    site_child_only();
    _exit(arg != NULL);
}

int main(void)
{
    static _Alignas(64) char stack[256 << 10];
    pid_t pid;
    site_kept();
    if ((pid = _Fork()) == 0)
        child(NULL);
    wait_ok(pid);
    wait_ok(clone(child, stack + sizeof stack, SIGCHLD, NULL));
    if ((pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0)
        child(NULL);
    wait_ok(pid);
    site_kept();
    printf("expect malloc site_kept %d %d\n", 2 * 91 * N, 2 * N);
    printf("expect mmap site_region %zu %zu\n", 8 * PAGE, 8 * PAGE);
    puts("expect malloc site_child_only 0 0");
    puts("ok");
}
