#include "ledger/linux/quota.h"

#include "base/compiler.h"
#include "base/digits.h"
#include "ledger/linux/folder.h"
#include "ledger/linux/prune.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

/* A scan is due after so long, or sooner in a full folder, or once so many more ledgers are left.
 */
#define SCAN_INTERVAL_NS      UINT64_C(10000000000)
#define FULL_SCAN_INTERVAL_NS UINT64_C(100000000)
#define LEDGERS_PER_SCAN      16

#define CLOSED (INT64_MIN / 2)

/* Only its own user can write the file. Nothing but the room for ledgers depends on it. */
struct usage {
    _Atomic int64_t ledgers, bytes;                  /* ledgers is CLOSED once the file is to go */
    _Atomic int64_t removed_ledgers, returned_bytes; /* ever */
    _Atomic int64_t dead_bytes;                      /* at the last scan */
    _Atomic int64_t ledgers_at_next_scan;
    _Atomic uint64_t scanned_unix_ns;
    _Atomic int64_t set_aside_bytes; /* at most so much of bytes takes no storage yet */
};

static char folder_path[PATH_MAX]; /* of the folder above all run folders */
static char count_path[PATH_MAX];
static void *count_page;
/* Without the file a process still keeps to the room that its own scan found. */
static struct usage private_usage, *usage = &private_usage;
static _Atomic int64_t limit_bytes;

/* Dead ledgers must not leave the living without stacks. */
static int64_t room_for(bool is_detail)
{
    int64_t limit = nmt_load(&limit_bytes), dead = nmt_load(&usage->dead_bytes);
    return is_detail ? limit / 8 * 5 + NMT_MIN(NMT_MAX(dead, 0), limit / 4) : limit;
}

static int64_t stored_bytes(void)
{
    return nmt_load(&usage->bytes) - nmt_load(&usage->set_aside_bytes);
}

void nmt_quota_refresh(void)
{
    /* What other processes take or give back meanwhile must not count as both stored and free. */
    const int64_t stored_before = stored_bytes();
    struct statfs system = {0};
    if (NMT_SYSCALL(SYS_statfs, folder_path, &system) != 0)
        return;
    int64_t size = (int64_t)system.f_blocks * system.f_bsize;
    int64_t stored = NMT_MIN(stored_before, stored_bytes());
    int64_t free_without_ledgers = (int64_t)system.f_bavail * system.f_bsize + NMT_MAX(stored, 0);
    int64_t limit = NMT_MIN(size / 4, free_without_ledgers / 2) - (int64_t)nmt_os_page_bytes();
    nmt_store(&limit_bytes, size != 0 ? limit : INT64_MAX / 2); /* a tmpfs may have no size */
}

int64_t nmt_quota_left(bool is_detail)
{
    return room_for(is_detail) - nmt_load(&usage->bytes);
}

bool nmt_take_within(_Atomic int64_t *taken_bytes, int64_t limit, uint64_t bytes)
{
    int64_t taken = nmt_load(taken_bytes);
    do {
        if (taken > limit - (int64_t)bytes)
            return false;
    } while (!atomic_compare_exchange_weak(taken_bytes, &taken, taken + (int64_t)bytes));
    return true;
}

bool nmt_quota_take(uint64_t bytes, bool is_detail)
{
    return nmt_take_within(&usage->bytes, room_for(is_detail), bytes);
}

bool nmt_quota_set_aside(uint64_t bytes)
{
    const bool is_taken = nmt_quota_take(bytes, false);
    nmt_add(&usage->set_aside_bytes, is_taken ? (int64_t)bytes : 0);
    return is_taken;
}

void nmt_quota_give_back(uint64_t bytes)
{
    atomic_fetch_sub(&usage->bytes, (int64_t)bytes);
    atomic_fetch_add(&usage->returned_bytes, (int64_t)bytes);
}

static void set_paths(const char *folder, long user)
{
    stpcpy(folder_path, folder);
    for (char *run;
         (run = (char *)nmt_run_folder_name(folder_path)) != NULL && run > folder_path + 1;)
        run[-1] = '\0';
    struct nmt_digits digits;
    stpcpy(stpcpy(stpcpy(count_path, folder_path), NMT_COUNT_PREFIX),
           nmt_digits((uint64_t)user, 10, &digits));
}

