#include "ledger/file.h"

#include "base/digits.h"
#include "ledger/layout.h"
#include "ledger/linux/folder.h"
#include "ledger/linux/grant.h"
#include "ledger/linux/quota.h"
#include "os/linux/constants.h"
#include "os/linux/syscall.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define OPEN_FLAGS (O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

enum { PATIENCE_SECONDS = 10, SCAN_PATIENCE_SECONDS = 300 };

static char path[PATH_MAX]; /* absolute, since the host may change directory; "" if there is none */
static long descriptor = -1;
static ino_t inode;
static void *lock_page; /* see mark_live() */
static _Atomic uint64_t size_bytes, taken_bytes;
static bool is_granted; /* it has no path here, and its room comes from the allowance */
static struct nmt_allowance *allowance;
static uint32_t traced_pid; /* of the process, this or an ancestor, that a tracer supplies */

static char *append_number(char *out, const char *prefix, uint64_t number)
{
    struct nmt_digits digits;
    return stpcpy(stpcpy(out, prefix), nmt_digits(number, 10, &digits));
}

/* The lock belongs to the open file, which a mapping keeps open. Children do not inherit this one,
 * so the lock lasts exactly as long as this program. */
static bool mark_live(long file)
{
    size_t bytes = nmt_os_page_bytes();
    void *page = lock_page = nmt_os_map(bytes);
    return page != NULL && NMT_SYSCALL(SYS_flock, file, LOCK_EX) == 0 &&
           NMT_SYSCALL(SYS_mmap, page, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0) >= 0 &&
           NMT_SYSCALL(SYS_madvise, page, bytes, MADV_DONTFORK) == 0;
}

