#include "report/files.h"
#include "report/recording/recording.h"
#include "report/recording/spool.h"

#include "file_limit.h"
#include "model.h"
#include "scratch.h"

#include <sqlite3.h>

#define PATH "test.nmt"

static struct nmt_error error;

static struct nmt_snapshot *example(uint32_t pid)
{
    struct nmt_snapshot *snapshot = nmt_snapshot_new();
    snapshot->process.id = snapshot->process.pid = pid;
    snapshot->process.command = nmt_snapshot_text(snapshot, "app '\n\xff\"");
    snapshot->losses[NMT_LOSS_BAD_CALLS] = 3;
    add_site(snapshot, "1", pid == 1 ? "mx" : "my", pid);
    uint32_t site = add_site(snapshot, "1", "mab", INT64_C(5) << 40);
    nmt_snapshot_category(snapshot, "db/cache", nmt_snapshot_category(snapshot, "db", 0));
    snapshot->has_lost = true;
    snapshot->sites.at[site].values[NMT_METRIC_LOST_BYTES] = 12;
    nmt_snapshot_warn(snapshot, "Careful.");
    nmt_snapshot_push(snapshot, spaces, (struct nmt_space_row){.name = ""});
    nmt_snapshot_push(
        snapshot, regions,
        (struct nmt_region_row){.base = UINT64_MAX - 9, .bytes = 4, .committed = true});
    nmt_snapshot_push(snapshot, timeline, (struct nmt_timeline_point){.live_bytes = 8});
    nmt_snapshot_push(snapshot, growth, (struct nmt_growth){.site = site, .bytes = {77}});
    nmt_snapshot_push(snapshot, histories, (struct nmt_history){.site = site, .bytes = {78}});
    return snapshot;
}

static void start(struct nmt_spool *spool)
{
    *spool = (struct nmt_spool){0};
    nmt_format_path(spool->path, "%s/spool", getcwd((char[PATH_MAX]){0}, PATH_MAX));
}

static bool commit_example(struct nmt_spool *spool, uint32_t pid)
{
    struct nmt_snapshot *snapshot = example(pid);
    nmt_spool_add(spool, snapshot, pid == 2);
    nmt_snapshot_destroy(snapshot);
    return nmt_spool_commit(spool);
}

static bool finish(struct nmt_spool *spool)
{
    bool saved = nmt_spool_save(spool, PATH, &error);
    nmt_spool_close(spool);
    return saved;
}

static bool save_two(void)
{
    struct nmt_spool spool;
    start(&spool);
    return commit_example(&spool, 1) && commit_example(&spool, 2) && finish(&spool);
}

static int64_t number_from(const char *sql)
{
    sqlite3 *database;
    sqlite3_stmt *select;
    sqlite3_open(PATH, &database);
    sqlite3_prepare_v2(database, sql, -1, &select, NULL);
    assert_int_equal(sqlite3_step(select), SQLITE_ROW);
    int64_t number = sqlite3_column_int64(select, 0);
    sqlite3_finalize(select);
    sqlite3_close(database);
    return number;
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
    assert_true(loaded->has_lost && !loaded->has_temporary);
    assert_int_equal(loaded->sites.at[site_named(loaded, "mab")].values[NMT_METRIC_LOST_BYTES], 12);
    assert_int_equal(number_from("SELECT count(temporary_blocks) FROM site"), 0);
    assert_int_equal(loaded->frames.count, 4);
    assert_int_equal(loaded->categories.at[2].parent, 1);
    assert_string_equal(loaded->warnings.at[0], "Careful.");
    assert_int_equal(loaded->regions.at[0].base, UINT64_MAX - 9);
    assert_int_equal(loaded->growth.at[0].site, site_named(loaded, "mab"));
    assert_int_equal(loaded->growth.at[0].bytes[0], 77);
    assert_int_equal(loaded->histories.at[0].bytes[0], 78);
    assert_int_equal(loaded->others.count, 1);
    assert_int_equal(loaded->others.at[0].pid, 1);
    nmt_snapshot_destroy(loaded);

    loaded = nmt_recording_load(PATH, 1, NMT_READ_SUMMARY, &error);
    assert_int_equal(loaded->process.pid, 1);
    assert_int_equal(loaded->sites.count, 0);
    nmt_snapshot_destroy(loaded);
}

static void a_stack_is_stored_once_and_loaded_if_used(void **state)
{
    (void)state;
    assert_true(save_two());
    assert_int_equal(number_from("SELECT sum(length(nodes)) / 8 FROM stacks"), sizeof "mxaby");
    struct nmt_snapshot *loaded = nmt_recording_load(PATH, 2, NMT_READ_DETAIL, &error);
    assert_int_equal(loaded->nodes.count, sizeof "myab");
    nmt_snapshot_destroy(loaded);
}