/* Another user who could shorten the file could make us fault. */
static bool map_count(long file, long user)
{
    struct stat status = {0};
    size_t bytes = nmt_os_page_bytes();
    return NMT_SYSCALL(SYS_fstat, file, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_uid == user && status.st_nlink == 1 &&
           (status.st_size == sizeof *usage ||
            (nmt_os_file_size_limit() >= sizeof *usage &&
             NMT_SYSCALL(SYS_ftruncate, file, sizeof *usage) == 0)) &&
           (count_page != NULL || (count_page = nmt_os_map(bytes)) != NULL) &&
           NMT_SYSCALL(SYS_mmap, count_page, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                       file, 0) >= 0 &&
           nmt_os_populate(count_page, bytes);
}

/* By differences, since other processes go on counting. What they add meanwhile may count twice,
 * and what they remove may still count, until the next scan. That errs on the host's side. */
static void scan(void)
{
    long folder =
        NMT_SYSCALL(SYS_openat, AT_FDCWD, folder_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    int64_t ledgers = atomic_load(&usage->removed_ledgers),
            bytes = atomic_load(&usage->returned_bytes);
    ledgers += atomic_load(&usage->ledgers);
    bytes += atomic_load(&usage->bytes);
    struct nmt_folder_contents found =
        nmt_folder_prune((int)folder, (uint64_t)NMT_MAX(room_for(false) / 2, 0));
    NMT_SYSCALL(SYS_close, folder);
    if (ledgers < CLOSED / 2)
        return;
    nmt_add(&usage->ledgers, found.ledgers - ledgers + atomic_load(&usage->removed_ledgers));
    nmt_add(&usage->bytes,
            found.bytes + found.set_aside_bytes - bytes + atomic_load(&usage->returned_bytes));
    nmt_store(&usage->set_aside_bytes, found.set_aside_bytes);
    nmt_store(&usage->dead_bytes, found.dead_bytes);
    nmt_store(&usage->ledgers_at_next_scan, found.ledgers + found.ledgers / 8 + LEDGERS_PER_SCAN);
    nmt_store(&usage->scanned_unix_ns, nmt_os_unix_ns());
    nmt_quota_refresh();
}

static bool is_scan_due(void)
{
    bool is_full = nmt_load(&usage->bytes) > room_for(false) / 2;
    return nmt_load(&usage->ledgers) >= nmt_load(&usage->ledgers_at_next_scan) ||
           nmt_os_unix_ns() - nmt_load(&usage->scanned_unix_ns) >
               (is_full ? FULL_SCAN_INTERVAL_NS : SCAN_INTERVAL_NS);
}

static void open_count(const char *folder, bool must_scan)
{
    long user = NMT_SYSCALL(SYS_geteuid);
    set_paths(folder, user);
    long file =
        NMT_SYSCALL(SYS_openat, AT_FDCWD, count_path,
                    O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, NMT_LEDGER_MODE);
    private_usage = (struct usage){0};
    usage = file >= 0 && map_count(file, user) ? count_page : &private_usage;
    nmt_quota_refresh();
    /* One scan at a time. A process does not wait for another's; the mapping would keep the lock.
     */
    if ((must_scan || is_scan_due()) &&
        (usage == &private_usage || NMT_SYSCALL(SYS_flock, file, LOCK_EX | LOCK_NB) == 0)) {
        scan();
        NMT_SYSCALL(SYS_flock, file, LOCK_UN);
    }
    NMT_SYSCALL(SYS_close, file);
}

void nmt_quota_join(const char *folder)
{
    /* The last process to leave may be removing the file just now, or have died while it did. */
    for (int tries = 0; tries < 3; tries++) {
        open_count(folder, false);
        if (atomic_fetch_add(&usage->ledgers, 1) > CLOSED / 2)
            return;
        if (tries == 0)
            nmt_os_nap(1000000);
        else
            NMT_SYSCALL(SYS_unlinkat, AT_FDCWD, count_path, 0);
    }
}

void nmt_quota_leave(uint64_t bytes)
{
    nmt_quota_give_back(bytes);
    atomic_fetch_sub(&usage->ledgers, 1);
    atomic_fetch_add(&usage->removed_ledgers, 1);
}

void nmt_quota_close(void)
{
    if (nmt_load(&usage->bytes) <= 0 &&
        atomic_compare_exchange_strong(&usage->ledgers, &(int64_t){0}, CLOSED))
        NMT_SYSCALL(SYS_unlinkat, AT_FDCWD, count_path, 0);
}

void nmt_quota_recount(const char *folder)
{
    open_count(folder, true);
    nmt_quota_close();
}
