#include "trial.h"

#include "../report/scratch.h"
#include "ledger/storage.h"
#include "report/recording/recording.h"

#include <nmt/category.h>

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { SKIPPED = 77 };

void fail_trial(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: not true: %s\n", file, line, condition);
    _exit(1);
}

void skip_trial(const char *need)
{
    dprintf(STDERR_FILENO, "skipped, as this machine does not allow %s: %m\n", need);
    _exit(SKIPPED);
}

pid_t start_trial(void (*body)(void))
{
    pid_t trial = fork();
    REQUIRE(trial >= 0);
    if (trial != 0)
        return trial;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    static const int caught_by_cmocka[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
    for (size_t i = 0; i < NMT_COUNT_OF(caught_by_cmocka); i++)
        signal(caught_by_cmocka[i], SIG_DFL);
    body();
    _exit(0);
}

int end_of_trial(pid_t trial)
{
    int status;
    while (waitpid(trial, &status, 0) != trial)
        REQUIRE(errno == EINTR);
    return status;
}

pid_t run_trial(void (*body)(void))
{
    pid_t trial = start_trial(body);
    int status = end_of_trial(trial);
    if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
        skip();
    if (WIFSIGNALED(status))
        fail_msg("the trial ended with: %s", strsignal(WTERMSIG(status)));
    assert_int_equal(status, 0);
    return trial;
}

int prepare_trials(void **state)
{
    if (enter_scratch(state) != 0)
        return -1;
    return setenv("NMT_DIR", "ledgers", 1) |
           setenv("NMT_LEVEL", getenv("NMT_TEST_LEVEL") ?: "detail", 1) |
           setenv("NMT_PUBLISH", "1", 1) | setenv("XDG_CACHE_HOME", *state, 1) |
           mkdir("ledgers", 0700);
}

int clear_trials(void **state)
{
    return leave_scratch(state);
}

void *shared_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

__attribute__((format(printf, 2, 3))) static bool write_setting(const char *path,
                                                                const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool is_written = file >= 0 && vdprintf(file, format, values) > 0 && close(file) == 0;
    va_end(values);
    return is_written;
}

static bool enter_mount_namespace(void)
{
    unsigned user = geteuid(), group = getegid();
    return unshare(CLONE_NEWNS) == 0 || (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
                                         write_setting("/proc/self/setgroups", "deny") &&
                                         write_setting("/proc/self/uid_map", "0 %u 1", user) &&
                                         write_setting("/proc/self/gid_map", "0 %u 1", group));
}

void mount_small_disk(const char *folder, size_t bytes)
{
    char options[32];
    snprintf(options, sizeof options, "size=%zu", bytes);
    if (!enter_mount_namespace() || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", folder, "tmpfs", 0, options) != 0)
        skip_trial("a mount namespace");
}

void fill_disk(const char *path)
{
    static const char page[4096];
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    while (write(file, page, sizeof page) > 0) {
    }
    REQUIRE(errno == ENOSPC);
    close(file);
}

bool are_equal(struct totals a, struct totals b)
{
    if (memcmp(&a, &b, sizeof a) == 0)
        return true;
    const struct totals both[] = {a, b};
    for (const struct totals *each = both; each < both + 2; each++)
        dprintf(STDERR_FILENO, "live %ld in %ld, ever %ld in %ld, reserved %ld, committed %ld\n",
                each->live_bytes, each->live_blocks, each->total_bytes, each->total_blocks,
                each->reserved_bytes, each->committed_bytes);
    return false;
}

struct totals own_totals(void)
{
    nmt_stats stats = {0};
    nmt_category_stats(NMT_ALL, &stats);
    return (struct totals){(int64_t)stats.live_bytes,     (int64_t)stats.live_blocks,
                           (int64_t)stats.total_bytes,    (int64_t)stats.total_blocks,
                           (int64_t)stats.reserved_bytes, (int64_t)stats.committed_bytes};
}

struct totals inherited_totals(struct totals parent)
{
    parent.total_bytes = parent.live_bytes;
    parent.total_blocks = parent.live_blocks;
    return parent;
}

static bool find_ledger(pid_t pid, char path[PATH_MAX])
{
    glob_t found;
    snprintf(path, PATH_MAX, "ledgers/%d-*" NMT_LEDGER_SUFFIX, (int)pid);
    if (glob(path, 0, NULL, &found) != 0)
        return false;
    snprintf(path, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
    return true;
}

static struct nmt_snapshot *snapshot_at(const char *path, nmt_level level)
{
    struct nmt_error error;
    struct nmt_target *target = nmt_target_open(path, 0, &error);
    struct nmt_snapshot *snapshot = NULL;
    if (target != NULL)
        snapshot = nmt_target_read(
            target, level == NMT_LEVEL_DETAIL ? NMT_READ_DETAIL : NMT_READ_SUMMARY, &error);
    if (snapshot == NULL)
        fail_trial(__FILE__, __LINE__, error.text);
    nmt_target_close(target);
    return snapshot;
}

static struct ledger sum_up(struct nmt_snapshot *snapshot)
{
    const int64_t *root = snapshot->categories.at[0].values;
    struct ledger ledger = {
        .is_there = true,
        .flags = snapshot->process.flags,
        .totals = {root[NMT_METRIC_LIVE_BYTES], root[NMT_METRIC_LIVE_BLOCKS],
                   root[NMT_METRIC_TOTAL_BYTES], root[NMT_METRIC_TOTAL_BLOCKS],
                   root[NMT_METRIC_RESERVED], root[NMT_METRIC_COMMITTED]},
        .site_count = snapshot->sites.count,
        .region_count = snapshot->regions.count,
    };
    memcpy(ledger.losses, snapshot->losses, sizeof ledger.losses);
    NMT_EACH (site, snapshot->sites) {
        if (site->stack != NMT_EMPTY_STACK)
            ledger.bytes_with_stacks += site->values[NMT_METRIC_LIVE_BYTES];
    }
    nmt_snapshot_destroy(snapshot);
    return ledger;
}

/* A file is left blank where it could not be given room. */
static bool has_figures(const char *path)
{
    uint64_t magic = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(read(file, &magic, sizeof magic) >= 0 && close(file) == 0);
    return magic != 0;
}

struct ledger read_ledger(pid_t pid, nmt_level level)
{
    char path[PATH_MAX];
    return find_ledger(pid, path) && (has_figures(path) || kill(pid, 0) == 0)
               ? sum_up(snapshot_at(path, level))
               : (struct ledger){0};
}

struct ledger read_own_file(nmt_level level)
{
    static const char copy_path[] = "copy" NMT_LEDGER_SUFFIX;
    char path[PATH_MAX];
    if (!find_ledger(getpid(), path) || !has_figures(path))
        return (struct ledger){0};
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC), copy = creat(copy_path, 0600);
    REQUIRE(fstat(file, &status) == 0);
    REQUIRE(sendfile(copy, file, NULL, (size_t)status.st_blocks * S_BLKSIZE + NMT_HEAD_BYTES) > 0);
    REQUIRE(close(file) == 0 && close(copy) == 0);
    return sum_up(snapshot_at(copy_path, level));
}

void remove_ledger(pid_t pid)
{
    char path[PATH_MAX];
    if (find_ledger(pid, path))
        unlink(path);
}

const char *save_ledger(pid_t pid, const char *path)
{
    static struct nmt_error error;
    char ledger[PATH_MAX];
    REQUIRE(find_ledger(pid, ledger));
    struct nmt_snapshot *snapshot = snapshot_at(ledger, NMT_LEVEL_DETAIL);
    bool is_saved = nmt_recording_save(path, snapshot, &error);
    nmt_snapshot_destroy(snapshot);
    return is_saved ? NULL : error.text;
}

struct ledger read_recording(const char *path)
{
    return sum_up(snapshot_at(path, NMT_LEVEL_DETAIL));
}
