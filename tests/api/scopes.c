/* What belongs to one thread: scopes, totals, the watch and the failure to come. */
#include "api/reader.h"
#include "core/support.h"
#include "thread/settings.h"

#include <errno.h>

static nmt_category category_of_next_block(void)
{
    nmt_extent extent;
    void *block = nmt_malloc(NMT_SCOPE_CATEGORY, 1);
    nmt_address_find(block, &extent);
    nmt_free(block);
    return extent.category;
}

static bool is_on_fast_path(void)
{
    nmt_free(nmt_malloc(NMT_ALL, 0));
    return nmt_load(&nmt_self.key) == nmt_generation();
}

static void scopes_nest(void **state)
{
    (void)state;
    nmt_category outer = nmt_category_get("outer"), inner = nmt_category_get("inner");
    assert_int_equal(nmt_scope_push(outer), NMT_OK);
    assert_int_equal(nmt_scope_push(inner), NMT_OK);
    assert_int_equal(category_of_next_block(), inner);
    assert_int_equal(nmt_scope_pop(), NMT_OK);
    assert_int_equal(category_of_next_block(), outer);
    assert_int_equal(nmt_scope_pop(), NMT_OK);
    assert_int_equal(category_of_next_block(), NMT_ALL);
}

static void bad_pushes_and_pops_are_counted_and_stay_balanced(void **state)
{
    (void)state;
    nmt_category outer = nmt_category_get("outer"), inner = nmt_category_get("inner");
    uint64_t bad_calls = losses(NMT_LOSS_BAD_CALLS);
    assert_int_equal(nmt_scope_pop(), NMT_EINVAL);
    nmt_scope_push(outer);
    assert_int_equal(nmt_scope_push(NMT_NO_CATEGORY), NMT_EINVAL);
    assert_int_equal(nmt_scope_category(), outer);
    assert_int_equal(nmt_scope_pop(), NMT_OK);

    for (int depth = 1; depth < NMT_MAX_SCOPES + 5; depth++)
        assert_int_equal(nmt_scope_push(inner), depth < NMT_MAX_SCOPES ? NMT_OK : NMT_ENOMEM);
    for (int depth = 1; depth < NMT_MAX_SCOPES + 5; depth++) {
        assert_int_equal(nmt_scope_category(), inner);
        assert_int_equal(nmt_scope_pop(), NMT_OK);
    }
    assert_int_equal(nmt_scope_category(), outer);
    nmt_scope_pop();
    assert_int_equal(losses(NMT_LOSS_BAD_CALLS) - bad_calls, 7);
}

static void leave_all_behind(unsigned index)
{
    (void)index;
    nmt_free(nmt_malloc(NMT_ALL, 1000));
    nmt_scope_push(nmt_category_get("outer"));
    nmt_watch_begin();
    nmt_fail_allocation(1);
}

static bool started_clean;

static void check_clean_start(unsigned index)
{
    (void)index;
    started_clean = nmt_thread_allocated_bytes() == 0 && is_on_fast_path() &&
                    nmt_thread_allocated_bytes() == 0 && nmt_scope_category() == NMT_ALL &&
                    nmt_scope_pop() == NMT_EINVAL && nmt_fail_allocation(0) == 0 &&
                    nmt_watch_begin() == NMT_OK;
}

static void a_thread_inherits_nothing_with_its_shard(void **state)
{
    (void)state;
    run_threads(1, leave_all_behind);
    uint32_t shards = nmt_shard_count();
    run_threads(1, check_clean_start);
    assert_int_equal(nmt_shard_count(), shards);
    assert_true(started_clean);
}

static void *handed_over;

static void allocate_for_another(unsigned index)
{
    handed_over = nmt_malloc(NMT_ALL, 500 + index);
}

static void totals_are_this_threads_own(void **state)
{
    (void)state;
    nmt_thread_totals before, after;
    nmt_thread_stats(&before);
    run_threads(1, allocate_for_another);
    nmt_free(handed_over);
    nmt_free(nmt_realloc(NMT_ALL, nmt_malloc(nmt_category_get("a/b"), 10), 30));
    nmt_discharge(nmt_charge(NMT_ALL, 7), 7);
    nmt_thread_stats(&after);
    assert_int_equal(after.allocated_bytes - before.allocated_bytes, 47);
    assert_int_equal(after.allocated_blocks - before.allocated_blocks, 3);
    assert_int_equal(after.freed_bytes - before.freed_bytes, 547);
    assert_int_equal(after.freed_blocks - before.freed_blocks, 4);
    assert_int_equal(nmt_thread_allocated_bytes(), after.allocated_bytes);
    assert_int_equal(nmt_thread_stats(NULL), NMT_EINVAL);
}

