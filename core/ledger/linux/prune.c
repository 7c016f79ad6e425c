/* Nothing records when a process died, so passes keep its file's times: st_mtime is when it was
 * last known to live, and st_ctime, once the file is read-only, when it was first found dead. */
#include "ledger/linux/prune.h"

#include "ledger/layout.h"
#include "ledger/linux/folder.h"
#include "ledger/linux/quota.h"
#include "os/linux/constants.h"
#include "os/linux/syscall.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define NS_PER_MS 1000000

struct pruning {
    struct nmt_survivors survivors;
    bool is_ranked; /* the first pass is over, and the ranking holds those that stay */
    struct nmt_folder_contents left;

    int64_t now_ms;
    struct stat status; /* these three are of the file at hand */
    struct nmt_dead_file dead;
    bool is_newly_dead;
    struct nmt_listing listings[1 + NMT_MAX_NESTED_RUNS];
};

static int open_entry(int folder, const char *name, int flags)
{
    return (int)NMT_SYSCALL(SYS_openat, folder, name,
                            flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static int64_t ms_of(struct timespec time)
{
    return time.tv_sec * 1000 + time.tv_nsec / NS_PER_MS;
}

static uint64_t rank_of(int file, struct pruning *pruning)
{
    struct stat *status = &pruning->status;
    struct nmt_dead_file *dead = &pruning->dead;
    if (nmt_file_is_held(file)) {
        NMT_SYSCALL(SYS_utimensat, file, NULL, NULL, 0);
        return NMT_KEEP;
    }
    memset(&dead->header, 0, sizeof dead->header);
    if (NMT_SYSCALL(SYS_pread64, file, &dead->header, sizeof dead->header, 0) < 0)
        return NMT_KEEP;
    pruning->is_newly_dead = (status->st_mode & ACCESSPERMS) != NMT_MODE_FOUND_DEAD;
    if (pruning->is_newly_dead && dead->header.magic == NMT_LEDGER_MAGIC) {
        NMT_SYSCALL(SYS_fchmod, file, NMT_MODE_FOUND_DEAD);
        NMT_SYSCALL(SYS_fstat, file, status);
    }
    dead->last_alive_ms = ms_of(status->st_mtim);
    dead->found_dead_ms = ms_of(status->st_ctim);
    dead->now_ms = pruning->now_ms;
    dead->number = status->st_ino;
    return nmt_dead_rank(dead);
}

static bool is_doomed(const struct pruning *pruning, uint64_t rank)
{
    return rank == NMT_REMOVE ||
           (rank != NMT_KEEP && pruning->is_ranked && !pruning->is_newly_dead &&
            !nmt_survivors_has(&pruning->survivors, rank));
}

static void visit_ledger(struct pruning *pruning, int folder, const char *name, bool is_spared)
{
    struct stat *status = &pruning->status;
    if (NMT_SYSCALL(SYS_newfstatat, folder, name, status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status->st_mode))
        return;
    int64_t bytes = status->st_blocks * S_BLKSIZE;
    int file = is_spared ? -1 : open_entry(folder, name, 0);
    uint64_t rank = file >= 0 ? rank_of(file, pruning) : NMT_KEEP;
    /* An exec may just have put a new ledger in its place, which leaves this one unlinked. */
    bool is_gone = is_doomed(pruning, rank) && NMT_SYSCALL(SYS_fstat, file, status) == 0 &&
                   status->st_nlink > 0 && NMT_SYSCALL(SYS_unlinkat, folder, name, 0) == 0;
    if (file >= 0)
        NMT_SYSCALL(SYS_close, file);
    if (is_gone)
        return;
    pruning->left.ledgers++;
    pruning->left.bytes += bytes;
    pruning->left.dead_bytes += rank > NMT_REMOVE ? bytes : 0;
    if (rank > NMT_REMOVE && !pruning->is_ranked)
        nmt_survivors_enter(&pruning->survivors, rank, bytes);
}

/* It is locked before it is written. */
static void visit_allowance(struct pruning *pruning, int folder, const char *name)
{
    struct stat *status = &pruning->status;
    struct nmt_allowance allowance = {0};
    const int file = open_entry(folder, name, 0);
    if (file < 0)
        return;
    const bool is_written = NMT_SYSCALL(SYS_pread64, file, &allowance, sizeof allowance, 0) > 0;
    if (nmt_file_is_held(file)) {
        pruning->left.bytes += (int64_t)nmt_os_page_bytes();
        pruning->left.set_aside_bytes += nmt_allowance_left(&allowance);
    } else if (is_written || (NMT_SYSCALL(SYS_fstat, file, status) == 0 &&
                              pruning->now_ms - ms_of(status->st_mtim) > NMT_SETUP_MS)) {
        NMT_SYSCALL(SYS_unlinkat, folder, name, 0);
    }
    NMT_SYSCALL(SYS_close, file);
}

static void visit_folder(struct pruning *pruning, int parent, const char *name, size_t nesting)
{
    int folder = open_entry(parent, name, O_DIRECTORY);
    if (folder < 0)
        return;
    struct nmt_listing *listing = &pruning->listings[nesting];
    listing->folder = folder;
    listing->next = listing->end = 0;
    bool is_spared = nesting > 0 && nmt_run_folder_is_in_use(folder, name);
    for (const char *entry; (entry = nmt_listing_next(listing)) != NULL;) {
        if (nmt_is_ledger_name(entry))
            visit_ledger(pruning, folder, entry, is_spared);
        else if (nmt_is_allowance_name(entry))
            visit_allowance(pruning, folder, entry);
        else if (nesting > 0 && !is_spared && nmt_is_note_name(entry))
            NMT_SYSCALL(SYS_unlinkat, folder, entry, 0); /* its `nmt run` was killed */
        else if (nesting < NMT_MAX_NESTED_RUNS && nmt_run_folder_name(entry) != NULL)
            visit_folder(pruning, folder, entry, nesting + 1);
    }
    if (nesting > 0 && !is_spared && NMT_SYSCALL(SYS_fstat, folder, &pruning->status) == 0 &&
        pruning->now_ms - ms_of(pruning->status.st_mtim) > NMT_SETUP_MS)
        NMT_SYSCALL(SYS_unlinkat, parent, name, AT_REMOVEDIR); /* fails unless it is empty */
    NMT_SYSCALL(SYS_close, folder);
}

struct nmt_folder_contents nmt_folder_prune(int folder, uint64_t most_dead_bytes)
{
    static struct pruning pruning; /* too much for a hook's stack */
    memset(&pruning, 0, offsetof(struct pruning, listings));
    pruning.now_ms = (int64_t)(nmt_os_unix_ns() / NS_PER_MS);
    visit_folder(&pruning, folder, ".", 0);
    if (nmt_survivors_trim(&pruning.survivors, most_dead_bytes)) {
        pruning.is_ranked = true;
        pruning.left = (struct nmt_folder_contents){0};
        visit_folder(&pruning, folder, ".", 0);
    }
    return pruning.left;
}
