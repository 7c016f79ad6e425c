/* Stacks on fibers: they are right, they need no system call once known, and what nmt remembers of
 * a fiber never leads it into memory that has gone. */
#include "stack/fibers.h"
#include "stack/modules.h"
#include "stack/site.h"

#include <nmt/nmt.h>

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cmocka.h>

enum { PAGE = NMT_OS_MAX_PAGE_BYTES, STACK_BYTES = 64 * PAGE, DEEP = 100, ROUNDS = 2000 };

static unsigned probes;

bool __real_nmt_os_is_readable(uintptr_t address); /* NOLINT */
bool __wrap_nmt_os_is_readable(uintptr_t address); /* NOLINT */
bool __wrap_nmt_os_is_readable(uintptr_t address)  /* NOLINT */
{
    probes++;
    return __real_nmt_os_is_readable(address);
}

static __attribute__((noinline)) nmt_ticket descend(int frames)
{
    volatile char padding[200];
    padding[0] = 0;
    nmt_ticket ticket = frames > 0 ? descend(frames - 1) : nmt_charge(NMT_ALL, 1);
    return ticket + (nmt_ticket)padding[0];
}

static struct {
    int frames, rounds;
    nmt_ticket ticket;
    unsigned late_probes; /* in the second half of the rounds */
    bool has_one_site;
} job;

static void work(void)
{
    job.has_one_site = true;
    for (volatile int round = 0; round < job.rounds; round++) {
        unsigned before = probes;
        nmt_ticket ticket = descend(job.frames);
        job.has_one_site &= round == 0 || ticket == job.ticket;
        job.ticket = ticket;
        job.late_probes += round >= job.rounds / 2 ? probes - before : 0;
    }
}

/* Returns how many frames the site has beyond those asked for. */
static int run_fiber(char *stack, size_t bytes, int frames, int rounds)
{
    static ucontext_t fiber, origin;
    job.frames = frames;
    job.rounds = rounds;
    job.late_probes = 0;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    fiber.uc_link = &origin;
    makecontext(&fiber, work, 0);
    swapcontext(&origin, &fiber);
    assert_true(job.has_one_site);
    return (int)nmt_site_record(job.ticket)->facts.depth - frames;
}

static char *map(size_t bytes)
{
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(start, MAP_FAILED);
    return start;
}

/* What the shim does at its start and around mprotect(). Without it, every walk checks its pages.
 */
static int watch_as_the_shim_does(void **state)
{
    (void)state;
    nmt_modules_watch_loader();
    return 0;
}

static void hide(char *page)
{
    nmt_fibers_unmapping_begin();
    assert_int_equal(mprotect(page, PAGE, PROT_NONE), 0);
    nmt_fibers_unmapping_end();
}

static void test_without_the_shim_no_page_is_trusted(void **state)
{
    (void)state;
    char *block = nmt_aligned_alloc(NMT_ALL, PAGE, STACK_BYTES);
    int extra = run_fiber(block, STACK_BYTES, DEEP, ROUNDS);
    assert_int_equal(mprotect(block + STACK_BYTES - PAGE, PAGE, PROT_NONE), 0);
    for (int frames = 0; frames <= DEEP; frames++)
        assert_int_equal(run_fiber(block, STACK_BYTES - PAGE, frames, 3), extra);
    mprotect(block, STACK_BYTES, PROT_READ | PROT_WRITE);
    nmt_free(block);
}

static void test_a_known_stack_needs_no_system_call(void **state)
{
    (void)state;
    static char in_the_program[STACK_BYTES];
    char *region = map(STACK_BYTES), *unknown = map(STACK_BYTES);
    nmt_region_reserve_and_commit(NMT_ALL, region, STACK_BYTES);
    char *stacks[] = {unknown, region, nmt_malloc(NMT_ALL, STACK_BYTES), in_the_program};
    nmt_ticket first = NMT_NO_TICKET;
    for (size_t i = 0; i < NMT_COUNT_OF(stacks); i++) {
        assert_in_range(run_fiber(stacks[i], STACK_BYTES, DEEP, ROUNDS), 2, 4);
        assert_int_equal(job.late_probes == 0, stacks[i] != unknown);
        first = first ?: job.ticket;
        assert_int_equal(job.ticket, first);
    }
    nmt_region_release(region, STACK_BYTES);
    nmt_free(stacks[2]);
}

/* A stack with another top takes the place of one, and the pages above it are gone. */
static void test_a_stack_that_is_replaced(void **state)
{
    (void)state;
    for (int is_tracked = 0; is_tracked < 2; is_tracked++) {
        char *stack = map(STACK_BYTES);
        if (is_tracked)
            nmt_region_reserve_and_commit(NMT_ALL, stack, STACK_BYTES);
        int extra = run_fiber(stack, STACK_BYTES, DEEP, ROUNDS);
        for (size_t bytes = STACK_BYTES - PAGE; bytes >= STACK_BYTES - 8 * PAGE; bytes -= PAGE) {
            if (is_tracked)
                nmt_region_uncommit(stack + bytes, PAGE);
            hide(stack + bytes);
            for (int frames = 0; frames <= DEEP; frames++)
                assert_int_equal(run_fiber(stack, bytes, frames, 3), extra);
        }
        if (is_tracked)
            nmt_region_release(stack, STACK_BYTES);
    }
}

/* nmt knows the block, and nothing of the guard pages in it. */
static void test_many_stacks_in_one_block(void **state)
{
    (void)state;
    enum { STACKS = 8, EACH_BYTES = 12 * PAGE };
    char *block = nmt_aligned_alloc(NMT_ALL, PAGE, (size_t)STACKS * EACH_BYTES);
    for (size_t i = 1; i <= STACKS; i++)
        hide(block + i * EACH_BYTES - PAGE);
    for (int round = 0; round < 4 * STACKS; round++) {
        char *stack = block + (size_t)(round % STACKS) * EACH_BYTES;
        assert_in_range(run_fiber(stack, EACH_BYTES - PAGE, round * 37 % DEEP, 500), 2, 4);
        assert_int_equal(job.late_probes, 0);
    }
    mprotect(block, (size_t)STACKS * EACH_BYTES, PROT_READ | PROT_WRITE);
    nmt_free(block);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_without_the_shim_no_page_is_trusted),
        cmocka_unit_test_setup(test_a_known_stack_needs_no_system_call, watch_as_the_shim_does),
        cmocka_unit_test(test_a_stack_that_is_replaced),
        cmocka_unit_test(test_many_stacks_in_one_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
