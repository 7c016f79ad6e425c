/* Successful allocator and mapping calls leave errno alone, on new stacks and new
 * threads too; failing ones set it; a pending dlerror message survives them all. */
#include "case.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#define MARK        (*(volatile int *)&errno)
#define QUIET(call) (MARK = 12345, (void)(call), CHECK(MARK == 12345))

SITE void site_calls(int depth)
{
    void *volatile p;
    size_t page = PAGE;
    QUIET(p = malloc(50));
    QUIET(p = realloc(p, 5000));
    QUIET(free(p));
    QUIET(p = calloc(1, 1 << 20));
    QUIET(free(p));
    QUIET(p = mmap(NULL, page, RW, ANON, -1, 0));
    QUIET(mprotect(p, page, PROT_READ));
    QUIET(munmap(p, page));
    QUIET(p = aligned_alloc(64, 64));
    MARK = 0;
    CHECK(!(p = malloc(too_big)) && MARK == ENOMEM);
    CHECK(mmap(NULL, 0, RW, ANON, -1, 0) == MAP_FAILED && MARK == EINVAL);
    if (depth)
        site_calls(depth - 1);
    KEEP(0);
}

static void *run(void *arg)
{
    CHECK(!dlsym(RTLD_DEFAULT, "no_such_symbol_anywhere"));
    site_calls(19);
    const char *message = dlerror();
    CHECK(message && strstr(message, "no_such_symbol_anywhere"));
    return arg;
}

static void *first_call(void *arg)
{
    site_calls(19);
    return arg;
}

int main(void)
{
    pthread_t t;
    CHECK(!dlerror());
    run(NULL);
    CHECK(!pthread_create(&t, NULL, run, NULL) && !pthread_join(t, NULL));
    CHECK(!pthread_create(&t, NULL, first_call, NULL) && !pthread_join(t, NULL));
    puts("expect malloc site_calls 3840 60");
    puts("ok");
}
