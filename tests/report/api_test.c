#include "scratch.h"

#include <nmt/nmt.h>
#include <nmt/snapshot.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#ifdef _WIN32
#include <windows.h>
#define main_thread_id GetCurrentThreadId
#else
#include <sys/wait.h>
#define main_thread_id getpid
#endif

#include <cmocka.h>

static void *volatile kept;

static nmt_snapshot *take(nmt_level level)
{
    nmt_snapshot *snapshot;
    assert_int_equal(nmt_snapshot_take(level, &snapshot), NMT_OK);
    return snapshot;
}

static const char *text_in(const char *path)
{
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    const size_t length = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    assert_true(length > 0);
    text[length] = '\0';
    return text;
}

static nmt_figures figures_of(const nmt_snapshot *snapshot, const char *path)
{
    nmt_category_info category;
    for (size_t i = 0; nmt_snapshot_category_at(snapshot, i, &category); i++) {
        if (strcmp(category.path, path) == 0)
            return category.figures;
    }
    return (nmt_figures){0};
}

static bool passes_through(const nmt_snapshot *snapshot, nmt_stack_id stack, const char *function)
{
    for (nmt_frame_info frame; nmt_snapshot_next_frame(snapshot, &stack, &frame);) {
        if (strcmp(frame.function, function) == 0)
            return frame.line > 0 && strstr(frame.file, "api_test.c") != NULL;
    }
    return false;
}

static int64_t live_bytes_under(const nmt_snapshot *snapshot, const char *function)
{
    int64_t bytes = 0;
    nmt_site_info site;
    for (size_t i = 0; nmt_snapshot_site_at(snapshot, i, &site); i++)
        bytes += passes_through(snapshot, site.stack, function) ? site.figures.live_bytes : 0;
    return bytes;
}

static inline __attribute__((always_inline)) void inlined_filler(size_t bytes)
{
    kept = nmt_malloc(nmt_category_get("db/cache"), bytes);
}

static __attribute__((noinline)) void early_filler(void)
{
    inlined_filler(1000);
}

static __attribute__((noinline)) void late_filler(void)
{
    inlined_filler(3 << 10);
}

static void a_diff_names_what_changed(void **state)
{
    (void)state;
    early_filler();
    nmt_snapshot *before = take(NMT_LEVEL_DETAIL), *diff;
    nmt_free(kept);
    late_filler();
    nmt_snapshot *after = take(NMT_LEVEL_DETAIL);
    assert_int_equal(nmt_snapshot_diff(before, after, &diff), NMT_OK);
    assert_int_equal(live_bytes_under(before, "early_filler"), 1000);
    assert_int_equal(nmt_snapshot_save(after, "after.nmt"), NMT_OK);
    assert_int_equal(nmt_snapshot_save(after, "no/such/folder"), NMT_EIO);
    nmt_snapshot_free(before);
    nmt_snapshot_free(after);

    assert_int_equal(live_bytes_under(diff, "early_filler"), -1000);
    assert_int_equal(live_bytes_under(diff, "late_filler"), 3072);
    assert_int_equal(live_bytes_under(diff, "inlined_filler"), 2072);
    assert_int_equal(figures_of(diff, "db").live_bytes, 2072);

    FILE *out = fopen("diff.txt", "w");
    assert_int_equal(nmt_snapshot_print(diff, out, NMT_LEVEL_DETAIL, 1), NMT_OK);
    assert_int_equal(nmt_snapshot_print(diff, out, NMT_LEVEL_DETAIL, 1000), NMT_EINVAL);
    fclose(out);
    assert_non_null(strstr(text_in("diff.txt"), "+3072"));
    assert_non_null(strstr(text_in("diff.txt"), "late_filler"));
    assert_int_equal(nmt_snapshot_save(diff, "diff.nmt"), NMT_EINVAL);
    nmt_snapshot_free(diff);
}