static FRAME void *allocate_and_tell_caller(nmt_category category)
{
    nmt_free(nmt_malloc(category, 24));
    return __builtin_return_address(0);
}

static void a_watch_sees_the_first_stack_of_this_thread(void **state)
{
    (void)state;
    nmt_watch watch;
    assert_int_equal(nmt_watch_end(&watch), NMT_EINVAL);
    assert_int_equal(nmt_watch_begin(), NMT_OK);
    assert_int_equal(nmt_watch_begin(), NMT_EINVAL);
    run_threads(1, allocate_for_another);
    nmt_free(handed_over);
    assert_int_equal(nmt_watch_end(&watch), NMT_OK);
    assert_int_equal(watch.blocks, 0);

    nmt_category category = nmt_category_get("watched");
    nmt_watch_begin();
    void *caller = allocate_and_tell_caller(category), *frames[2];
    nmt_free(nmt_realloc(NMT_ALL, NULL, 6));
    nmt_watch_end(&watch);
    assert_int_equal(watch.blocks, 2);
    assert_int_equal(watch.bytes, 30);
    assert_int_equal(watch.category, category);
    assert_int_equal(nmt_ticket_stack(watch.ticket, frames, 2), 2);
    assert_ptr_equal(frames[1], caller);
    assert_true(is_on_fast_path());
}

static void the_nth_allocation_fails_once(void **state)
{
    (void)state;
    nmt_category category = nmt_category_get("failing");
    for (unsigned nth = 1; nth <= 5; nth++) {
        nmt_fail_allocation(nth);
        errno = 0;
        void *first = nmt_calloc(category, 2, 4);
        void *resized = nmt_realloc(category, first, 100);
        nmt_ticket ticket = nmt_charge(category, 5);
        nmt_status status = nmt_pool_record(category, (void *)4096, 9);
        assert_int_equal(nmt_fail_allocation(0), nth == 5);
        assert_int_equal(errno, nth <= 2 ? ENOMEM : 0);

        assert_int_equal(first == NULL, nth == 1);
        assert_int_equal(resized == NULL, nth == 2);
        assert_int_equal(ticket == NMT_NO_TICKET, nth == 3);
        assert_int_equal(status, nth == 4 ? NMT_EBUDGET : NMT_OK);
        nmt_free(resized != NULL ? resized : first);
        nmt_discharge(ticket, 5);
        nmt_pool_drop(category);
        assert_int_equal(stats_of(category).live_blocks, 0);
    }
    assert_true(is_on_fast_path());
}

static void ignored_blocks_leave_no_trace(void **state)
{
    (void)state;
    void *counted = nmt_malloc(NMT_ALL, 10);
    nmt_stats before = stats_of(NMT_ALL);
    nmt_ignore(true);
    nmt_ignore(true);
    nmt_ignore(false);
    nmt_free(nmt_realloc(NMT_ALL, nmt_malloc(NMT_ALL, 100), 5000));
    nmt_free(counted);
    nmt_ignore(false);
    assert_int_equal(stats_of(NMT_ALL).total_blocks, before.total_blocks);
    assert_int_equal(stats_of(NMT_ALL).live_bytes, before.live_bytes - 10);
    assert_int_equal(losses(NMT_LOSS_UNMATCHED_FREES), 0);
    assert_true(is_on_fast_path());
}

#if HAS_POSIX
static void a_child_starts_afresh_whatever_its_thread_was_doing(void **state)
{
    (void)state;
    nmt_budget_set_hard(NMT_ALL, 1 << 30);
    nmt_watch_begin();
    nmt_watch_end(&(nmt_watch){0});
    pid_t child = fork();
    if (child == 0) {
        nmt_discharge(nmt_charge(NMT_ALL, 1), 1);
        _exit(nmt_header()->pid != (uint32_t)getpid());
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    nmt_budget_set_hard(NMT_ALL, NMT_NO_BUDGET);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scopes_nest),
        cmocka_unit_test(bad_pushes_and_pops_are_counted_and_stay_balanced),
        cmocka_unit_test(a_thread_inherits_nothing_with_its_shard),
        cmocka_unit_test(totals_are_this_threads_own),
        cmocka_unit_test(a_watch_sees_the_first_stack_of_this_thread),
        cmocka_unit_test(the_nth_allocation_fails_once),
        cmocka_unit_test(ignored_blocks_leave_no_trace),
        posix_unit_test(a_child_starts_afresh_whatever_its_thread_was_doing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
