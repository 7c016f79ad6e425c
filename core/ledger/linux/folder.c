#include "ledger/linux/folder.h"

#include "base/digits.h"
#include "base/hash.h"
#include "ledger/layout.h"
#include "os/linux/seccomp.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

const char *nmt_listing_next(struct nmt_listing *listing)
{
    if (listing->next >= listing->end) {
        listing->next = 0;
        listing->end =
            NMT_SYSCALL(SYS_getdents64, listing->folder, listing->entries, sizeof listing->entries);
    }
    if (listing->end <= 0)
        return NULL;
    const char *entry = listing->entries + listing->next;
    listing->next += ((const struct dirent *)entry)->d_reclen;
    return entry + offsetof(struct dirent, d_name);
}

bool nmt_file_is_held(int file)
{
    long result = NMT_SYSCALL(SYS_flock, file, LOCK_SH | LOCK_NB);
    if (result == 0)
        NMT_SYSCALL(SYS_flock, file, LOCK_UN);
    return result == -EWOULDBLOCK;
}

/* `nmt run` holds no lock on the folder that a process made after it had become another user. */
bool nmt_run_folder_is_in_use(int folder, const char *name)
{
    uint64_t command = nmt_read_digits(name + strlen(NMT_RUN_FOLDER_PREFIX));
    return nmt_file_is_held(folder) || (nmt_seccomp_filters() == NULL &&
                                        NMT_SYSCALL(SYS_tgkill, command, command, 0) == -EPERM);
}

static int open_folder(const char *path, int flags)
{
    flags |= O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    long folder = NMT_SYSCALL(SYS_openat, AT_FDCWD, path, flags);
    if (folder != -ENOENT)
        return (int)folder;
    long made = NMT_SYSCALL(SYS_mkdirat, AT_FDCWD, path, S_IRWXU);
    return (int)(made == 0 || made == -EEXIST ? NMT_SYSCALL(SYS_openat, AT_FDCWD, path, flags)
                                              : made);
}

static int open_chosen_folder(const char *chosen, char path[PATH_MAX])
{
    long length = chosen[0] == '/' ? 0 : NMT_SYSCALL(SYS_getcwd, path, PATH_MAX);
    if (length < 0 || (size_t)length + strlen(chosen) + NMT_NAME_ROOM_BYTES >= PATH_MAX)
        return length < 0 ? (int)length : -ENAMETOOLONG;
    if (length > 0)
        path[length - 1] = '/';
    stpcpy(path + length, chosen);
    return open_folder(path, 0);
}

/* Anyone may have made it first, so it must prove to be the user's alone. */
static int open_private_folder(const char *path, uid_t user)
{
    int folder = open_folder(path, O_NOFOLLOW);
    struct stat status = {0};
    if (folder < 0 || (NMT_SYSCALL(SYS_fstat, folder, &status) == 0 && status.st_uid == user &&
                       (status.st_mode & (S_IRWXG | S_IRWXO)) == 0))
        return folder;
    NMT_SYSCALL(SYS_close, folder);
    return -EACCES;
}

/* path is the usual name, which is taken. */
static int open_substitute_folder(char path[PATH_MAX], uid_t user)
{
    static struct nmt_listing listing; /* too much for a hook's stack */
    listing.folder = open_folder(NMT_FOLDER_PARENT, 0);
    listing.next = listing.end = 0;
    char *stem = path + sizeof NMT_FOLDER_PARENT, *rest = stpcpy(path + strlen(path), "-");
    int folder = -ENOENT;
    for (const char *name; folder < 0 && (name = nmt_listing_next(&listing)) != NULL;) {
        if (strncmp(name, stem, (size_t)(rest - stem)) == 0) {
            stpcpy(stem, name);
            folder = open_private_folder(path, user);
        }
    }
    NMT_SYSCALL(SYS_close, listing.folder);
    if (folder >= 0)
        return folder;
    struct nmt_digits digits;
    stpcpy(rest, nmt_digits(nmt_mix(nmt_os_unix_ns()), 16, &digits));
    return open_private_folder(path, user);
}

static int open_default_folder(char path[PATH_MAX])
{
    long user = NMT_SYSCALL(SYS_geteuid);
    if (user < 0)
        return (int)user;
    struct nmt_digits digits;
    stpcpy(stpcpy(path, NMT_FOLDER_PREFIX), nmt_digits((uint64_t)user, 10, &digits));
    int folder = open_private_folder(path, (uid_t)user);
    bool is_taken = folder == -EACCES || folder == -ENOTDIR || folder == -ELOOP;
    return is_taken ? open_substitute_folder(path, (uid_t)user) : folder;
}

int nmt_folder_open(const char *chosen, char path[PATH_MAX])
{
    if (chosen == NULL)
        return open_default_folder(path);
    int folder = open_chosen_folder(chosen, path);
    /* A process that has become another user cannot reach the folder of its `nmt run`. It makes one
     * of the same name among its own, where that command also looks. */
    const char *run = nmt_run_folder_name(chosen);
    if (folder != -EACCES || run == NULL || strlen(run) > NAME_MAX ||
        (folder = open_default_folder(path)) < 0)
        return folder;
    NMT_SYSCALL(SYS_close, folder);
    stpcpy(stpcpy(path + strlen(path), "/"), run);
    return open_folder(path, O_NOFOLLOW);
}