/* The same tests also run under the shim, which sees every malloc(). */
static void snapshots_are_not_on_the_books(void **state)
{
    (void)state;
    nmt_stats before, after;
    FILE *out = fopen("/dev/null", "w");
    setbuf(out, NULL);
    nmt_category_stats(NMT_ALL, &before);
    nmt_snapshot *snapshot = take(NMT_LEVEL_DETAIL);
    nmt_snapshot_print(snapshot, out, NMT_LEVEL_DETAIL, 0);
    nmt_snapshot_save(snapshot, "own.nmt");
    nmt_snapshot_free(snapshot);
    nmt_category_stats(NMT_ALL, &after);
    assert_memory_equal(&before, &after, sizeof before);
    fclose(out);

    out = fopen("summary.txt", "w");
    snapshot = take(NMT_LEVEL_SUMMARY);
    assert_int_equal(nmt_snapshot_print(snapshot, out, NMT_LEVEL_SUMMARY, 0), NMT_OK);
    nmt_snapshot_free(snapshot);
    fclose(out);
    assert_null(strstr(text_in("summary.txt"), "free"));
}

static void regions_and_threads_are_listed(void **state)
{
    (void)state;
    const char *base = (const char *)0x10000000;
    nmt_region_reserve(nmt_category_get("heap/old"), base, 1 << 20);
    nmt_region_commit(base, 4096);
    nmt_snapshot *snapshot = take(NMT_LEVEL_DETAIL);
    assert_int_equal(figures_of(snapshot, "heap").reserved_bytes, 1 << 20);
    assert_int_equal(figures_of(snapshot, "heap").committed_bytes, 4096);

    nmt_region_info region;
    assert_true(nmt_snapshot_region_at(snapshot, 0, &region));
    assert_true(region.is_committed && region.base == (uintptr_t)base && region.bytes == 4096);
    assert_string_equal(region.category, "heap/old");
    assert_true(passes_through(snapshot, region.committed_by, __func__));
    assert_true(nmt_snapshot_region_at(snapshot, 1, &region) && !region.is_committed);
    assert_false(nmt_snapshot_region_at(snapshot, SIZE_MAX, &region));

    nmt_thread_info thread;
    assert_true(nmt_snapshot_thread_at(snapshot, 0, &thread));
    assert_int_equal(thread.tid, main_thread_id());
    assert_int_equal(thread.allocated_bytes, figures_of(snapshot, "").total_bytes);
    nmt_snapshot_free(snapshot);
}

static atomic_long finished;
static atomic_bool stops;

static void *keep_charging(void *unused)
{
    for (nmt_category category = nmt_category_get("busy"); !stops; finished++)
        nmt_charge(category, 1);
    return unused;
}

static void finished_operations_are_never_missed(void **state)
{
    (void)state;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, keep_charging, NULL);
    for (int races = 0; races < 20;) {
        long least = finished;
        nmt_snapshot *snapshot = take(NMT_LEVEL_SUMMARY);
        long most = finished;
        assert_in_range(figures_of(snapshot, "busy").live_bytes, least, most + 2);
        nmt_snapshot_free(snapshot);
        races += most > least;
    }
    stops = true;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

#ifndef _WIN32 /* tests/windows/test_command.py has this one */
static void a_report_follows_exit(void **state)
{
    (void)state;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        nmt_charge(nmt_category_get("farewell"), 1 << 30);
        exit(freopen("report.txt", "w", stderr) == NULL ||
             nmt_report_at_exit(NMT_LEVEL_SUMMARY, 0) != NMT_OK);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_non_null(strstr(text_in("report.txt"), "farewell"));
}
#endif

static void bad_arguments_are_errors(void **state)
{
    (void)state;
    nmt_snapshot *snapshot;
    assert_int_equal(nmt_snapshot_take(NMT_LEVEL_OFF, &snapshot), NMT_EINVAL);
    assert_null(snapshot);
    assert_int_equal(nmt_snapshot_take(NMT_LEVEL_DETAIL, NULL), NMT_EINVAL);
    assert_int_equal(nmt_snapshot_diff(NULL, NULL, &snapshot), NMT_EINVAL);
    assert_int_equal(nmt_snapshot_print(NULL, stdout, NMT_LEVEL_SUMMARY, 0), NMT_EINVAL);
    assert_int_equal(nmt_report_at_exit(NMT_LEVEL_SUMMARY, 3), NMT_EINVAL);
    assert_false(nmt_snapshot_site_at(NULL, 0, &(nmt_site_info){0}));
    nmt_snapshot_free(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_diff_names_what_changed),
        SCRATCH_TEST(snapshots_are_not_on_the_books),
        cmocka_unit_test(regions_and_threads_are_listed),
        cmocka_unit_test(finished_operations_are_never_missed),
#ifndef _WIN32
        SCRATCH_TEST(a_report_follows_exit),
#endif
        cmocka_unit_test(bad_arguments_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