static void a_huge_tree_is_begun_afresh(void **state)
{
    (void)state;
    struct nmt_spool spool;
    start(&spool);
    struct nmt_snapshot *huge = example(1);
    for (uint32_t node = 0; node < NMT_MAX_SHARED_NODES;)
        node = nmt_snapshot_node(huge, node, 0);
    nmt_spool_add(&spool, huge, false);
    nmt_snapshot_destroy(huge);
    assert_true(commit_example(&spool, 3) && commit_example(&spool, 2) && finish(&spool));
    assert_int_equal(number_from("SELECT base FROM stacks WHERE snapshot = 3"), 2);
    struct nmt_snapshot *loaded = nmt_recording_load(PATH, 0, NMT_READ_DETAIL, &error);
    assert_int_equal(live_bytes_of(loaded, "my"), 2);
    nmt_snapshot_destroy(loaded);
}

static void a_spool_goes_on_wherever_its_file_fails(void **state)
{
    (void)state;
    enum { PROCESSES = 60 };
    int later_failures = 0;
    for (uint64_t bytes = 0; bytes < 200000; bytes += 8000) {
        struct nmt_spool spool;
        start(&spool);
        bool committed = true;
        limit_file_size(bytes);
        for (uint32_t pid = 1; pid <= PROCESSES; pid++) {
            if (!commit_example(&spool, pid)) {
                later_failures += pid > 1;
                committed &= commit_example(&spool, pid);
            }
        }
        limit_file_size(UINT64_MAX);
        assert_true(committed && finish(&spool));
        for (uint32_t pid = 1; pid <= PROCESSES; pid++) {
            struct nmt_snapshot *loaded = nmt_recording_load(PATH, pid, NMT_READ_DETAIL, &error);
            assert_int_equal(loaded->others.count, PROCESSES - 1);
            assert_int_equal(live_bytes_of(loaded, pid == 1 ? "mx" : "my"), pid);
            nmt_snapshot_destroy(loaded);
        }
        assert_int_equal(unlink(PATH), 0);
    }
    assert_true(later_failures > 0);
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
        {"UPDATE history SET site = 2", "refers to nothing"},
        {"UPDATE stacks SET nodes = x'00000000000000000100000000000000'", "refers to nothing"},
        {"UPDATE stacks SET base = 3", "missing"},
        {"UPDATE stacks SET base = 2", "refers to nothing"},
        {"DELETE FROM stacks WHERE snapshot = 2", "refers to nothing"},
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

static void what_sqlite_has_touched_still_opens(void **state)
{
    (void)state;
    static const char *const changes[] = {
        "PRAGMA journal_mode = WAL",
        "PRAGMA journal_mode = WAL; CREATE TABLE notes AS SELECT zeroblob(100000)",
        "CREATE TABLE notes (text DEFAULT (hex(1)), twice AS (text || text))",
        "ALTER TABLE snapshot ADD owner TEXT DEFAULT 'nobody'",
        "CREATE INDEX by_size ON site (live_bytes); CREATE VIEW v AS SELECT 1; ANALYZE; VACUUM",
    };
    for (size_t i = 0; i < sizeof changes / sizeof changes[0]; i++) {
        sqlite3 *database;
        assert_true(save_two());
        sqlite3_open(PATH, &database);
        assert_int_equal(sqlite3_exec(database, changes[i], NULL, NULL, NULL), SQLITE_OK);
        for (int is_closed = 0; is_closed < 2; is_closed++) {
            struct nmt_snapshot *loaded = nmt_recording_load(PATH, 0, NMT_READ_DETAIL, &error);
            if (loaded == NULL)
                fail_msg("%s: %s", changes[i], error.text);
            nmt_snapshot_destroy(loaded);
            sqlite3_close(database);
            database = NULL;
        }
        assert_int_equal(access(PATH "-wal", F_OK), -1);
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
    struct nmt_snapshot *snapshot = example(3);
    limit_file_size(10000);
    bool saved = nmt_recording_save(PATH, snapshot, &error);
    limit_file_size(UINT64_MAX);
    nmt_snapshot_destroy(snapshot);
    assert_false(saved);
    assert_non_null(strstr(error.text, LIMIT_CAUSE));

    struct nmt_snapshot *loaded = nmt_recording_load(PATH, 0, NMT_READ_DETAIL, &error);
    assert_non_null(loaded);
    nmt_snapshot_destroy(loaded);
    DIR *folder = opendir(".");
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        assert_null(strstr(entry->d_name, "draft"));
    closedir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(everything_comes_back),
        SCRATCH_TEST(a_stack_is_stored_once_and_loaded_if_used),
        SCRATCH_TEST(a_huge_tree_is_begun_afresh),
        SCRATCH_TEST(a_spool_goes_on_wherever_its_file_fails),
        SCRATCH_TEST(forgeries_are_refused),
        SCRATCH_TEST(what_sqlite_has_touched_still_opens),
        SCRATCH_TEST(every_truncation_is_noticed),
        SCRATCH_TEST(a_failed_save_keeps_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
