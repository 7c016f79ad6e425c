/* One pass ranks the dead ledgers, and a second removes those below the cut. Nothing records when
 * a process died, so the first pass that finds a ledger dead stamps the time on it. */
#include "ledger/folder.h"

#include "ledger/layout.h"
#include "os/compiler.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    STAMPED_MODE = 0400,
    SETUP_SECONDS = 60, /* a younger file or folder may be unlocked because it is being set up */
    UNIT_BYTES = 512,   /* of st_blocks */
};

struct pruning {
    uint64_t ranks[NMT_MAX_DEAD_LEDGERS]; /* the highest, in falling order; 0 is none */
    uint32_t units[NMT_MAX_DEAD_LEDGERS];
    uint64_t cut; /* 0 in the first pass */
    size_t dead;
    time_t now;
    struct stat status;                                                 /* of the file at hand */
    _Alignas(struct dirent64) char entries[2][sizeof(struct dirent64)]; /* by nesting */
};

bool nmt_file_is_held(int fd)
{
    if (syscall(SYS_flock, fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    syscall(SYS_flock, fd, LOCK_UN);
    return false;
}

static int open_entry(int folder_fd, const char *name, int flags)
{
    return (int)syscall(SYS_openat, folder_fd, name,
                        flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* A higher rank is kept longer; 0 is for a file that must be left alone. */
static uint64_t rank_of(int fd, struct pruning *pruning)
{
    struct stat *status = &pruning->status;
    struct {
        uint64_t magic;
        uint32_t version, flags;
    } start = {0};
    _Static_assert(offsetof(struct nmt_ledger_header, flags) == 12, "start mirrors the header");
    if (fstat(fd, status) != 0 || !S_ISREG(status->st_mode) ||
        syscall(SYS_pread64, fd, &start, sizeof start, 0L) < 0)
        return 0;
    bool abandoned = start.magic == 0 && pruning->now - status->st_mtime > SETUP_SECONDS;
    if ((start.magic != NMT_LEDGER_MAGIC && !abandoned) || nmt_file_is_held(fd))
        return 0;

    if ((status->st_mode & ACCESSPERMS) != STAMPED_MODE) {
        fchmod(fd, STAMPED_MODE); /* sets st_ctime */
        fstat(fd, status);
    }
    uint64_t killed = !abandoned && !(start.flags & NMT_LEDGER_EXITED);
    /* Of those found dead together, a long-lived server matters more than its brief children. */
    uint64_t age = (uint64_t)NMT_MAX(status->st_ctime - status->st_mtime, 1);
    uint64_t age_bits = (uint64_t)(64 - __builtin_clzll(age));
    return killed << 63 | (uint64_t)(uint32_t)status->st_ctime << 31 | age_bits << 25 |
           (status->st_ino & ((1 << 25) - 1));
}

static void enter_rank(struct pruning *pruning, uint64_t rank, uint32_t units)
{
    pruning->dead++;
    size_t at = NMT_MAX_DEAD_LEDGERS - 1;
    if (rank <= pruning->ranks[at])
        return;
    for (; at > 0 && rank > pruning->ranks[at - 1]; at--) {
        pruning->ranks[at] = pruning->ranks[at - 1];
        pruning->units[at] = pruning->units[at - 1];
    }
    pruning->ranks[at] = rank;
    pruning->units[at] = units;
}

static void visit_ledger(struct pruning *pruning, int folder_fd, const char *name)
{
    int fd = open_entry(folder_fd, name, 0);
    if (fd < 0)
        return;
    uint64_t rank = rank_of(fd, pruning);
    if (rank != 0 && pruning->cut == 0)
        enter_rank(pruning, rank, (uint32_t)NMT_MIN(pruning->status.st_blocks, UINT32_MAX));
    /* An exec may just have put a new ledger in its place, which leaves this one unlinked. */
    else if (rank != 0 && rank < pruning->cut && fstat(fd, &pruning->status) == 0 &&
             pruning->status.st_nlink > 0)
        unlinkat(folder_fd, name, 0);
    syscall(SYS_close, fd);
}

static bool is_ledger_name(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix != NULL && strcmp(suffix, NMT_LEDGER_SUFFIX) == 0;
}

static void visit_folder(struct pruning *pruning, int parent_fd, const char *name, bool nested)
{
    int fd = open_entry(parent_fd, name, O_DIRECTORY);
    if (fd < 0)
        return;
    bool held = nmt_file_is_held(fd);
    char *entries = pruning->entries[nested];
    for (long bytes;
         !held && (bytes = syscall(SYS_getdents64, fd, entries, sizeof *pruning->entries)) > 0;) {
        for (const char *at = entries; at < entries + bytes;
             at += ((const struct dirent64 *)at)->d_reclen) {
            const char *entry = at + offsetof(struct dirent64, d_name);
            if (is_ledger_name(entry))
                visit_ledger(pruning, fd, entry);
            else if (!nested &&
                     strncmp(entry, NMT_RUN_FOLDER_PREFIX, strlen(NMT_RUN_FOLDER_PREFIX)) == 0)
                visit_folder(pruning, fd, entry, true);
        }
    }
    if (nested && !held && fstat(fd, &pruning->status) == 0 &&
        pruning->now - pruning->status.st_mtime > SETUP_SECONDS)
        unlinkat(parent_fd, name, AT_REMOVEDIR); /* fails unless it is empty */
    syscall(SYS_close, fd);
}

/* How many of the highest ranks fit. */
static NMT_NOINLINE size_t count_kept(const struct pruning *pruning, int folder_fd)
{
    uint64_t room = NMT_MAX_DEAD_BYTES;
    struct statfs system;
    if (fstatfs(folder_fd, &system) == 0 && system.f_blocks > 0)
        room = NMT_MIN(room, system.f_blocks * (uint64_t)system.f_bsize / 4);
    size_t kept = 1;
    for (uint64_t units = pruning->units[0]; kept < NMT_MAX_DEAD_LEDGERS; kept++) {
        units += pruning->units[kept];
        if (units * UNIT_BYTES > room)
            break;
    }
    return kept;
}

void nmt_folder_prune(int folder_fd)
{
    int saved_errno = errno;
    static struct pruning pruning; /* too much for a hook's stack */
    memset(&pruning, 0, sizeof pruning);
    pruning.now = time(NULL);
    visit_folder(&pruning, folder_fd, ".", false);
    size_t kept = count_kept(&pruning, folder_fd);
    if (pruning.dead > kept) {
        pruning.cut = pruning.ranks[kept - 1];
        visit_folder(&pruning, folder_fd, ".", false);
    }
    errno = saved_errno;
}
