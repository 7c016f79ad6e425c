/* A pointer names the same memory whatever its top byte, and no tag makes the walker fault. */
#include "core/support.h"
#include "stack/fibers.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *tagged(uintptr_t address, uintptr_t tag)
{
    return (const char *)(address | tag << 56);
}

static void test_a_block_is_found_under_any_tag(void **state)
{
    (void)state;
    const nmt_category pool = nmt_category_get("pool");
    static const size_t sizes[] = {1, 8, 48, 1000, 100000};
    for (uintptr_t tag = 0; tag < 256; tag++) {
        const size_t bytes = sizes[tag % NMT_COUNT_OF(sizes)];
        const uintptr_t address = (UINT64_C(1) << 36) + (bytes < 16 ? bytes : 0);
        nmt_extent found;
        assert_int_equal(nmt_pool_record(pool, tagged(address, tag), bytes), NMT_OK);
        assert_int_equal(nmt_pool_block_bytes(pool, tagged(address, tag ^ 1)), bytes);
        assert_int_equal(nmt_address_find(tagged(address + bytes - 1, tag ^ 2), &found), NMT_OK);
        assert_int_equal(found.base, address);
        assert_int_equal(nmt_pool_forget(pool, tagged(address, tag ^ 3)), NMT_OK);
    }
    assert_int_equal(stats_of(pool).total_blocks, 256);
    assert_int_equal(stats_of(pool).live_bytes, 0);
}

static void test_a_block_in_a_region_counts_once(void **state)
{
    (void)state;
    const nmt_category slabs = nmt_category_get("slabs"), pool = nmt_category_get("carved");
    const uintptr_t base = UINT64_C(2) << 36;
    assert_int_equal(nmt_region_reserve_and_commit(slabs, tagged(base, 1), 1 << 20), NMT_OK);
    assert_int_equal(nmt_pool_record(pool, tagged(base + 64, 2), 100), NMT_OK);
    assert_int_equal(stats_of(pool).live_bytes, 0);
    assert_int_equal(stats_of(pool).arena_bytes, 100);
    assert_int_equal(nmt_region_release(tagged(base, 3), 1 << 20), NMT_OK);
    assert_int_equal(stats_of(slabs).reserved_bytes, 0);
}

static void test_another_space_has_no_tags(void **state)
{
    (void)state;
    const nmt_space space = nmt_space_get("device");
    nmt_region found;
    assert_int_equal(nmt_space_reserve(space, NMT_ALL, UINT64_C(1) << 56, 1), NMT_OK);
    assert_int_equal(nmt_space_find(space, UINT64_C(1) << 56, &found), NMT_OK);
    assert_int_equal(nmt_space_find(space, 0, &found), NMT_ENOENT);
}

static __attribute__((noinline)) struct nmt_caller here(void)
{
    return NMT_CALLER();
}

static volatile bool has_walked;

static void on_tag_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    _exit(info->si_code == SEGV_MTESERR && has_walked ? 0 : 1);
}

/* The memory's tag is 0, and the stack pointer's is not. */
static void walk_under_a_wrong_tag(void)
{
    static struct nmt_walker walker;
    const size_t bytes = nmt_os_page_bytes();
    uintptr_t *words =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE | PROT_MTE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct nmt_caller caller = here();
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = caller.address;
    caller.slot = (const uintptr_t *)tagged((uintptr_t)words, 7);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_tag_fault, .sa_flags = SA_SIGINFO},
              NULL);
    prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_SYNC, 0, 0, 0);
    has_walked = nmt_walk(&walker, caller, &(struct nmt_home){0}, 4).depth == 4;
    (void)*(const volatile uintptr_t *)caller.slot;
    _exit(2);
}

static void test_the_walker_suspends_tag_checks_and_restores_them(void **state)
{
    (void)state;
    if ((getauxval(AT_HWCAP2) & HWCAP2_MTE) == 0)
        skip();
    int status;
    if (fork() == 0)
        walk_under_a_wrong_tag();
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_block_is_found_under_any_tag),
        cmocka_unit_test(test_a_block_in_a_region_counts_once),
        cmocka_unit_test(test_another_space_has_no_tags),
        cmocka_unit_test(test_the_walker_suspends_tag_checks_and_restores_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
