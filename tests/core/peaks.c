#include "support.h"

#include <sched.h>
#include <string.h>

enum { SITES = 16, SLOTS = 3000, STEPS = 200000 };

struct model {
    uint64_t live[SITES];
    uint64_t total;
};

static void test_one_thread_has_exact_peaks_and_knows_what_was_live_then(void **state)
{
    const nmt_category leaves[] = {nmt_category_get("a/b"), nmt_category_get("a/c/d"),
                                   nmt_category_get("e"), NMT_ALL};
    static struct {
        nmt_ticket ticket;
        unsigned site;
        uint64_t bytes;
    } slots[SLOTS];
    static struct model records[STEPS];
    struct model now = {0};
    nmt_ticket tickets[SITES] = {0};
    uint64_t random = (uintptr_t)*state, record_count = 0, peak = 0, peak_of_a = 0;

    for (unsigned step = 0; step < STEPS; step++) {
        unsigned slot = (unsigned)random_below(&random, 1 + step % SLOTS), site = slots[slot].site;
        if (slots[slot].ticket != NMT_NO_TICKET) {
            nmt_discharge(slots[slot].ticket, slots[slot].bytes);
            slots[slot].ticket = NMT_NO_TICKET;
            now.live[site] -= slots[slot].bytes;
            now.total -= slots[slot].bytes;
            continue;
        }
        site = slots[slot].site = (unsigned)random_below(&random, SITES);
        slots[slot].bytes = random_below(&random, step % 97 == 0 ? 200000 : 300);
        tickets[site] = slots[slot].ticket =
            charge_along(site, 4, leaves[site % 4], slots[slot].bytes);
        now.live[site] += slots[slot].bytes;
        now.total += slots[slot].bytes;

        uint64_t live_in_a = 0;
        for (unsigned i = 0; i < SITES; i++)
            live_in_a += i % 4 < 2 ? now.live[i] : 0;
        peak_of_a = NMT_MAX(peak_of_a, live_in_a);
        if (now.total > peak) {
            peak = now.total;
            records[record_count++] = now;
        }
        if (step % 101 == 0) {
            assert_int_equal(stats_of(NMT_ALL).peak_bytes, peak);
            assert_int_equal(stats_of(nmt_category_get("a")).peak_bytes, peak_of_a);
        }
    }

    /* What the sites say was live at the peak must be one real moment, within 1% of it. */
    struct model at_peak = {0};
    for (unsigned site = 0; site < SITES; site++) {
        struct nmt_sum sum = sum_of_site(tickets[site], NULL);
        assert_int_equal(sum.allocated_bytes - sum.freed_bytes, now.live[site]);
        at_peak.total += at_peak.live[site] = (uint64_t)sum.at_peak_bytes;
    }
    assert_in_range(at_peak.total, peak - peak / 100, peak);
    assert_int_not_equal(at_peak.total, now.total);
    while (record_count > 0 && memcmp(&records[record_count - 1], &at_peak, sizeof at_peak) != 0)
        record_count--;
    assert_int_not_equal(record_count, 0);
}

enum { THREADS = 8, HELD_BLOCKS = 5000, BLOCK_BYTES = 100, BATCH_BYTES = 64 << 10 };
static _Atomic unsigned holding;

static void hold_together(unsigned index)
{
    (void)index;
    nmt_category category = nmt_category_get("together");
    nmt_ticket ticket = NMT_NO_TICKET;
    for (int i = 0; i < HELD_BLOCKS; i++)
        ticket = nmt_charge(category, BLOCK_BYTES);
    for (holding++; holding < THREADS;)
        sched_yield();
    for (int i = 0; i < HELD_BLOCKS; i++)
        nmt_discharge(ticket, BLOCK_BYTES);
}

static void test_a_shared_peak_is_within_its_bound(void **state)
{
    (void)state;
    run_threads(THREADS, hold_together);
    uint64_t peak = THREADS * HELD_BLOCKS * BLOCK_BYTES, bound = THREADS * BATCH_BYTES;
    assert_in_range(stats_of(nmt_category_get("together")).peak_bytes, peak - bound, peak + bound);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_thread_has_exact_peaks_and_knows_what_was_live_then),
        cmocka_unit_test(test_a_shared_peak_is_within_its_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
