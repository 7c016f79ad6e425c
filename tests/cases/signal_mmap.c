/* A timer's handler maps and unmaps on a small alternate stack while the main flow does
 * the same. First only the handler keeps mappings, then only the main flow does. */
#include "case.h"

#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/time.h>

enum { HITS = 300 };
static volatile sig_atomic_t hits, handler_keeps = 1, armed;
static size_t page;

static void arm(void)
{
    struct itimerval once = {.it_value = {0, 100}};
    armed = 1;
    setitimer(ITIMER_REAL, &once, NULL);
}

SITE void site_handler(int sig)
{
    int saved = errno;
    char *p = mmap(NULL, 2 * page, RW, ANON, -1, 0);
    CHECK(sig == SIGALRM && p != MAP_FAILED);
    CHECK(!munmap(p, handler_keeps && hits < HITS ? page : 2 * page));
    hits++;
    armed = 0;
    errno = saved;
}

static void step(int keep)
{
    if (!armed)
        arm(); /* from here, so that a slow handler cannot starve the main flow */
    char *p = mmap(NULL, 3 * page, PROT_NONE, ANON, -1, 0);
    CHECK(p != MAP_FAILED && !mprotect(p, page, RW));
    CHECK(keep ? !munmap(p + 2 * page, page) : !munmap(p, 3 * page));
    void *block = malloc(100);
    KEEP(block);
    free(block);
}

SITE void site_interrupted(void)
{
    for (int i = 0; i < 3000; i++)
        step(i % 10 == 0);
    KEEP(0);
}

static size_t signal_frame_bytes(void)
{
#ifdef _SC_MINSIGSTKSZ
    return sysconf(_SC_MINSIGSTKSZ);
#else
    return getauxval(51 /* AT_MINSIGSTKSZ */) ?: SIGSTKSZ;
#endif
}

int main(void)
{
    page = PAGE;
    size_t size = (signal_frame_bytes() + 8192 + page - 1) / page * page;
    char *base = mmap(NULL, size + 2 * page, PROT_NONE, ANON, -1, 0);
    CHECK(base != MAP_FAILED && !mprotect(base + page, size, RW));
    stack_t stack = {.ss_sp = base + page, .ss_size = size};
    struct sigaction sa = {.sa_handler = site_handler, .sa_flags = SA_ONSTACK | SA_RESTART};
    CHECK(!sigaltstack(&stack, NULL) && !sigaction(SIGALRM, &sa, NULL));
    while (hits < HITS)
        step(0);
    handler_keeps = 0;
    site_interrupted();
    signal(SIGALRM, SIG_IGN);
    printf("expect mmap site_handler %zu %zu\n", HITS * page, HITS * page);
    printf("expect mmap site_interrupted %zu %zu\n", 600 * page, 300 * page);
    puts("ok");
}
