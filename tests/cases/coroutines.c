/* Coroutines allocate on 32 KiB stacks with guard pages at both ends, move between threads
 * while suspended, and have their stacks unmapped and replaced. */
#include "case.h"

#include <pthread.h>
#include <ucontext.h>

enum { N = 16, STEPS = 4, GENERATIONS = 5 };
static ucontext_t scheduler, contexts[N];

SITE void site_leaf(void)
{
    leak(98);
}

SITE void site_scheduler_own(void)
{
    leak(99);
}

SITE void site_coroutine(int me)
{
    for (int i = 0; i < STEPS; i++) {
        void *volatile across = malloc(1000);
        site_leaf();
        CHECK(!swapcontext(&contexts[me], &scheduler));
        free(across);
    }
    KEEP(0);
}

static void *resume_all(void *arg)
{
    for (volatile int i = 0; i < N; i++) {
        CHECK(!swapcontext(&scheduler, &contexts[i]));
        site_scheduler_own();
    }
    return arg;
}

static char *create(int i, size_t size)
{
    char *base = mmap(NULL, size + 2 * PAGE, PROT_NONE, ANON, -1, 0);
    CHECK(base != MAP_FAILED && !mprotect(base + PAGE, size, RW));
    CHECK(!getcontext(&contexts[i]));
    contexts[i].uc_stack = (stack_t){.ss_sp = base + PAGE, .ss_size = size};
    contexts[i].uc_link = &scheduler;
    makecontext(&contexts[i], (void (*)(void))site_coroutine, 1, i);
    return base;
}

int main(void)
{
    for (int g = 0; g < GENERATIONS; g++) {
        char *stacks[N];
        size_t size = (32768 + PAGE - 1) / PAGE * PAGE + g % 2 * PAGE;
        for (int i = 0; i < N; i++)
            stacks[i] = create(i, size);
        for (int step = 0; step <= STEPS; step++) {
            pthread_t t;
            if (step % 2)
                CHECK(!pthread_create(&t, NULL, resume_all, NULL) && !pthread_join(t, NULL));
            else
                resume_all(NULL);
        }
        for (int i = 0; i < N; i++)
            CHECK(!munmap(stacks[i], size + 2 * PAGE));
    }
    int kept = GENERATIONS * N * STEPS, own = GENERATIONS * N * (STEPS + 1);
    printf("expect malloc site_leaf %d %d\n", 98 * kept, kept);
    printf("expect malloc site_coroutine %d %d\n", 98 * kept, kept);
    printf("expect malloc site_scheduler_own %d %d\n", 99 * own, own);
    puts("ok");
}
