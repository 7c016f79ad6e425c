/* Real limits and sandboxes. The host carries on, and the report says what was lost. */
#include "../report/scratch.h"
#include "api/lifecycle.h"
#include "work.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FEW = 100,
    MANY = 3 * NMT_SEGMENT_BYTES / sizeof(struct nmt_site_record),
    LOSS_FLAGS = NMT_LEDGER_TRUNCATED | NMT_LEDGER_STACKLESS,
    NOBODY = 65534,
};

static struct totals *expected;

static void work_hard(void)
{
    work(expected, MANY);
    work_on_thread(expected, FEW);
    require_own_totals(expected);
}

static struct ledger ledger_after(void (*trial)(void))
{
    *expected = (struct totals){0};
    return require_ledger(run_trial(trial), expected, NMT_LEVEL_DETAIL);
}

static void expect_nothing_lost(void (*trial)(void))
{
    struct ledger ledger = ledger_after(trial);
    assert_true(ledger.is_there);
    assert_int_equal(ledger.flags & LOSS_FLAGS, 0);
}

static void set_limit(int resource, rlim_t value)
{
    REQUIRE(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

/* Folders and disks */

static void (*childs_work)(void);

static void inherit_and_work(void)
{
    *expected = inherited_totals(*expected);
    childs_work();
}

static void work_in_child(void (*body)(void))
{
    struct totals kept = *expected;
    childs_work = body;
    REQUIRE(end_of_trial(start_trial(inherit_and_work)) == 0);
    *expected = kept;
}

static void work_unpublished(void)
{
    work_hard();
    REQUIRE(expected->live_bytes > 0 && nmt_publish() == NMT_EIO);
}

static void lack_the_folder(void)
{
    setenv("NMT_DIR", "no/such/folder", 1);
    work_unpublished();
}

static void lose_the_folder(void)
{
    work(expected, FEW);
    remove_tree("ledgers");
    REQUIRE(access("ledgers", F_OK) != 0);
    work_hard();
}

static void test_a_missing_folder(void **state)
{
    (void)state;
    assert_false(ledger_after(lack_the_folder).is_there);
    assert_false(ledger_after(lose_the_folder).is_there);
}

static void start_on_a_full_disk(void)
{
    mount_small_disk("ledgers", 1 << 20);
    fill_disk("ledgers/other");
    work_unpublished();
    REQUIRE(!read_own_file(NMT_LEVEL_SUMMARY).is_there);
    REQUIRE(require_ledger(getpid(), expected, NMT_LEVEL_DETAIL).is_there);
}

static void see_the_disk_fill_up(void)
{
    mount_small_disk("ledgers", 8 << 20);
    work(expected, FEW);
    fill_disk("ledgers/other");
    work_hard();
    work_in_child(work_unpublished);
    REQUIRE(read_own_file(NMT_LEVEL_DETAIL).flags & NMT_LEDGER_TRUNCATED);
    REQUIRE((require_ledger(getpid(), expected, NMT_LEVEL_DETAIL).flags & LOSS_FLAGS) == 0);
}

static void test_a_full_folder(void **state)
{
    (void)state;
    ledger_after(start_on_a_full_disk);
    ledger_after(see_the_disk_fill_up);
}

/* A container's /dev/shm is small, and the host may need it too. */
static void outgrow_the_disk(void)
{
    mount_small_disk("ledgers", NMT_MAX(4 << 20, 128 * nmt_os_page_bytes()));
    work(expected, 6 * MANY);
    for (uintptr_t page = 0; page < 100000; page++, expected->reserved_bytes++)
        REQUIRE(nmt_region_reserve(NMT_ALL, (void *)(page * 4096), 1) == NMT_OK);
    for (int i = 0; i < 20; i++)
        work(expected, FEW);
    work_on_thread(expected, FEW);

    struct statvfs disk;
    REQUIRE(statvfs("ledgers", &disk) == 0 && disk.f_bavail >= disk.f_blocks / 4 * 3);
    struct ledger ledger = read_own_file(NMT_LEVEL_DETAIL);
    REQUIRE((ledger.flags & NMT_LEDGER_TRUNCATED) != 0 && are_equal(ledger.totals, *expected));
    REQUIRE(ledger.site_count > 10 * FEW);
}

static void test_detail_leaves_room_for_the_host_and_the_totals(void **state)
{
    (void)state;
    ledger_after(outgrow_the_disk);
}

static size_t count_files(const char *folder)
{
    struct dirent **entries;
    return (size_t)scandir(folder, &entries, NULL, NULL) - 2;
}

static void save_on_ever_fuller_disks(void)
{
    REQUIRE(mkdir("disk", 0700) == 0);
    mount_small_disk("disk", 4 << 20);
    work(expected, FEW);
    const struct totals first = *expected;
    REQUIRE(save_ledger(getpid(), "disk/saved.nmt") == NULL);
    work(expected, 10 * FEW);
    fill_disk("disk/other");

    struct stat other;
    REQUIRE(stat("disk/other", &other) == 0);
    unsigned failures = 0;
    for (const char *error; (error = save_ledger(getpid(), "disk/saved.nmt")) != NULL; failures++) {
        REQUIRE(strstr(error, "full") != NULL || strstr(error, "space") != NULL);
        REQUIRE(are_equal(read_recording("disk/saved.nmt").totals, first));
        REQUIRE(count_files("disk") == 2);
        REQUIRE(truncate("disk/other", other.st_size -= 4096 * (failures + 1L)) == 0);
    }
    REQUIRE(failures > 2 && are_equal(read_recording("disk/saved.nmt").totals, *expected));
}

static void test_a_full_disk_damages_no_recording(void **state)
{
    (void)state;
    ledger_after(save_on_ever_fuller_disks);
}

/* Resource limits */

static void allow_more_address_space(size_t bytes)
{
    char pages[64] = "";
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    REQUIRE(read(file, pages, sizeof pages - 1) > 0);
    close(file);
    set_limit(RLIMIT_AS, strtoul(pages, NULL, 10) * nmt_os_page_bytes() + bytes);
}

static size_t room_bytes;

static void start_in_little_space(void)
{
    allow_more_address_space(room_bytes);
    work_hard();
}

static void test_any_address_space_limit_at_the_start(void **state)
{
    (void)state;
    unsigned missing = 0, lossy = 0;
    for (room_bytes = 0;; room_bytes += 256 << 10) {
        *expected = (struct totals){0};
        struct ledger ledger =
            require_ledger(run_trial(start_in_little_space), expected, NMT_LEVEL_SUMMARY);
        if (ledger.is_there && (ledger.flags & LOSS_FLAGS) == 0)
            break;
        ++*(ledger.is_there ? &lossy : &missing);
    }
    assert_true(missing > 0 && lossy > 0);
}

static void run_out_of_space(void)
{
    work(expected, 3 * FEW);
    allow_more_address_space(0);
    work(expected, 3 * FEW);
    REQUIRE((nmt_header()->flags & NMT_LEDGER_STACKLESS) == 0);
    work_hard();
}

static void test_the_address_space_limit_in_mid_run(void **state)
{
    (void)state;
    struct ledger ledger = ledger_after(run_out_of_space);
    assert_true(are_equal(ledger.totals, *expected));
    assert_true(ledger.losses[NMT_LOSS_SHORTENED_STACKS] > 0);
}

static void start_with_small_files(void)
{
    set_limit(RLIMIT_FSIZE, room_bytes);
    work_hard();
}

static void forbid_files_later(void)
{
    work(expected, FEW);
    set_limit(RLIMIT_FSIZE, 0);
    set_limit(RLIMIT_NOFILE, 0);
    work_hard();
}

static void test_file_size_limits(void **state)
{
    (void)state;
    room_bytes = 32 << 10;
    assert_false(ledger_after(start_with_small_files).is_there);
    room_bytes = NMT_MAX(512 << 10, 18 * nmt_os_page_bytes()); /* each table takes a page */
    assert_true(ledger_after(start_with_small_files).flags & NMT_LEDGER_TRUNCATED);
    expect_nothing_lost(forbid_files_later);
}

static void lock_all_memory(void)
{
    work(expected, FEW);
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        skip_trial("mlockall()");
    work_hard();
    work_in_child(work_hard);
}

static void test_mlockall(void **state)
{
    (void)state;
    assert_true(are_equal(ledger_after(lock_all_memory).totals, *expected));
}

/* Sandboxes */

static void install_filter(const int *allowed, size_t count, uint32_t otherwise)
{
    struct sock_filter steps[64] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    for (size_t i = 0; i < count; i++)
        steps[1 + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i], count - i, 0);
    steps[1 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
    steps[2 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {(unsigned short)(count + 3), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        skip_trial("seccomp");
}

static void *work_within_the_documented_calls(void *unused)
{
    /* As in docs/guarantees.md, and exit() for this thread. */
    static const int allowed[] = {
        SYS_mmap,   SYS_munmap,      SYS_mremap,          SYS_madvise,    SYS_futex,
        SYS_gettid, SYS_getpid,      SYS_tgkill,          SYS_prctl,      SYS_rt_sigprocmask,
        SYS_getcwd, SYS_sched_yield, SYS_clock_nanosleep, SYS_newfstatat, SYS_clock_gettime,
        SYS_exit};
    install_filter(allowed, NMT_COUNT_OF(allowed), SECCOMP_RET_KILL_PROCESS);
    work(expected, MANY);
    return unused;
}

static void allow_only_the_documented_calls(void)
{
    work(expected, FEW);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, work_within_the_documented_calls, NULL) == 0);
    pthread_join(thread, NULL);
}

static void refuse_all_calls(void)
{
    static const int allowed[] = {SYS_write, SYS_exit_group};
    work(expected, FEW);
    install_filter(allowed, NMT_COUNT_OF(allowed), SECCOMP_RET_ERRNO | EPERM);
    work(expected, MANY);
    require_own_totals(expected);
}

static void test_seccomp_filters(void **state)
{
    (void)state;
    expect_nothing_lost(allow_only_the_documented_calls);
    struct ledger ledger = ledger_after(refuse_all_calls);
    assert_true(are_equal(ledger.totals, *expected));
    assert_true(ledger.losses[NMT_LOSS_SHORTENED_STACKS] > 0);
}

/* The ledger goes on growing, and a child, which cannot make its own, counts without one. */
static void work_in_jail(void)
{
    work_hard();
    work_in_child(work_unpublished);
    nmt_finish();
}

static void change_root(void)
{
    setenv("NMT_DIR", realpath("ledgers", NULL), 1);
    work(expected, FEW);
    REQUIRE(mkdir("jail", 0700) == 0);
    if (chroot("jail") != 0 && (unshare(CLONE_NEWUSER) != 0 || chroot("jail") != 0))
        skip_trial("chroot()");
    REQUIRE(chdir("/") == 0);
    work_in_jail();
}

static void drop_privileges(void)
{
    work(expected, FEW);
    if (setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
        skip_trial("a change of user");
    work_in_jail();
}

static void test_chroot(void **state)
{
    (void)state;
    expect_nothing_lost(change_root);
}

static void test_dropped_privileges(void **state)
{
    (void)state;
    expect_nothing_lost(drop_privileges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(test_a_missing_folder),
        TRIAL_TEST(test_a_full_folder),
        TRIAL_TEST(test_detail_leaves_room_for_the_host_and_the_totals),
        TRIAL_TEST(test_a_full_disk_damages_no_recording),
        TRIAL_TEST(test_any_address_space_limit_at_the_start),
        TRIAL_TEST(test_the_address_space_limit_in_mid_run),
        TRIAL_TEST(test_file_size_limits),
        TRIAL_TEST(test_mlockall),
        TRIAL_TEST(test_seccomp_filters),
        TRIAL_TEST(test_chroot),
        TRIAL_TEST(test_dropped_privileges),
    };
    expected = shared_memory(sizeof *expected);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
