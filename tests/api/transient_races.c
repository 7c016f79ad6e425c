/* Short-lived categories that threads share, and close under each other's hands. */
#include "crowd.h"
#include "ledger/table.h"

enum { THREADS = 4, SLOTS = 64, PAGE = 4096 };

/* The block table follows the addresses in use, and AddressSanitizer is slow to use one again. */
#ifdef __SANITIZE_ADDRESS__
enum { MOST_OWN_BYTES = 8 << 20 };
#else
enum { MOST_OWN_BYTES = 4 << 20 };
#endif

static nmt_category tenant;
static void *_Atomic leftovers[SLOTS];
static _Atomic uint64_t wrong_figures, foreign_frees;

static void hand_on(unsigned *block, unsigned index, uint64_t *seed)
{
    if (block != NULL)
        *block = index;
    unsigned *old = atomic_exchange(&leftovers[random_below(seed, SLOTS)], block);
    foreign_frees += old != NULL && *old != index;
    nmt_free(old);
}

static void free_leftovers(void)
{
    for (size_t i = 0; i < SLOTS; i++)
        nmt_free(atomic_exchange(&leftovers[i], NULL));
}

static void run_queries(unsigned index)
{
    uint64_t seed = index;
    for (int i = 0; i < 250000; i++) {
        const size_t bytes = 16 + random_below(&seed, 3000);
        nmt_category query = nmt_category_open(tenant, "query");
        nmt_budget_set_hard(query, bytes + 100);
        void *scratch = nmt_malloc(query, bytes), *result = nmt_malloc(query, 100);
        wrong_figures += nmt_charge(query, 1) != NMT_NO_TICKET;
        nmt_free(scratch);
        nmt_stats stats;
        nmt_category_stats(query, &stats);
        wrong_figures +=
            stats.live_bytes != 100 || stats.peak_bytes != bytes + 100 || stats.total_blocks != 2;
        wrong_figures += nmt_category_close(query) != NMT_OK;
        hand_on(result, index, &seed);
    }
}

static void a_million_queries_are_exact_in_flat_memory(void **state)
{
    (void)state;
    tenant = nmt_category_get("tenant");
    run_threads(THREADS, run_queries);
    assert_int_equal(wrong_figures, 0);
    assert_true(foreign_frees > 100);
    assert_int_equal(stats_of(tenant).total_blocks, 2000000);
    assert_int_equal(stats_of(tenant).live_bytes, 100 * SLOTS);
    assert_in_range(nmt_table_used_bytes(NMT_TABLE_TRANSIENTS) / 256, 1, 4 * THREADS);
    assert_in_range(nmt_header()->own_bytes, 0, MOST_OWN_BYTES);
    free_leftovers();
    assert_int_equal(stats_of(tenant).live_bytes, 0);
}

static struct crowd crowd;

static void work_in_crowd(unsigned index)
{
    uint64_t seed = index;
    for (int i = 0; i < 4000; i++)
        crowd_step(&crowd, index, &seed);
}

static void many_threads_share_one_and_never_pass_its_budget(void **state)
{
    (void)state;
    enum { LIMIT = 300000 };
    nmt_category session = nmt_category_open(tenant, "session");
    crowd.category = nmt_category_open(session, "parallel");
    nmt_budget_set_hard(session, LIMIT);
    run_threads(CROWD_THREADS, work_in_crowd);
    assert_true(crowd.refusals > 0);
    assert_in_range(stats_of(crowd.category).peak_bytes, crowd.peak_bytes, LIMIT);
    crowd_check_and_free_all(&crowd);
    nmt_ticket all = nmt_charge(session, LIMIT);
    assert_int_not_equal(all, NMT_NO_TICKET);
    nmt_discharge(all, LIMIT);
    nmt_category_close(crowd.category);
    nmt_category_close(session);
}

static nmt_category session;
static _Atomic nmt_category current;
static atomic_bool is_done;
static _Atomic uint64_t stale_uses;

/* The first thread keeps replacing the query that the others use. Between two of those it opens one
 * that nobody else knows, which must stay empty. */
static void replace_queries(void)
{
    for (int i = 0; i < 30000 || stale_uses < 100; i++) {
        nmt_category last = atomic_exchange(&current, nmt_category_open(session, "shared"));
        nmt_budget_set_hard(current, 1 << 30);
        nmt_category_close(last);
        nmt_category own = nmt_category_open(session, "own");
        if (i % 64 == 0)
            sched_yield();
        const nmt_stats stats = stats_of(own);
        wrong_figures += (stats.total_blocks | stats.peak_bytes | stats.reserved_bytes |
                          stats.peak_committed_bytes) != 0;
        nmt_category_close(own);
    }
    is_done = true;
}

static void use_or_replace(unsigned index)
{
    if (index == 0)
        return replace_queries();
    const char *range = (const char *)((UINT64_C(1) << 41) + (uintptr_t)index * 16 * PAGE);
    for (uint64_t seed = index; !is_done;) {
        const nmt_category query = current;
        void *block = nmt_malloc(query, 8 + random_below(&seed, 40000));
        hand_on(nmt_realloc(NMT_SAME_OWNER, block, 64), index, &seed);
        if (nmt_region_reserve_and_commit(query, range, 2 * (size_t)PAGE) == NMT_OK) {
            nmt_region_uncommit(range, PAGE);
            nmt_region_release(range, 2 * (size_t)PAGE);
        } else {
            stale_uses++;
        }
    }
}

static void a_close_races_with_its_users(void **state)
{
    (void)state;
    enum { LIMIT = 1 << 29 };
    nmt_level_set(NMT_LEVEL_DETAIL);
    session = nmt_category_open(tenant, "session");
    nmt_budget_set_hard(session, LIMIT);
    current = nmt_category_open(session, "shared");
    run_threads(THREADS, use_or_replace);
    nmt_category_close(current);
    free_leftovers();
    assert_int_equal(wrong_figures, 0);
    const nmt_stats stats = stats_of(session);
    assert_true(stats.total_blocks > 1000);
    assert_int_equal(stats.live_bytes | stats.live_blocks | stats.reserved_bytes, 0);
    assert_int_equal(stats_of(NMT_ALL).live_bytes, 0);
    assert_int_equal(nmt_charge(session, LIMIT + 1), NMT_NO_TICKET);
    assert_int_not_equal(nmt_charge(session, LIMIT), NMT_NO_TICKET);
    assert_int_equal(nmt_category_close(session), NMT_OK);
    assert_in_range(nmt_table_used_bytes(NMT_TABLE_TRANSIENTS) / 256, 1, 8 * THREADS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_queries_are_exact_in_flat_memory),
        cmocka_unit_test(many_threads_share_one_and_never_pass_its_budget),
        cmocka_unit_test(a_close_races_with_its_users),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
