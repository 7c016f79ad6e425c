/* A hook may run on a coroutine's or a signal handler's small stack, whatever it has to do. */
#include "stack_use.h"
#include "work.h"

#include <pthread.h>
#include <stdlib.h>

static uintptr_t next_address = 1 << 20;

static void allocate(void)
{
    add_block(NMT_ALL, next_address += 1 << 20, 100);
}

static void free_last(void)
{
    nmt_free((void *)next_address);
}

static void map(void)
{
    nmt_region_reserve_and_commit(NMT_ALL, (void *)(next_address += 1 << 20), 4096);
}

static void unmap_all(void)
{
    nmt_region_release((void *)4096, next_address);
}

static void *use_everything(void *unused)
{
    for (int i = 0; i < 3000; i++) {
        measure(allocate);
        measure(free_last);
        measure(map);
    }
    measure(unmap_all);
    return unused;
}

static void allocate_first(void)
{
    measure(allocate);
}

static void map_first(void)
{
    measure(map);
}

static void live(void)
{
    use_everything(NULL);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, use_everything, NULL) == 0);
    pthread_join(thread, NULL);
    /* Some of them also prune the folder. */
    for (int i = 0; i < 64; i++)
        REQUIRE(end_of_trial(start_trial(i % 2 == 0 ? allocate_first : map_first)) == 0);
}

static void test_a_hook_needs_little_stack(void **state)
{
    (void)state;
    for (int i = 0; i < 64; i++)
        run_trial(i % 2 == 0 ? allocate_first : map_first);
    run_trial(live);
    setenv("NMT_LIMIT", "cache=1G, 8G", 1);
    run_trial(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(test_a_hook_needs_little_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
