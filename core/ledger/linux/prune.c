/* One pass ranks the dead ledgers, and a second removes those that do not fit.
 *
 * Nothing records when a process died, so passes keep its file's times: st_mtime is when it was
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

/* A younger file or folder may be unlocked because it is being set up. */
#define SETUP_MS 60000

/* Ranks that are no measure of worth. */
enum { KEEP, REMOVE };

struct pruning {
    uint64_t ranks[NMT_MAX_DEAD_LEDGERS]; /* the highest, in falling order; 0 is none */
    int64_t bytes[NMT_MAX_DEAD_LEDGERS];
    size_t dead_count;
    bool is_ranked; /* the first pass is over, and ranks holds those that stay */
    struct nmt_folder_contents left;

    int64_t now_ms;
    struct stat status; /* these three are of the file at hand */
    struct nmt_ledger_header header;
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

static uint64_t log2_of(int64_t value)
{
    return 63 - (uint64_t)__builtin_clzll((uint64_t)NMT_MAX(value, 1));
}

/* What someone would come back for: the memory that the process held, times the length of its life,
 * over the time since its death. The life lies between two bounds, of which this takes the
 * geometric mean. As a logarithm, doubled. */
static uint64_t worth_of(const struct pruning *pruning)
{
    enum { SMALL_HEAP_BYTES = 64 << 10, FRESH_MS = 60000 };
    int64_t born_ms = (int64_t)(nmt_load(&pruning->header.started_unix_ns) / NS_PER_MS);
    int64_t found_dead_ms = ms_of(pruning->status.st_ctim);
    return 2 * log2_of(NMT_MAX(nmt_load(&pruning->header.peak_bytes), SMALL_HEAP_BYTES)) +
           log2_of(ms_of(pruning->status.st_mtim) - born_ms) + log2_of(found_dead_ms - born_ms) +
           2 * (64 - log2_of(NMT_MAX(pruning->now_ms - found_dead_ms, FRESH_MS)));
}

static uint64_t rank_of(int file, struct pruning *pruning)
{
    struct stat *status = &pruning->status;
    struct nmt_ledger_header *header = &pruning->header;
    if (nmt_file_is_held(file)) {
        NMT_SYSCALL(SYS_utimensat, file, NULL, NULL, 0);
        return KEEP;
    }
    memset(header, 0, sizeof *header);
    if (NMT_SYSCALL(SYS_pread64, file, header, sizeof *header, 0) < 0)
        return KEEP;
    if (header->magic != NMT_LEDGER_MAGIC)
        return header->magic == 0 && pruning->now_ms - ms_of(status->st_mtim) > SETUP_MS ? REMOVE
                                                                                         : KEEP;
    if (header->version != NMT_LEDGER_VERSION) /* it ranks as a small process of unknown age */
        *header = (struct nmt_ledger_header){.started_unix_ns = ms_of(status->st_mtim) * NS_PER_MS};
    /* It left in a way that gave it no chance to remove its own ledger, such as exec. */
    if ((nmt_load(&header->flags) & NMT_LEDGER_EXITED) != 0 && !header->is_kept)
        return REMOVE;

    pruning->is_newly_dead = (status->st_mode & ACCESSPERMS) != NMT_MODE_FOUND_DEAD;
    if (pruning->is_newly_dead) {
        NMT_SYSCALL(SYS_fchmod, file, NMT_MODE_FOUND_DEAD);
        NMT_SYSCALL(SYS_fstat, file, status);
    }
    /* Among equals the newer stays, and no two ranks are the same. */
    return worth_of(pruning) << 52 | (uint64_t)(uint32_t)status->st_ctime << 20 |
           status->st_ino % (1 << 20);
}

static void enter_rank(struct pruning *pruning, uint64_t rank, int64_t bytes)
{
    pruning->dead_count++;
    size_t at = NMT_MAX_DEAD_LEDGERS - 1;
    if (rank <= pruning->ranks[at])
        return;
    for (; at > 0 && rank > pruning->ranks[at - 1]; at--) {
        pruning->ranks[at] = pruning->ranks[at - 1];
        pruning->bytes[at] = pruning->bytes[at - 1];
    }
    pruning->ranks[at] = rank;
    pruning->bytes[at] = bytes;
}

static bool is_doomed(const struct pruning *pruning, uint64_t rank)
{
    bool stays = rank == KEEP || !pruning->is_ranked || pruning->is_newly_dead;
    for (size_t i = 0; i < NMT_MAX_DEAD_LEDGERS; i++)
        stays |= pruning->ranks[i] == rank;
    return rank == REMOVE || !stays;
}

static void visit_ledger(struct pruning *pruning, int folder, const char *name, bool is_spared)
{
    struct stat *status = &pruning->status;
    if (NMT_SYSCALL(SYS_newfstatat, folder, name, status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status->st_mode))
        return;
    int64_t bytes = status->st_blocks * S_BLKSIZE;
    int file = is_spared ? -1 : open_entry(folder, name, 0);
    uint64_t rank = file >= 0 ? rank_of(file, pruning) : KEEP;
    /* An exec may just have put a new ledger in its place, which leaves this one unlinked. */
    bool is_gone = is_doomed(pruning, rank) && NMT_SYSCALL(SYS_fstat, file, status) == 0 &&
                   status->st_nlink > 0 && NMT_SYSCALL(SYS_unlinkat, folder, name, 0) == 0;
    if (file >= 0)
        NMT_SYSCALL(SYS_close, file);
    if (is_gone)
        return;
    pruning->left.ledgers++;
    pruning->left.bytes += bytes;
    pruning->left.dead_bytes += rank > REMOVE ? bytes : 0;
    if (rank > REMOVE && !pruning->is_ranked)
        enter_rank(pruning, rank, bytes);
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
                              pruning->now_ms - ms_of(status->st_mtim) > SETUP_MS)) {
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
        pruning->now_ms - ms_of(pruning->status.st_mtim) > SETUP_MS)
        NMT_SYSCALL(SYS_unlinkat, parent, name, AT_REMOVEDIR); /* fails unless it is empty */
    NMT_SYSCALL(SYS_close, folder);
}

/* Strikes out the ranks that do not fit, and returns how many are left. The highest stays in any
 * case, and leaves the others at least half of the room. */
static size_t keep_what_fits(struct pruning *pruning, int64_t room_bytes)
{
    size_t kept = 1;
    room_bytes -= NMT_MIN(pruning->bytes[0], room_bytes / 2);
    for (size_t i = 1; i < NMT_MAX_DEAD_LEDGERS; i++) {
        bool fits = pruning->ranks[i] != 0 && pruning->bytes[i] <= room_bytes;
        pruning->ranks[i] *= fits;
        room_bytes -= fits ? pruning->bytes[i] : 0;
        kept += fits;
    }
    return kept;
}

struct nmt_folder_contents nmt_folder_prune(int folder, uint64_t most_dead_bytes)
{
    static struct pruning pruning; /* too much for a hook's stack */
    memset(&pruning, 0, offsetof(struct pruning, listings));
    pruning.now_ms = (int64_t)(nmt_os_unix_ns() / NS_PER_MS);
    visit_folder(&pruning, folder, ".", 0);
    size_t kept = keep_what_fits(&pruning, (int64_t)NMT_MIN(most_dead_bytes, NMT_MAX_DEAD_BYTES));
    if (pruning.dead_count > kept) {
        pruning.is_ranked = true;
        pruning.left = (struct nmt_folder_contents){0};
        visit_folder(&pruning, folder, ".", 0);
    }
    return pruning.left;
}
