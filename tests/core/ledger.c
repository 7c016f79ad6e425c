/* The file must say what the private tables say, in the parent and in each child. */
#include "api/lifecycle.h"
#include "report/ledger/extents.h"
#include "support.h"

#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/nmt-ledger-XXXXXX";

static int open_ledger(pid_t pid)
{
    char pattern[sizeof folder + 32];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/%d-*" NMT_LEDGER_SUFFIX, folder, (int)pid);
    if (glob(pattern, 0, NULL, &found) != 0)
        return -1;
    int file = open(found.gl_pathv[0], O_RDONLY);
    globfree(&found);
    return file;
}

/* A site is mirrored whole, and other records begin with their tally. */
static bool tallies_match(int file, unsigned table, size_t record_bytes)
{
    struct nmt_file_reader reader = {.fd = file};
    struct nmt_ledger_source source = nmt_file_source(&reader);
    NMT_COPY(char) copy;
    bool matches = NMT_COPY_TABLE(&copy, &source, table) &&
                   copy.first == nmt_table_first_byte(table) &&
                   copy.first + copy.count == nmt_table_used_bytes(table);
    for (uint32_t at = 0; matches && at < copy.count; at += record_bytes)
        matches = memcmp(copy.at + at, nmt_table_at(table, copy.first + at),
                         NMT_MIN(record_bytes, sizeof(struct nmt_tally))) == 0;
    free(copy.at);
    nmt_file_reader_free(&reader);
    return matches;
}

static bool file_matches(void)
{
    int file = open_ledger(getpid());
    bool matches = file >= 0 &&
                   tallies_match(file, NMT_TABLE_SITES, sizeof(struct nmt_site_record)) &&
                   tallies_match(file, NMT_TABLE_CELLS, sizeof(struct nmt_cell)) &&
                   tallies_match(file, NMT_TABLE_ACCOUNTS, sizeof(struct nmt_account_record));
    close(file);
    return matches;
}

enum { LEVELS = 15, PATHS = 1 << LEVELS };
static _Atomic uint64_t charged;
static _Atomic uint64_t charged_while_publishing;
static atomic_bool is_published;

static void publish_or_charge(unsigned thread)
{
    if (thread == 0) {
        while (charged < PATHS / 2)
            sched_yield();
        uint64_t before = charged;
        assert_int_equal(nmt_publish(), NMT_OK);
        charged_while_publishing = charged - before;
        is_published = true;
        return;
    }
    /* The last lap changes every tally again, which mends an operation that was in flight. */
    for (int last_laps = 0; last_laps < 1;) {
        last_laps += is_published;
        for (uint64_t path = 0; path < PATHS; path++, charged++)
            nmt_discharge(charge_along(path, LEVELS, NMT_ALL, 9), 4);
    }
}

static int exit_status_of(int (*body)(void))
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        exit(body());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(open_ledger(child), -1);
    return WEXITSTATUS(status);
}

enum { PASSED, FAILED, DID_NOT_OVERLAP };

static int publish_beside_a_writer(void)
{
    run_threads(2, publish_or_charge);
    if (nmt_table_used_bytes(NMT_TABLE_SITES) <= 2 * NMT_SEGMENT_BYTES || !file_matches())
        return FAILED;
    return charged_while_publishing > 0 ? PASSED : DID_NOT_OVERLAP;
}

static void test_publishing_can_begin_while_threads_write(void **state)
{
    (void)state;
    int outcome = DID_NOT_OVERLAP;
    for (int tries = 0; tries < 200 && outcome == DID_NOT_OVERLAP; tries++)
        outcome = exit_status_of(publish_beside_a_writer);
    assert_int_equal(outcome, PASSED);
}

static nmt_category inherited;
static nmt_ticket inherited_ticket;

static int change_inherited_books(void)
{
    bool has_inherited = stats_of(inherited).live_bytes == 1000;
    nmt_discharge(inherited_ticket, 1000);
    for (uint64_t path = 0; path < PATHS; path++)
        charge_along(path, LEVELS, inherited, 1);
    return has_inherited && stats_of(inherited).live_bytes == PATHS && file_matches() ? PASSED
                                                                                      : FAILED;
}

static void test_a_child_inherits_the_books_and_leaves_the_parent_alone(void **state)
{
    (void)state;
    inherited = nmt_category_get("inherited");
    inherited_ticket = nmt_charge(inherited, 1000);
    assert_int_equal(open_ledger(getpid()), -1);
    assert_int_equal(nmt_publish(), NMT_OK);
    assert_int_equal(exit_status_of(change_inherited_books), PASSED);
    assert_int_equal(stats_of(inherited).live_bytes, 1000);
    assert_true(file_matches());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_publishing_can_begin_while_threads_write),
        cmocka_unit_test(test_a_child_inherits_the_books_and_leaves_the_parent_alone),
    };
    if (mkdtemp(folder) == NULL || setenv("NMT_DIR", folder, 1) != 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nmt_finish();
    return failures != 0 || rmdir(folder) != 0;
}
