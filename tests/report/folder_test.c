#include "ledger/linux/prune.h"

#include "model.h"
#include "report/files.h"
#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>

/* The PIDs in the names of each kind. */
#define LARGE "1"
#define OLD   "2"
#define SMALL "3"
#define KEPT  "4"
#define LIVE  "5"
#define NEW   "6"
#define RUN   "run-0-abcdef"

#define HOUR_NS UINT64_C(3600000000000)

struct life {
    int64_t peak_bytes;
    uint64_t age_ns;
    uint32_t flags;
    bool is_kept;
};

static int open_ledger(const char *path, struct life life)
{
    struct nmt_ledger_header header = {.magic = NMT_LEDGER_MAGIC,
                                       .version = NMT_LEDGER_VERSION,
                                       .flags = life.flags,
                                       .is_kept = life.is_kept,
                                       .peak_bytes = life.peak_bytes,
                                       .started_unix_ns = nmt_os_unix_ns() - life.age_ns};
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    assert_int_equal(write(fd, &header, sizeof header), sizeof header);
    return fd;
}

static void make_ledgers(const char *prefix, int count, struct life life)
{
    for (int i = 0; i < count; i++)
        close(open_ledger(NMT_PATH("%s-%d-0.ledger", prefix, i), life));
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static struct nmt_folder_contents prune(const char *folder, uint64_t most_dead_bytes)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY);
    errno = EDOM;
    struct nmt_folder_contents left = nmt_folder_prune(fd, most_dead_bytes);
    assert_int_equal(errno, EDOM);
    close(fd);
    return left;
}

static void large_heaps_and_long_lives_outlast_recent_deaths(void **state)
{
    (void)state;
    make_ledgers(LARGE, 5, (struct life){.peak_bytes = 1 << 30});
    make_ledgers(OLD, 5, (struct life){.age_ns = HOUR_NS});
    prune(".", UINT64_MAX);
    for (int round = 0; round < 3; round++) {
        make_ledgers(NMT_PATH(SMALL "%d", round), 100, (struct life){.peak_bytes = 4096});
        assert_int_equal(prune(".", UINT64_MAX).ledgers, NMT_MAX_DEAD_LEDGERS);
    }
    assert_int_equal(count_files(LARGE "*"), 5);
    assert_int_equal(count_files(OLD "*"), 5);
    assert_int_equal(count_files(SMALL "*"), NMT_MAX_DEAD_LEDGERS - 10);
}

static void only_dead_ledgers_go_and_exited_ones_unless_kept(void **state)
{
    (void)state;
    struct life exited = {.flags = NMT_LEDGER_EXITED};
    make_ledgers(SMALL, 3, exited);
    make_ledgers(KEPT, 3, (struct life){.flags = NMT_LEDGER_EXITED, .is_kept = true});
    int live = open_ledger(LIVE "-0-0.ledger", exited);
    flock(live, LOCK_EX);
    close(open_ledger("other.ledger", exited));
    close(creat(NEW "-0-0.ledger", 0600));
    assert_int_equal(prune(".", UINT64_MAX).ledgers, 5);
    assert_int_equal(count_files(SMALL "*"), 0);
    assert_int_equal(count_files("[o" KEPT LIVE NEW "]*"), 6);
    close(live);
}

static void a_run_folder_is_spared_while_held(void **state)
{
    (void)state;
    mkdir(RUN, 0700);
    int held = open(RUN, O_RDONLY);
    flock(held, LOCK_EX);
    make_ledgers(RUN "/" SMALL, 50, (struct life){0});
    make_ledgers(SMALL, 20, (struct life){0});
    prune(".", UINT64_MAX);
    assert_int_equal(count_files(RUN "/*"), 50);
    close(held);
    prune(".", UINT64_MAX);
    assert_int_equal(count_files(RUN "/*") + count_files(SMALL "*"), NMT_MAX_DEAD_LEDGERS);
}

static void size_is_bounded_but_one_stays(void **state)
{
    (void)state;
    int large = open_ledger(LARGE "-0-0.ledger", (struct life){.peak_bytes = 1 << 30});
    assert_int_equal(posix_fallocate(large, 0, 2 << 20), 0);
    close(large);
    make_ledgers(SMALL, 3, (struct life){0});
    prune(".", 1 << 20);
    assert_int_equal(count_files(SMALL "*"), 3);
    assert_int_equal(prune(".", 4096).bytes, 2 << 20);
    assert_int_equal(count_files(LARGE "*"), 1);
    assert_int_equal(count_files(SMALL "*"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(large_heaps_and_long_lives_outlast_recent_deaths),
        SCRATCH_TEST(only_dead_ledgers_go_and_exited_ones_unless_kept),
        SCRATCH_TEST(a_run_folder_is_spared_while_held),
        SCRATCH_TEST(size_is_bounded_but_one_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