/* That of the program that called exec. */
static void remove_predecessor(long folder, const char *name)
{
    struct stat status = {0};
    if (NMT_SYSCALL(SYS_newfstatat, folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        NMT_SYSCALL(SYS_unlinkat, folder, name, 0) == 0)
        nmt_quota_leave((uint64_t)status.st_blocks * S_BLKSIZE);
}

static long create_live(long folder, const char *name)
{
    long locked =
        NMT_SYSCALL(SYS_openat, folder, name, OPEN_FLAGS | O_CREAT | O_EXCL, NMT_LEDGER_MODE);
    if (locked < 0)
        return locked;
    struct stat status = {0};
    long file = -1;
    /* The host's umask must not keep the owner out. */
    if (NMT_SYSCALL(SYS_fstat, locked, &status) == 0 && mark_live(locked) &&
        ((status.st_mode & ACCESSPERMS) == NMT_LEDGER_MODE ||
         NMT_SYSCALL(SYS_fchmod, locked, NMT_LEDGER_MODE) == 0) &&
        NMT_SYSCALL(SYS_ftruncate, locked, nmt_load(&size_bytes)) == 0)
        file = NMT_SYSCALL(SYS_openat, folder, name, OPEN_FLAGS);
    inode = status.st_ino;
    NMT_SYSCALL(SYS_close, locked);
    return file;
}

static bool has_collector(void)
{
    static char folder_path[PATH_MAX];
    stpcpy(folder_path, path);
    *strrchr(folder_path, '/') = '\0';
    const char *run = nmt_run_folder_name(folder_path);
    long folder = run != NULL ? NMT_SYSCALL(SYS_openat, AT_FDCWD, folder_path,
                                            O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                              : -1;
    if (folder < 0)
        return false;
    bool is_in_use = nmt_run_folder_is_in_use((int)folder, run);
    NMT_SYSCALL(SYS_close, folder);
    return is_in_use;
}

static bool has_mode(enum nmt_ledger_mode mode)
{
    struct stat status = {0};
    NMT_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &status, 0);
    return (status.st_mode & ACCESSPERMS) == mode;
}

/* The naps grow, or hundreds of processes that wait would take the CPU from the collector. */
static void ask_collector(enum nmt_ledger_mode mode, int64_t most_seconds)
{
    enum { LEAST_NAP_NS = 2000000, MOST_NAP_NS = 250000000, NS_PER_SECOND = 1000000000 };
    if (path[0] == '\0' || !has_collector() || NMT_SYSCALL(SYS_fchmodat, AT_FDCWD, path, mode) != 0)
        return;
    const uint64_t start_ns = nmt_os_unix_ns();
    const int64_t most_ns = most_seconds * NS_PER_SECOND - MOST_NAP_NS;
    for (int64_t waited_ns = 0; waited_ns < most_ns && has_mode(mode) && has_collector();) {
        const int64_t nap_ns = NMT_MIN(NMT_MAX(waited_ns / 8, LEAST_NAP_NS), MOST_NAP_NS);
        nmt_os_nap(nap_ns);
        /* The clock may be set back. */
        waited_ns = NMT_MAX(waited_ns + nap_ns, (int64_t)(nmt_os_unix_ns() - start_ns));
    }
    nmt_quota_refresh();
}

static long create_named(long folder, char *name, const struct nmt_ledger_header *identity)
{
    nmt_write_ledger_name(name, identity);
    remove_predecessor(folder, name);
    return create_live(folder, name);
}

static bool is_left_by_exec(long folder, const char *name)
{
    uint32_t flags = 0;
    const long file = NMT_SYSCALL(SYS_openat, folder, name, OPEN_FLAGS);
    if (file < 0)
        return false;
    NMT_SYSCALL(SYS_pread64, file, &flags, sizeof flags, offsetof(struct nmt_ledger_header, flags));
    const bool is_left = (flags & NMT_LEDGER_REPLACED) != 0 && !nmt_file_is_held((int)file);
    NMT_SYSCALL(SYS_close, file);
    return is_left;
}

/* Without /proc a process knows only its PID, which others have in other namespaces. So the first
 * free tick from now on stands in for its start, and it knows a predecessor by its flag. */
static long create_unnamed(long folder, char *name, struct nmt_ledger_header *identity)
{
    enum { TICKS_PER_SECOND = 100, NS_PER_TICK = 10000000 };
    static struct nmt_listing listing; /* too much for a hook's stack */
    listing = (struct nmt_listing){.folder = (int)folder};
    const size_t stem = (size_t)(stpcpy(append_number(name, "", identity->pid), "-0-") - name);
    const bool is_forked = (nmt_load(&identity->flags) & NMT_LEDGER_FORKED) != 0;
    for (const char *other; !is_forked && (other = nmt_listing_next(&listing)) != NULL;) {
        if (strncmp(other, name, stem) == 0 && nmt_is_ledger_name(other) &&
            is_left_by_exec(folder, other))
            remove_predecessor(folder, other);
    }
    struct timespec now = {0};
    NMT_SYSCALL(SYS_clock_gettime, CLOCK_BOOTTIME, &now);
    identity->start_ticks = (uint64_t)(now.tv_sec * TICKS_PER_SECOND + now.tv_nsec / NS_PER_TICK);
    for (;; identity->start_ticks++) {
        nmt_write_ledger_name(name, identity);
        const long file = create_live(folder, name);
        if (file != -EEXIST)
            return file;
    }
}

static bool create_in_folder(const char *folder, struct nmt_ledger_header *identity, uint64_t bytes)
{
    long opened = nmt_folder_open(folder, path);
    if (opened < 0) {
        path[0] = '\0';
        return false;
    }
    nmt_quota_join(path);
    char *name = stpcpy(path + strlen(path), "/");
    uint64_t limit = nmt_os_file_size_limit();
    nmt_store(&size_bytes, NMT_MIN(bytes, limit));
    nmt_store(&taken_bytes, 0);
    descriptor = identity->pid_namespace != 0 || identity->start_ticks != 0
                     ? create_named(opened, name, identity)
                     : create_unnamed(opened, name, identity);
    NMT_SYSCALL(SYS_close, opened);
    if (descriptor < 0)
        nmt_file_remove();
    else if (nmt_quota_left(false) < nmt_least_ledger_bytes())
        ask_collector(NMT_MODE_WANTS_ROOM, PATIENCE_SECONDS);
    return descriptor >= 0;
}

/* The first process of a PID namespace may reach the folder, but only the run can tell it who its
 * parent is, and what it is called outside. Another user has a folder of its own. */
static bool should_ask_run(const char *folder, const struct nmt_ledger_header *header)
{
    if (folder == NULL || nmt_run_folder_name(folder) == NULL)
        return false;
    const long access = NMT_SYSCALL(SYS_faccessat, AT_FDCWD, folder, W_OK);
    return header->pid == 1 || header->parent_pid == 0 || header->start_ticks == 0 ||
           (access != 0 && access != -EACCES);
}

/* The mapping also holds the file's lock. A child maps its own over the one that it inherited. */
static bool map_allowance(long file)
{
    const size_t bytes = nmt_os_page_bytes();
    return (allowance != NULL || (allowance = nmt_os_map(bytes)) != NULL) &&
           NMT_SYSCALL(SYS_mmap, allowance, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                       file, 0) >= 0 &&
           nmt_os_populate(allowance, bytes);
}

static bool adopt(const struct nmt_grant *grant, const int files[NMT_GRANT_FILES],
                  struct nmt_ledger_header *header)
{
    const bool is_live =
        map_allowance(files[NMT_GRANT_ALLOWANCE]) && mark_live(files[NMT_GRANT_LOCKED]);
    NMT_SYSCALL(SYS_close, files[NMT_GRANT_ALLOWANCE]);
    NMT_SYSCALL(SYS_close, files[NMT_GRANT_LOCKED]);
    if (!is_live) {
        NMT_SYSCALL(SYS_close, files[NMT_GRANT_MAPPED]);
        return false;
    }
    descriptor = files[NMT_GRANT_MAPPED];
    nmt_store(&size_bytes, grant->size_bytes);
    header->pid_namespace = grant->pid_namespace;
    header->start_ticks = grant->start_ticks;
    header->sighting = grant->sighting;
    return true;
}

void nmt_file_expect_from_tracer(bool expects)
{
    traced_pid = expects ? nmt_os_process_id() : 0;
}

bool nmt_file_create(const char *folder, struct nmt_ledger_header *header, uint64_t bytes)
{
    struct nmt_grant grant;
    int files[NMT_GRANT_FILES];
    path[0] = '\0';
    if (traced_pid == 0) {
        is_granted = should_ask_run(folder, header) &&
                     nmt_grant_from_run(nmt_run_folder_name(folder), &grant, files);
        return is_granted ? adopt(&grant, files, header) : create_in_folder(folder, header, bytes);
    }
    is_granted = traced_pid == header->pid && nmt_grant_from_tracer(&grant, files);
    return is_granted && adopt(&grant, files, header);
}

static bool map_window(uint64_t offset, void *window, size_t bytes)
{
    return NMT_SYSCALL(SYS_mmap, window, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                       descriptor, offset) >= 0;
}

bool nmt_file_map_start(void *window, size_t bytes)
{
    return map_window(0, window, bytes) && nmt_os_populate(window, nmt_os_page_bytes());
}

void nmt_file_close(bool is_used)
{
    if (!is_used && NMT_SYSCALL(SYS_ftruncate, descriptor, 0) == 0 && !is_granted)
        nmt_quota_give_back(atomic_exchange(&taken_bytes, 0));
    NMT_SYSCALL(SYS_close, descriptor);
    descriptor = -1;
}

void nmt_file_remove(void)
{
    if (path[0] != '\0' && NMT_SYSCALL(SYS_unlinkat, AT_FDCWD, path, 0) == 0) {
        nmt_quota_leave(atomic_exchange(&taken_bytes, 0));
        nmt_quota_close();
    }
}

void nmt_file_drop_inherited_lock(void)
{
    if (lock_page != NULL)
        nmt_os_map_over(lock_page, nmt_os_page_bytes());
    lock_page = NULL;
}

void nmt_file_forget(void)
{
    path[0] = '\0';
    descriptor = -1;
}

/* fallocate() never shortens a file, as a late ftruncate() could. */
static void lengthen(uint64_t bytes)
{
    long file = NMT_SYSCALL(SYS_openat, AT_FDCWD, path, OPEN_FLAGS);
    if (file < 0)
        return;
    struct stat status = {0};
    uint64_t limit = nmt_os_file_size_limit();
    bytes = NMT_MIN(bytes, limit);
    if (bytes > atomic_load(&size_bytes) && NMT_SYSCALL(SYS_fstat, file, &status) == 0 &&
        status.st_ino == inode && NMT_SYSCALL(SYS_fallocate, file, 0, bytes - 1, 1) == 0)
        nmt_raise(&size_bytes, bytes);
    NMT_SYSCALL(SYS_close, file);
}

static bool fits(uint64_t end_offset, bool is_detail)
{
    uint64_t size = atomic_load(&size_bytes);
    return end_offset <= (is_detail ? size - size / 8 : size);
}

bool nmt_file_take_room(uint64_t end_offset, size_t bytes, bool is_detail)
{
    if (is_granted)
        return fits(end_offset, is_detail) &&
               nmt_take_within(
                   &allowance->taken_bytes,
                   nmt_load(is_detail ? &allowance->detail_limit_bytes : &allowance->limit_bytes),
                   bytes);
    /* Early, since chroot or setuid may put the file out of reach. */
    if (end_offset > atomic_load(&size_bytes) / 2 && (descriptor >= 0 || nmt_os_sees_sandboxing()))
        lengthen(4 * end_offset);
    if (descriptor < 0 && nmt_os_sees_sandboxing())
        nmt_quota_refresh();
    if (!fits(end_offset, is_detail) || !nmt_quota_take(bytes, is_detail))
        return false;
    nmt_add(&taken_bytes, bytes);
    return true;
}

void nmt_file_give_back_room(size_t bytes)
{
    if (is_granted) {
        nmt_add(&allowance->taken_bytes, -(int64_t)bytes);
        return;
    }
    nmt_add(&taken_bytes, -bytes);
    nmt_quota_give_back(bytes);
}

bool nmt_file_map(uint64_t offset, void *previous_page, void *window, size_t bytes)
{
    if (descriptor >= 0)
        return map_window(offset, window, bytes) && nmt_os_populate(window, bytes);

    /* Resizing a shared mapping from zero bytes makes a second view of its file. The new pages get
     * their storage there, where nobody writes, and then move into place. */
    const int moves = MREMAP_MAYMOVE | MREMAP_FIXED;
    size_t page_bytes = nmt_os_page_bytes(), view_bytes = page_bytes + bytes;
    char *view = nmt_os_map(view_bytes);
    if (view == NULL)
        return false;
    bool is_mapped = NMT_SYSCALL(SYS_mremap, previous_page, 0, view_bytes, moves, view) >= 0 &&
                     nmt_os_populate(view + page_bytes, bytes) &&
                     NMT_SYSCALL(SYS_mremap, view + page_bytes, bytes, bytes, moves, window) >= 0;
    nmt_os_unmap(view, is_mapped ? page_bytes : view_bytes);
    return is_mapped;
}

bool nmt_file_unmap(void *window, size_t bytes)
{
    return nmt_os_map_over(window, bytes);
}

bool nmt_file_plug(void *window)
{
    (void)window;
    return true;
}

void nmt_file_await_reading(void)
{
    ask_collector(NMT_MODE_WANTS_READING, PATIENCE_SECONDS);
}

void nmt_file_await_scan(void)
{
    ask_collector(NMT_MODE_WANTS_READING, SCAN_PATIENCE_SECONDS);
}
