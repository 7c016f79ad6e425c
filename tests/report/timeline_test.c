#include "report/timeline.h"

#include "model.h"
#include "report/files.h"

static struct nmt_snapshot *sample_at(int64_t second, int64_t end)
{
    struct nmt_snapshot *sample = nmt_snapshot_new();
    sample->taken_unix_ns = second * NMT_NS_PER_SECOND;
    add_site(sample, "1", "ml", 1000 * second + 1);                   /* a leak */
    add_site(sample, "1", "ms", 100 * second + second % 3 * end * 5); /* one under a sawtooth */
    add_site(sample, "1", "mc", 5000 * (second < end / 3 ? second : end / 3)); /* a cache */
    add_site(sample, "1", "mj", second > end - 2 ? 1 << 30 : 1);               /* a late jump */
    add_site(sample, "1", "mn", (int64_t)(nmt_hash_word(0, (uint64_t)second) % 99999)); /* noise */
    return sample;
}

static void only_leaks_grow_steadily(void **state)
{
    (void)state;
    for (int64_t end = 20; end <= 200000; end *= 10) {
        struct nmt_timeline *timeline = nmt_timeline_new(NMT_NS_PER_SECOND);
        for (int64_t ns = 0; ns < end * NMT_NS_PER_SECOND;
             ns += nmt_timeline_interval_ns(timeline)) {
            struct nmt_snapshot *sample = sample_at(ns / NMT_NS_PER_SECOND, end);
            nmt_timeline_add(timeline, sample);
            nmt_snapshot_destroy(sample);
        }
        struct nmt_snapshot *last = sample_at(end, end);
        nmt_timeline_finish(timeline, last);
        nmt_timeline_free(timeline);

        assert_in_range(last->timeline.count, 21, NMT_MAX_TIMELINE_POINTS);
        assert_int_equal(last->timeline.at[0].unix_ns, 0);
        assert_int_equal(last->timeline.at[last->timeline.count - 1].unix_ns, last->taken_unix_ns);
        assert_int_equal(last->growth.count, 2);
        assert_int_equal(last->growth.at[0].site, site_named(last, "ml"));
        assert_in_range(last->growth.at[0].bytes_per_second, 999, 1000);
        assert_int_equal(last->growth.at[0].grown_bytes, 1000 * end);
        assert_int_equal(last->growth.at[1].site, site_named(last, "ms"));
        nmt_snapshot_destroy(last);
    }
}

static const struct nmt_history *history_of(const struct nmt_snapshot *last, const char *stack)
{
    NMT_EACH (history, last->histories) {
        if (history->site == site_named(last, stack))
            return history;
    }
    return NULL;
}

static void what_moved_the_timeline_has_a_history(void **state)
{
    (void)state;
    enum { END = 40 };
    struct nmt_timeline *timeline = nmt_timeline_new(NMT_NS_PER_SECOND);
    struct nmt_snapshot *last = NULL;
    for (int64_t second = 0; second <= END; second++) {
        nmt_snapshot_destroy(last);
        last = nmt_snapshot_new();
        last->taken_unix_ns = second * NMT_NS_PER_SECOND;
        for (char stack[] = "ma"; stack[1] < 'h'; stack[1]++) /* these lead in every step */
            add_site(last, "1", stack, 1 + second % 2 * 1000);
        add_site(last, "1", "ms", 10 * second);
        add_site(last, "1", "mj", second == 7 ? 5000 : 0);
        add_site(last, "1", "mu", 1 << 30);
        if (second < END)
            nmt_timeline_add(timeline, last);
    }
    nmt_timeline_finish(timeline, last);
    nmt_timeline_free(timeline);

    assert_int_equal(history_of(last, "ms")->bytes[END], 10 * END);
    assert_int_equal(history_of(last, "mj")->bytes[7], 5000);
    assert_int_equal(history_of(last, "mj")->bytes[8], 0);
    assert_null(history_of(last, "mu"));
    nmt_snapshot_destroy(last);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_leaks_grow_steadily),
                                       cmocka_unit_test(what_moved_the_timeline_has_a_history)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
