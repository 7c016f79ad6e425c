#include "report/recording/recording.h"

#include "model.h"
#include "scratch.h"

#include <glob.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>

#define PATH "test.nmt"

static struct nmt_error error;

static struct nmt_snapshot *example(uint32_t pid)
{
    struct nmt_snapshot *snapshot = nmt_snapshot_new();
    snapshot->process.pid = pid;
    snapshot->process.command = nmt_snapshot_text(snapshot, "app '\n\xff\"");
    snapshot->losses[NMT_LOSS_BAD_CALLS] = 3;
    add_site(snapshot, "1", pid == 1 ? "mx" : "my", pid);
    uint32_t site = add_site(snapshot, "1", "mab", INT64_C(5) << 40);
    nmt_snapshot_category(snapshot, "db/cache", nmt_snapshot_category(snapshot, "db", 0));
    nmt_snapshot_warn(snapshot, "Careful.");
    nmt_snapshot_push(snapshot, spaces, (struct nmt_space_row){.name = ""});
    nmt_snapshot_push(
        snapshot, regions,
        (struct nmt_region_row){.base = UINT64_MAX - 9, .bytes = 4, .committed = true});
    nmt_snapshot_push(snapshot, timeline, (struct nmt_timeline_point){.live_bytes = 8});
    nmt_snapshot_push(snapshot, growth, (struct nmt_growth){.site = site, .bytes = {77}});
    return snapshot;
}

static bool save_two(void)
{
    struct nmt_recorder *recorder = nmt_recorder_start(PATH, &error);
    for (uint32_t pid = 1; pid <= 2; pid++) {
        struct nmt_snapshot *snapshot = example(pid);
        nmt_recorder_add(recorder, snapshot, pid == 2, &error);
        nmt_snapshot_free(snapshot);
    }
    return nmt_recorder_finish(recorder, &error);
}

static void everything_comes_back(void **state)
{
    (void)state;
    assert_true(save_two());
    struct nmt_snapshot *loaded = nmt_recording_load(PATH, 0, NMT_READ_DETAIL, &error);
    assert_int_equal(loaded->process.pid, 2);
    assert_int_equal(loaded->process.signal, NMT_UNKNOWN);
    assert_string_equal(loaded->process.command, "app '\n\xff\"");
    assert_int_equal(loaded->losses[NMT_LOSS_BAD_CALLS], 3);
    assert_int_equal(live_bytes_of(loaded, "my"), 2);
    assert_int_equal(live_bytes_of(loaded, "mab"), INT64_C(5) << 40);
    assert_int_equal(loaded->frames.count, 4);
    assert_int_equal(loaded->categories.at[2].parent, 1);
    assert_string_equal(loaded->warnings.at[0], "Careful.");
    assert_int_equal(loaded->regions.at[0].base, UINT64_MAX - 9);
    assert_int_equal(loaded->growth.at[0].site, site_named(loaded, "mab"));
    assert_int_equal(loaded->growth.at[0].bytes[0], 77);
    assert_int_equal(loaded->others.count, 1);
    assert_int_equal(loaded->others.at[0].pid, 1);
    nmt_snapshot_free(loaded);

    loaded = nmt_recording_load(PATH, 1, NMT_READ_SUMMARY, &error);
    assert_int_equal(loaded->process.pid, 1);
    assert_int_equal(loaded->sites.count, 0);
    nmt_snapshot_free(loaded);
}

static void forgeries_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"PRAGMA user_version = 9", "version 9"},
        {"PRAGMA application_id = 1", "not an nmt recording"},
        {"UPDATE site SET stack = 999", "refers to nothing"},
        {"UPDATE category SET parent = id", "refers to nothing"},
        {"UPDATE growth SET site = 2", "refers to nothing"},
        {"UPDATE stacks SET nodes = x'00000000000000000100000000000000'", "refers to nothing"},
        {"UPDATE snapshot SET state = 7", "out of range"},
        {"DELETE FROM frame", "missing"},
        {"DROP TABLE thread", "no such table"},
        {"ALTER TABLE site ADD big AS (zeroblob(1e9))", "computed"},
        {"DROP TABLE recording; CREATE VIEW recording AS WITH RECURSIVE r(principal) AS "
         "(SELECT 1 UNION ALL SELECT 1 FROM r) SELECT max(principal) AS principal FROM r",
         "damaged"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        sqlite3 *database;
        assert_true(save_two());
        sqlite3_open(PATH, &database);
        assert_int_equal(sqlite3_exec(database, cases[i][0], NULL, NULL, NULL), SQLITE_OK);
        sqlite3_close(database);
        if (nmt_recording_load(PATH, 0, NMT_READ_DETAIL, &error) != NULL ||
            strstr(error.text, cases[i][1]) == NULL)
            fail_msg("%s: %s", cases[i][0], error.text);
    }
}

static void every_truncation_is_noticed(void **state)
{
    (void)state;
    struct stat status;
    assert_true(save_two());
    assert_int_equal(stat(PATH, &status), 0);
    for (off_t bytes = status.st_size - 1; bytes >= 0; bytes -= 509) {
        assert_int_equal(truncate(PATH, bytes), 0);
        assert_null(nmt_recording_load(PATH, 0, NMT_READ_SUMMARY, &error));
    }
}

static void a_failed_save_keeps_the_old_file(void **state)
{
    (void)state;
    assert_true(save_two());
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, usual.rlim_max});
    bool saved = save_two();
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_false(saved);
    assert_non_null(strstr(error.text, "too large"));

    struct nmt_snapshot *loaded = nmt_recording_load(PATH, 0, NMT_READ_DETAIL, &error);
    assert_non_null(loaded);
    nmt_snapshot_free(loaded);
    glob_t drafts;
    assert_int_equal(glob(".nmt*", 0, NULL, &drafts), GLOB_NOMATCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(everything_comes_back),
        SCRATCH_TEST(forgeries_are_refused),
        SCRATCH_TEST(every_truncation_is_noticed),
        SCRATCH_TEST(a_failed_save_keeps_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
