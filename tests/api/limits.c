/* What surrounds a refusal: reclaiming, exempt sections, and learning why. */
#include "core/support.h"

#include <errno.h>
#include <sched.h>

static const size_t mib = 1 << 20;
static const char *const unmapped = (const char *)0x123400000000;

struct cache {
    nmt_category category;
    nmt_ticket pages[64];
    size_t count, calls, most_per_call;
    uint64_t first_needed_bytes;
};

static void fill(struct cache *cache, size_t count)
{
    while (cache->count < count)
        assert_int_not_equal(cache->pages[cache->count++] = nmt_charge(cache->category, mib), 0);
}

static void reclaim(nmt_category category, uint64_t needed_bytes, void *context)
{
    struct cache *cache = context;
    assert_int_equal(category, cache->category);
    if (cache->calls++ == 0)
        cache->first_needed_bytes = needed_bytes;
    for (size_t i = 0; i < cache->most_per_call && i * mib < needed_bytes && cache->count > 0; i++)
        nmt_discharge(cache->pages[--cache->count], mib);
    errno = EDOM;
}

static struct cache *make_cache(struct cache *cache, const char *path, size_t pages)
{
    *cache = (struct cache){nmt_category_get(path), .most_per_call = 64};
    fill(cache, pages);
    assert_int_equal(nmt_budget_set_reclaim(cache->category, reclaim, cache), NMT_OK);
    return cache;
}

static uint64_t refusals_of(nmt_category category)
{
    nmt_budget budget;
    assert_int_equal(nmt_budget_get(category, &budget), NMT_OK);
    return budget.refusals;
}

static void a_cache_gives_just_what_is_needed(void **state)
{
    (void)state;
    static struct cache cache;
    nmt_budget_set_hard(make_cache(&cache, "cache", 40)->category, 64 * mib);
    errno = 0;
    void *block = nmt_malloc(cache.category, 30 * mib);
    assert_true(block != NULL && errno == 0);
    assert_int_equal(cache.first_needed_bytes, 6 * mib);
    assert_true(cache.calls == 1 && cache.count == 34);

    cache.most_per_call = 1;
    assert_non_null(block = nmt_realloc(cache.category, block, 35 * mib));
    assert_int_equal(nmt_region_reserve_and_commit(cache.category, unmapped, 2 * mib), NMT_OK);
    assert_int_equal(nmt_pool_record(cache.category, unmapped + 9 * mib, mib), NMT_OK);
    assert_true(cache.calls == 9 && cache.count == 26);
    assert_int_equal(refusals_of(cache.category), 0);

    assert_null(nmt_malloc(cache.category, 65 * mib));
    assert_int_equal(cache.count, 26);
    assert_null(nmt_malloc(cache.category, 27 * mib));
    assert_int_equal(cache.count, 0);
    assert_int_equal(refusals_of(cache.category), 2);
    nmt_region_release(unmapped, 2 * mib);
    nmt_free(block);
}

static nmt_category rival_category;

static void take_a_mib(unsigned index)
{
    (void)index;
    nmt_charge(rival_category, mib);
}

static void evict_and_lose_the_room(nmt_category category, uint64_t needed_bytes, void *context)
{
    struct cache *cache = context;
    reclaim(category, needed_bytes, cache);
    rival_category = category;
    if (cache->calls <= 3)
        run_threads(1, take_a_mib);
}

static void it_goes_on_while_the_callback_makes_room(void **state)
{
    (void)state;
    static struct cache cache;
    nmt_budget_set_hard(make_cache(&cache, "raced", 8)->category, 8 * mib);
    nmt_budget_set_reclaim(cache.category, evict_and_lose_the_room, &cache);
    assert_int_not_equal(nmt_charge(cache.category, mib), NMT_NO_TICKET);
    assert_int_equal(cache.calls, 4);
    assert_int_equal(stats_of(cache.category).live_bytes, 8 * mib);
}

static void count_call(nmt_category category, void *calls)
{
    (void)category;
    ++*(int *)calls;
}

