/* Fibers whose memory changes after nmt has learnt their bounds. */
#include "program.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

static const size_t page = 4096;
static int frames;
static void (*leaf)(void) = churn;

/* Each frame takes about a page. */
static SITE void descend(int left)
{
    volatile char padding[4000];
    padding[0] = 0;
    if (left > 0)
        descend(left - 1);
    else
        leaf();
    padding[1] = padding[0];
}

static void work(void)
{
    for (int i = 0; i < 4; i++)
        descend(frames);
}

static void other_work(void)
{
    for (int i = 0; i < 5; i++)
        descend(frames);
}

static void run(char *stack, size_t bytes, int depth, void (*body)(void))
{
    static ucontext_t fiber, origin;
    frames = depth;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    fiber.uc_link = &origin;
    makecontext(&fiber, body, 0);
    swapcontext(&origin, &fiber);
}

/* One large stack becomes two, each below a guard page. */
static void split(char *memory)
{
    run(memory, 32 * page, 20, work);
    REQUIRE(mprotect(memory + 15 * page, page, PROT_NONE) == 0);
    REQUIRE(mprotect(memory + 31 * page, page, PROT_NONE) == 0);
    run(memory, 15 * page - 2048, 2, work);
}

static void split_block(void)
{
    split(aligned_alloc(page, 32 * page));
}

static void split_static(void)
{
    static _Alignas(4096) char memory[32 * 4096];
    split(memory);
}

/* Two cached stacks differ in an outer frame, which is then out of reach. */
static void shorten_cached(void)
{
    char *memory = aligned_alloc(page, 32 * page);
    for (int i = 0; i < 400; i++)
        run(memory, 32 * page, 20, i % 2 ? work : other_work);
    REQUIRE(mprotect(memory + 31 * page, page, PROT_NONE) == 0);
    run(memory, 32 * page - (size_t)17 * 4016, 3, work);
}

static char *mapping;
static atomic_int request; /* 1 to unmap the upper half, 2 to end */

static void *unmap_on_request(void *unused)
{
    for (int seen; (seen = request) != 2; sched_yield()) {
        if (seen == 1) {
            CHECK(munmap(mapping + 16 * page, 16 * page) == 0);
            request = 0;
        }
    }
    return unused;
}

/* Allocates as soon as the kernel has taken the pages, while munmap() may not have returned. */
static void churn_during_unmap(void)
{
    leaf = churn;
    request = 1;
    while (syscall(SYS_rt_sigprocmask, -1, mapping + 31 * page, NULL, 8) != 0 && errno != EFAULT) {
    }
    churn();
}

static void race_with_unmap(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    pthread_t thread = start_thread(unmap_on_request, NULL);
    mapping = mmap(NULL, 32 * page, PROT_NONE, flags, -1, 0);
    for (volatile int i = 0; i < 300; i++) {
        CHECK(mmap(mapping, 32 * page, PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1, 0) ==
              mapping);
        run(mapping, 32 * page, 20, work);
        leaf = churn_during_unmap;
        run(mapping, 15 * page - 2048, 2, work);
        while (request != 0)
            sched_yield();
    }
    request = 2;
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {{"block", split_block},
                                        {"static", split_static},
                                        {"cached", shorten_cached},
                                        {"race", race_with_unmap}};
    return perform(steps, COUNT_OF(steps), argc, argv);
}
