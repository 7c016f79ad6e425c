/* Threads that end in every way, and what a call leaves alone. */
#include "base/hash.h"
#include "stack/cache.h"
#include "support.h"
#include "thread/shard.h"

#include <errno.h>

enum { THREADS = 64, ROUNDS = 4000, SLOTS = 512 };

static nmt_category category;

/* All that is committed in nmt's part of the address space. */
static size_t own_committed_bytes(void)
{
    size_t bytes = 0;
    MEMORY_BASIC_INFORMATION pages;
    const char *start = (const char *)(UINT64_C(1) << 46);
    for (const char *at = start; at < start + NMT_OS_WINDOW_DISTANCE; at += pages.RegionSize) {
        assert_int_not_equal(VirtualQuery(at, &pages, sizeof pages), 0);
        bytes += pages.State == MEM_COMMIT ? pages.RegionSize : 0;
    }
    return bytes;
}

/* It comes first, since nmt must not have started. */
static void test_pages_are_committed_as_they_are_needed(void **state)
{
    (void)state;
    assert_in_range(own_committed_bytes(), 0, 16 << 10);
    category = nmt_category_get("first");
    nmt_discharge(nmt_charge(category, 100), 100);
    assert_in_range(own_committed_bytes(), 1, 256 << 10);
    nmt_discharge(NMT_FIRST_SITE + 1000, 1); /* its record would lie in a page that is not */
    assert_int_equal(nmt_load(&nmt_header()->losses[NMT_LOSS_BAD_CALLS]), 1);

    assert_int_equal(nmt_level_set(NMT_LEVEL_DETAIL), NMT_OK);
    for (uintptr_t i = 1; i <= 20000; i++)
        assert_int_equal(nmt_region_reserve(category, (void *)(i << 20), 4096), NMT_OK);
    const size_t told = nmt_load(&nmt_header()->own_bytes);
    assert_in_range(own_committed_bytes(), told - told / 16, told + (64 << 10));
    assert_int_equal(nmt_region_release((void *)(1 << 20), 20000ULL << 20), NMT_OK);

    const size_t before_cache = own_committed_bytes();
    for (int i = 0; i < 10000; i++)
        nmt_discharge(nmt_charge(category, 100), 100);
    assert_int_not_equal(nmt_cache_table().mask, 0);
    assert_in_range(own_committed_bytes() - before_cache, 1, 64 << 10);
}

static struct block {
    DWORD thread;
    uint32_t bytes;
} * _Atomic slots[SLOTS];
static _Atomic uint64_t allocated_bytes, foreign_frees;

static DWORD WINAPI swap_blocks(void *seed)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        const uint64_t random = nmt_mix((uintptr_t)seed * ROUNDS + round);
        const uint32_t bytes = (uint32_t)(sizeof(struct block) + random % (round % 8 ? 200 : 9000));
        struct block *block = round % 5 == 0 ? nmt_aligned_alloc(category, 32 << round % 7, bytes)
                                             : nmt_malloc(category, bytes);
        *block = (struct block){GetCurrentThreadId(), bytes};
        allocated_bytes += bytes;
        block = atomic_exchange(&slots[random / 9000 % SLOTS], block);
        foreign_frees += block != NULL && block->thread != GetCurrentThreadId();
        nmt_free(block);
        if (round % 64 == 0)
            SwitchToThread();
    }
    return 0;
}

