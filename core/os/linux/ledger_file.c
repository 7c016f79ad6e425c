/* The ledger file, which the process keeps through mappings alone. */
#include "os/compiler.h"
#include "os/digits.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>

enum { NAME_BYTES = 80 };

static char path[PATH_MAX]; /* absolute, since the host may change directory */

static char *append_number(char *out, const char *prefix, uint64_t number)
{
    struct nmt_digits digits;
    return stpcpy(stpcpy(out, prefix), nmt_digits(number, 10, &digits));
}

static long open_folder(int flags)
{
    NMT_SYSCALL(SYS_mkdirat, AT_FDCWD, path, 0700);
    return NMT_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
}

static long open_chosen_folder(const char *folder)
{
    long length = folder[0] == '/' ? 0 : NMT_SYSCALL(SYS_getcwd, path, sizeof path);
    if (length < 0 || (size_t)length + strlen(folder) + NAME_BYTES >= sizeof path)
        return -1;
    if (length > 0)
        path[length - 1] = '/';
    stpcpy(path + length, folder);
    return open_folder(0);
}

/* Anyone may have made this folder first, so it must prove to be ours alone. */
static long open_default_folder(void)
{
    uid_t user = (uid_t)NMT_SYSCALL(SYS_geteuid);
    append_number(path, "/dev/shm/nmt-", user);
    long folder = open_folder(O_NOFOLLOW);
    struct stat status = {0};
    if (folder >= 0 && (NMT_SYSCALL(SYS_fstat, folder, &status) != 0 || status.st_uid != user ||
                        (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)) {
        NMT_SYSCALL(SYS_close, folder);
        return -1;
    }
    return folder;
}

static long open_ledger_folder(struct nmt_os_folder folder, bool *is_kept)
{
    if (folder.path == NULL)
        return open_default_folder();
    long opened = open_chosen_folder(folder.path);
    if (opened != -EACCES || folder.annex == NULL || strlen(folder.annex) > NAME_MAX ||
        (opened = open_default_folder()) < 0)
        return opened;
    NMT_SYSCALL(SYS_close, opened);
    *is_kept = NMT_SYSCALL(SYS_tgkill, folder.annex_keeper, folder.annex_keeper, 0) == -EPERM;
    stpcpy(path + strlen(path), folder.annex);
    return open_folder(O_NOFOLLOW);
}

/* The lock belongs to the open file, which a mapping keeps open. Children do not inherit this one,
 * so the lock lasts exactly as long as this program. */
static bool mark_live(long file)
{
    size_t bytes = nmt_os_page_bytes();
    if (NMT_SYSCALL(SYS_flock, file, LOCK_EX) != 0)
        return false;
    long page = NMT_SYSCALL(SYS_mmap, NULL, bytes, PROT_NONE, MAP_SHARED, file, 0);
    return page >= 0 && NMT_SYSCALL(SYS_madvise, page, bytes, MADV_DONTFORK) == 0;
}

static long create_file(long folder, const char *name, uint64_t bytes)
{
    const int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC;
    NMT_SYSCALL(SYS_unlinkat, folder, name, 0); /* that of the program that called exec */
    long locked = NMT_SYSCALL(SYS_openat, folder, name, flags | O_CREAT | O_EXCL, 0600);
    if (locked < 0)
        return -1;
    long file = -1;
    if (mark_live(locked) && NMT_SYSCALL(SYS_ftruncate, locked, bytes) == 0)
        file = NMT_SYSCALL(SYS_openat, folder, name, flags);
    NMT_SYSCALL(SYS_close, locked);
    if (file < 0)
        NMT_SYSCALL(SYS_unlinkat, folder, name, 0);
    return file;
}

static uint64_t free_bytes(long folder)
{
    struct statfs disk = {0};
    NMT_SYSCALL(SYS_fstatfs, folder, &disk);
    return disk.f_blocks != 0 ? disk.f_bavail * (uint64_t)disk.f_bsize : UINT64_MAX;
}

bool nmt_os_ledger_create(struct nmt_os_folder folder, const struct nmt_os_identity *identity,
                          uint64_t most_bytes, void (*tidy)(int), struct nmt_os_file *file)
{
    bool is_kept = false;
    long opened = open_ledger_folder(folder, &is_kept);
    if (opened < 0)
        return false;
    if (tidy != NULL && !is_kept)
        tidy((int)opened);

    char *slash = path + strlen(path);
    char *end = append_number(slash, "/", identity->pid);
    end = append_number(end, "-", identity->pid_namespace);
    stpcpy(append_number(end, "-", identity->start_ticks), ".ledger");

    struct rlimit limit = {0}; /* passing it would raise SIGXFSZ */
    NMT_SYSCALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    file->bytes = NMT_MIN(most_bytes, limit.rlim_cur);
    file->free_bytes = free_bytes(opened);
    file->descriptor = (int)create_file(opened, slash + 1, file->bytes);
    NMT_SYSCALL(SYS_close, opened);
    return file->descriptor >= 0;
}

bool nmt_os_ledger_map(const struct nmt_os_file *file, uint64_t offset, void *window, size_t bytes)
{
    return NMT_SYSCALL(SYS_mmap, window, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                       file->descriptor, offset) >= 0;
}

void nmt_os_ledger_close(struct nmt_os_file *file)
{
    NMT_SYSCALL(SYS_close, file->descriptor);
}

void nmt_os_ledger_remove(void)
{
    NMT_SYSCALL(SYS_unlinkat, AT_FDCWD, path, 0);
}

bool nmt_os_ledger_extend(void *seed, void *window, size_t bytes, size_t populated_bytes)
{
    /* Resizing a shared mapping from zero bytes makes a second view of its file. */
    long view = NMT_SYSCALL(SYS_mremap, seed, 0, bytes, MREMAP_MAYMOVE);
    if (view < 0)
        return false;
    if (nmt_os_populate((void *)view, populated_bytes) &&
        NMT_SYSCALL(SYS_mremap, view, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, window) >= 0)
        return true;
    nmt_os_unmap((void *)view, bytes);
    return false;
}
