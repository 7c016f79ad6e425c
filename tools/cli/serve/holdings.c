#include "serve/holdings.h"

#include "base/compiler.h"
#include "report/files.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* Holdings may take half of the descriptors, and ledgers reach up to three quarters. */
static size_t descriptor_limit;
static atomic_size_t held_count;

size_t cli_holdings_prepare(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    getrlimit(RLIMIT_NOFILE, &limit);
    return descriptor_limit = limit.rlim_cur;
}

/* The kernel gives out the lowest number that is free. */
bool cli_may_hold(int fd)
{
    return (size_t)fd < descriptor_limit / 4 * 3;
}

static size_t count_of(const struct cli_holdings *holdings)
{
    return holdings->symbols.held.files.count + (holdings->symbols.held_root != NULL ? 2 : 0);
}

static bool is_same_file(const char *path, const char *other_path)
{
    struct stat one, other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static void release_root(struct cli_holdings *holdings)
{
    if (holdings->symbols.held_root == NULL)
        return;
    close(holdings->root_fd);
    close(holdings->mounts_fd);
    holdings->symbols.held_root = NULL;
}

/* When a mount namespace ends its mounts come apart, so the root folder alone is not enough. */
static void hold_root(struct cli_holdings *holdings, pid_t thread)
{
    const char *root = NMT_PATH("/proc/%d/root", thread);
    const char *mounts = NMT_PATH("/proc/%d/ns/mnt", thread);
    if (is_same_file(mounts, "/proc/self/ns/mnt") && is_same_file(root, "/"))
        return;
    const int root_fd = open(root, O_PATH | O_CLOEXEC);
    const int mounts_fd = root_fd >= 0 ? open(mounts, O_RDONLY | O_CLOEXEC) : -1;
    if (mounts_fd < 0) {
        if (root_fd >= 0)
            close(root_fd);
        return;
    }
    release_root(holdings);
    holdings->root_fd = root_fd;
    holdings->mounts_fd = mounts_fd;
    snprintf(holdings->root_path, sizeof holdings->root_path, "/proc/self/fd/%d", root_fd);
    holdings->symbols.held_root = holdings->root_path;
}

void cli_holdings_renew(struct cli_holdings *holdings, struct nmt_ledger_file *file)
{
    const size_t count = count_of(holdings);
    if (file->fd < 0 || held_count >= descriptor_limit / 2)
        return;
    hold_root(holdings, nmt_proc_live_thread(file->known_pid));
    /* The root serves for all but deleted files, so it gets the last of the descriptors. */
    if (held_count < descriptor_limit / 8 * 3)
        nmt_ledger_file_hold_modules(file, &holdings->symbols);
    held_count += count_of(holdings) - count;
}

void cli_holdings_free(struct cli_holdings *holdings)
{
    held_count -= count_of(holdings);
    release_root(holdings);
    nmt_symbols_free(&holdings->symbols);
}