static void test_64_threads_that_free_each_others_blocks_end_exact(void **state)
{
    (void)state;
    static const nmt_level levels[] = {NMT_LEVEL_SUMMARY, NMT_LEVEL_SAMPLED, NMT_LEVEL_DETAIL};
    for (size_t level = 0; level < NMT_COUNT_OF(levels); level++) {
        category = nmt_category_get((const char *[]){"summary", "sampled", "detail"}[level]);
        nmt_level_set(levels[level]);
        allocated_bytes = foreign_frees = 0;
        HANDLE threads[THREADS];
        for (uintptr_t i = 0; i < THREADS; i++)
            threads[i] = start_thread(swap_blocks, i);
        for (size_t i = 0; i < THREADS; i++)
            join(threads[i]);
        assert_true(foreign_frees > THREADS * ROUNDS / 10);

        uint64_t live_bytes = 0;
        for (size_t i = 0; i < SLOTS; i++)
            live_bytes += slots[i]->bytes;
        const nmt_stats stats = stats_of(category);
        assert_int_equal(stats.live_bytes, live_bytes);
        assert_int_equal(stats.live_blocks, SLOTS);
        assert_int_equal(stats.total_bytes, allocated_bytes);
        assert_int_equal(stats.total_blocks, THREADS * ROUNDS);
        for (size_t i = 0; i < SLOTS; i++)
            nmt_free(atomic_exchange(&slots[i], NULL));
        assert_int_equal(stats_of(category).live_bytes, 0);
    }
}

static unsigned owned_shards(void)
{
    unsigned count = 0;
    NMT_EACH_SHARD (shard)
        count += nmt_load(&shard->owner) != 0;
    return count;
}

static DWORD WINAPI charge_once(void *unused)
{
    (void)unused;
    nmt_charge(category, 10);
    return owned_shards();
}

static void test_a_threads_end_is_seen(void **state)
{
    (void)state;
    category = nmt_category_get("ends");
    for (int i = 0; i < 100; i++) {
        HANDLE thread = start_thread(charge_once, 0);
        DWORD owned_meanwhile;
        WaitForSingleObject(thread, PATIENCE_MS);
        GetExitCodeThread(thread, &owned_meanwhile);
        join(thread);
        assert_int_equal(owned_meanwhile, 2);
        assert_int_equal(owned_shards(), 1);
    }
    assert_int_equal(stats_of(category).live_bytes, 1000);
}

static _Atomic uint64_t laps;

static void change_regions(uintptr_t lap)
{
    const char *base = (const char *)((lap % 256 + 1) << 20);
    nmt_region_reserve_and_commit(category, base, 1 << 16);
    nmt_region_uncommit(base + 4096, 4096);
    nmt_region_release(base, 1 << 16);
}

/* None of it calls malloc(), whose lock a killed thread would keep. */
static DWORD WINAPI work_for_good(void *kind)
{
    for (;; laps++) {
        if ((uintptr_t)kind == 0)
            nmt_discharge(nmt_charge(category, 100), 100);
        else if ((uintptr_t)kind == 1)
            change_regions(laps);
        else
            nmt_budget_set_hard(category, (UINT64_C(1) << 40) + laps);
    }
}

static void test_killed_threads_hold_nobody_up(void **state)
{
    (void)state;
    enum { KILLS = 150 };
    category = nmt_category_get("killed");
    const uint32_t shards = nmt_shard_count();
    unsigned busy_shards = 0;
    for (uintptr_t kill = 0; kill < KILLS; kill++) {
        laps = 0;
        HANDLE thread = start_thread(work_for_good, kill % 3);
        while (laps < 50)
            Sleep(0);
        assert_true(TerminateThread(thread, 0));
        join(thread);
        busy_shards += owned_shards() > 1;
    }
    assert_true(busy_shards > KILLS / 2);
    assert_in_range(nmt_shard_count(), shards, shards + KILLS / 2);
    assert_in_range(stats_of(category).live_bytes, 0, KILLS / 3 * 100);

    category = nmt_category_get("afterwards");
    assert_int_equal(nmt_budget_set_hard(category, 1 << 30), NMT_OK);
    nmt_region_release((void *)(1 << 20), 256 << 20);
    for (uintptr_t lap = 0; lap < 100000; lap++)
        change_regions(lap);
    nmt_region_overhead overhead;
    assert_int_equal(nmt_region_get_overhead(&overhead), NMT_OK);
    assert_in_range(overhead.garbage_bytes, 0, 1 << 20);
    assert_int_equal(stats_of(category).reserved_bytes, 0);
}