static void ask_too_much(unsigned index)
{
    (void)index;
    assert_null(nmt_malloc(rival_category, 3 * mib));
}

static void each_crossing_calls_back_once(void **state)
{
    (void)state;
    int calls = 0;
    nmt_category query = rival_category = nmt_category_open(nmt_category_get("crossed"), "query");
    nmt_budget_set_soft(query, mib, count_call, &calls);
    void *block = nmt_malloc(query, mib + 1);
    nmt_free(nmt_realloc(query, block, mib + 2));
    assert_int_equal(calls, 1);
    nmt_budget_set_hard(nmt_category_get("crossed"), 2 * mib);
    run_threads(1, ask_too_much);
    nmt_free(nmt_malloc(query, mib + 1));
    assert_int_equal(calls, 2);
    nmt_category_close(query);
}

static void only_caches_under_the_refusing_budget_are_asked(void **state)
{
    (void)state;
    static struct cache own, other;
    nmt_category tenant = nmt_category_get("a"), query = nmt_category_open(tenant, "query");
    make_cache(&own, "a/cache", 8);
    make_cache(&other, "b/cache", 8);
    nmt_budget_set_hard(tenant, 10 * mib);
    nmt_budget_set_hard(query, 5 * mib);
    assert_int_not_equal(nmt_charge(query, 4 * mib), NMT_NO_TICKET);
    assert_int_equal(nmt_charge(query, 2 * mib), NMT_NO_TICKET);
    assert_true(own.calls == 1 && own.count == 6 && other.calls == 0);
    nmt_category_close(query);
}

static void evict_all(nmt_category category, void *context)
{
    reclaim(category, UINT64_MAX, context);
}

static void a_soft_callback_runs_for_a_leap_over_both_limits(void **state)
{
    (void)state;
    static struct cache cache;
    nmt_budget_set_reclaim(make_cache(&cache, "soft", 40)->category, NULL, NULL);
    nmt_budget_set_soft(cache.category, 48 * mib, evict_all, &cache);
    nmt_budget_set_hard(cache.category, 64 * mib);
    assert_int_not_equal(nmt_charge(cache.category, 30 * mib), NMT_NO_TICKET);
    assert_int_equal(cache.calls, 1);
}

static void allocate_in_vain(nmt_category category, uint64_t needed_bytes, void *calls)
{
    ++*(int *)calls;
    assert_null(nmt_malloc(category, needed_bytes + 5));
}

static void a_callback_is_not_called_from_itself_nor_in_a_later_life(void **state)
{
    (void)state;
    int calls = 0;
    nmt_refusal refusal;
    for (int life = 0; life < 4; life++) {
        nmt_category query = nmt_category_open(NMT_ALL, "query");
        nmt_budget_set_hard(query, 100);
        if (life == 0)
            nmt_budget_set_reclaim(query, allocate_in_vain, &calls);
        nmt_ticket ticket = nmt_charge(query, 100);
        assert_null(nmt_malloc(query, 10));
        assert_true(nmt_budget_last_refusal(&refusal) == NMT_OK && refusal.requested_bytes == 10);
        nmt_discharge(ticket, 100);
        nmt_category_close(query);
    }
    assert_int_equal(calls, 1);
}

static void an_exempt_thread_counts_and_is_never_refused(void **state)
{
    (void)state;
    nmt_category named = nmt_category_get("exempt"), query = nmt_category_open(named, "query");
    nmt_budget_set_hard(named, 1000);
    nmt_budget_set_hard(query, 100);
    nmt_budget_exempt(true);
    nmt_budget_exempt(true);
    nmt_budget_exempt(false);
    nmt_fail_allocation(1);
    void *block = nmt_malloc(query, 5000);
    assert_int_equal(nmt_fail_allocation(0), 1);
    assert_int_equal(nmt_region_reserve_and_commit(query, unmapped, mib), NMT_OK);
    assert_int_equal(nmt_budget_exempt(false), NMT_OK);
    assert_int_equal(nmt_budget_exempt(false), NMT_EINVAL);
    assert_int_equal(stats_of(query).live_bytes, 5000);
    assert_null(nmt_malloc(named, 1));
    nmt_free(block);
    nmt_region_release(unmapped, mib);
    assert_int_equal(stats_of(named).peak_bytes, 5000);
    assert_int_not_equal(nmt_charge(query, 100), NMT_NO_TICKET);
    nmt_category_close(query);
}

