#include "ledger/folder.h"

#include "model.h"
#include "report/files.h"
#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>

static int open_ledger(const char *path, uint32_t flags)
{
    struct nmt_ledger_header header = {.magic = NMT_LEDGER_MAGIC, .flags = flags};
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    assert_int_equal(write(fd, &header, sizeof header), sizeof header);
    return fd;
}

static void make_ledgers(const char *prefix, int count, uint32_t flags)
{
    for (int i = 0; i < count; i++)
        close(open_ledger(NMT_PATH("%s%d.ledger", prefix, i), flags));
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void prune(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY);
    errno = EDOM;
    nmt_folder_prune(fd);
    assert_int_equal(errno, EDOM);
    close(fd);
}

static void killed_go_last_and_live_never(void **state)
{
    (void)state;
    make_ledgers("killed", 10, 0);
    make_ledgers("exited", 100, NMT_LEDGER_EXITED);
    int live = open_ledger("live.ledger", NMT_LEDGER_EXITED);
    flock(live, LOCK_EX);
    close(open_ledger("other.txt", NMT_LEDGER_EXITED));
    close(creat("new.ledger", 0600));
    prune(".");
    assert_int_equal(count_files("killed*"), 10);
    assert_int_equal(count_files("exited*"), NMT_MAX_DEAD_LEDGERS - 10);
    assert_int_equal(count_files("[lon]*"), 3);
    close(live);
}

static void a_run_folder_is_spared_while_held(void **state)
{
    (void)state;
    mkdir("run-1", 0700);
    int held = open("run-1", O_RDONLY);
    flock(held, LOCK_EX);
    make_ledgers("run-1/", 50, 0);
    make_ledgers("killed", 20, 0);
    prune(".");
    prune("run-1");
    assert_int_equal(count_files("run-1/*"), 50);
    close(held);
    prune(".");
    assert_int_equal(count_files("run-1/*") + count_files("killed*"), NMT_MAX_DEAD_LEDGERS);
}

static void size_is_bounded_but_one_stays(void **state)
{
    (void)state;
    int large = open_ledger("killed.ledger", 0);
    assert_int_equal(posix_fallocate(large, 0, NMT_MAX_DEAD_BYTES + 4096), 0);
    close(large);
    make_ledgers("exited", 3, NMT_LEDGER_EXITED);
    prune(".");
    assert_int_equal(count_files("killed*"), 1);
    assert_int_equal(count_files("exited*"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(killed_go_last_and_live_never),
        SCRATCH_TEST(a_run_folder_is_spared_while_held),
        SCRATCH_TEST(size_is_bounded_but_one_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