static DWORD WINAPI inherit_the_lock(void *unused)
{
    (void)unused;
    nmt_settings_lock(); /* as a killed thread with this id would have left it */
    return nmt_budget_set_hard(nmt_category_get("heir"), 1 << 30);
}

static void test_ids_that_go_to_other_threads(void **state)
{
    (void)state;
    join(start_thread(inherit_the_lock, 0));

    const PROCESS_INFORMATION other = start_self(L"wait");
    const bool has_ended = nmt_os_thread_has_ended(other.dwThreadId);
    TerminateProcess(other.hProcess, 0);
    join(other.hProcess);
    assert_true(has_ended);
    assert_false(nmt_os_thread_has_ended(GetCurrentThreadId()));
}

static unsigned callback_count;

static void fail_in_callback(nmt_category crossed, void *unused)
{
    (void)crossed, (void)unused;
    callback_count++;
    SetLastError(ERROR_DISK_FULL);
    errno = ENOSPC;
}

static DWORD WINAPI use_everything(void *unused)
{
    (void)unused;
    SetLastError(ERROR_BAD_NETPATH);
    errno = EDOM;
    const nmt_category own = nmt_category_get("errors/kept");
    void *frames[8];
    nmt_stack_capture(frames, 8, 0);
    nmt_budget_set_soft(own, 1 << 10, fail_in_callback, NULL);
    nmt_scope_push(own);
    for (uintptr_t i = 1; i <= 5000; i++) {
        nmt_discharge(nmt_charge(own, i), i);
        nmt_region_reserve(own, (void *)(i << 32), 4096);
    }
    nmt_scope_pop();
    return GetLastError() == ERROR_BAD_NETPATH && errno == EDOM;
}

static void test_the_last_error_and_errno_are_left_alone(void **state)
{
    (void)state;
    HANDLE thread = start_thread(use_everything, 0);
    DWORD were_kept;
    WaitForSingleObject(thread, PATIENCE_MS);
    GetExitCodeThread(thread, &were_kept);
    join(thread);
    assert_int_equal(were_kept, 1);
    assert_int_not_equal(callback_count, 0);
}

static void test_aligned_blocks_go_back_like_any_other(void **state)
{
    (void)state;
    category = nmt_category_get("aligned");
    for (size_t alignment = 1; alignment <= 1 << 20; alignment *= 2) {
        for (size_t bytes = 0; bytes <= 5000; bytes = bytes * 8 + 1) {
            char *block = nmt_aligned_alloc(category, alignment, bytes);
            assert_int_equal((uintptr_t)block % alignment, 0);
            assert_int_equal(stats_of(category).live_bytes, bytes);
            memset(block, 'x', bytes);
            char *moved = nmt_realloc(category, block, bytes + 100);
            assert_true(bytes == 0 || (moved[0] == 'x' && moved[bytes - 1] == 'x'));
            nmt_free(moved);
            nmt_free(nmt_aligned_alloc(category, alignment, bytes));
        }
    }
    assert_int_equal(stats_of(category).live_blocks, 0);
    assert_int_equal(_heapchk(), _HEAPOK);
    assert_null(nmt_aligned_alloc(category, 64, (size_t)1 << 51));
    assert_int_equal(errno, ENOMEM);
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1)
        Sleep(INFINITE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pages_are_committed_as_they_are_needed),
        cmocka_unit_test(test_64_threads_that_free_each_others_blocks_end_exact),
        cmocka_unit_test(test_a_threads_end_is_seen),
        cmocka_unit_test(test_the_last_error_and_errno_are_left_alone),
        cmocka_unit_test(test_aligned_blocks_go_back_like_any_other),
        cmocka_unit_test(test_killed_threads_hold_nobody_up),
        cmocka_unit_test(test_ids_that_go_to_other_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