static void expect_refusal(nmt_category category, uint64_t hard_bytes, uint64_t requested_bytes)
{
    nmt_refusal refusal;
    assert_int_equal(nmt_budget_last_refusal(&refusal), NMT_OK);
    assert_int_equal(refusal.category, category);
    assert_int_equal(refusal.hard_bytes, hard_bytes);
    assert_int_equal(refusal.requested_bytes, requested_bytes);
}

static void the_caller_learns_who_refused(void **state)
{
    (void)state;
    nmt_category tenant = nmt_category_get("who"), query = nmt_category_open(tenant, "query");
    nmt_budget_set_hard(tenant, 1000);
    nmt_budget_set_hard(query, 600);
    void *block = nmt_malloc(tenant, 500);
    assert_null(nmt_malloc(query, 700));
    expect_refusal(query, 600, 700);
    assert_int_equal(nmt_region_reserve_and_commit(query, unmapped, 550), NMT_EBUDGET);
    expect_refusal(tenant, 1000, 550);
    assert_null(nmt_realloc(tenant, block, 1001));
    expect_refusal(tenant, 1000, 501);

    assert_null(nmt_malloc(NMT_ALL, (size_t)1 << 50));
    assert_int_equal(nmt_budget_last_refusal(&(nmt_refusal){0}), NMT_ENOENT);
    assert_int_equal(nmt_budget_last_refusal(NULL), NMT_EINVAL);
    nmt_free(block);
    nmt_category_close(query);
}

static _Atomic nmt_category fresh;
static _Atomic unsigned commits, overlaps;
static atomic_bool is_done;

static void commit_or_limit(unsigned index)
{
    for (nmt_category category; index == 0 && !is_done;) {
        if ((category = fresh) == NMT_ALL)
            continue;
        nmt_region_reserve_and_commit(category, unmapped, mib);
        nmt_region_release(unmapped, mib);
        commits++;
    }
    for (int i = 0; index == 1 && (i < 2000 || overlaps < 20) && i < 7000; i++) {
        char path[] = {
            'r', '/', (char)('A' + i % 32), (char)('A' + i / 32 % 32), (char)('A' + i / 1024), 0};
        fresh = nmt_category_get(path);
        for (unsigned before = commits; commits - before < 2;)
            sched_yield();
        const unsigned before = commits;
        nmt_budget_set_hard(fresh, mib);
        overlaps += commits != before;
    }
    is_done = true;
}

static void a_first_budget_races_with_commits(void **state)
{
    (void)state;
    run_threads(2, commit_or_limit);
    if (overlaps == 0)
        skip(); /* the threads took turns */
    for (nmt_category category = nmt_category_get("r") + 1; category <= fresh; category++) {
        assert_int_equal(nmt_charge(category, mib + 1), NMT_NO_TICKET);
        assert_int_not_equal(nmt_charge(category, mib), NMT_NO_TICKET);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_crossing_calls_back_once),
        cmocka_unit_test(a_cache_gives_just_what_is_needed),
        cmocka_unit_test(it_goes_on_while_the_callback_makes_room),
        cmocka_unit_test(only_caches_under_the_refusing_budget_are_asked),
        cmocka_unit_test(a_soft_callback_runs_for_a_leap_over_both_limits),
        cmocka_unit_test(a_callback_is_not_called_from_itself_nor_in_a_later_life),
        cmocka_unit_test(an_exempt_thread_counts_and_is_never_refused),
        cmocka_unit_test(the_caller_learns_who_refused),
        cmocka_unit_test(a_first_budget_races_with_commits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
