#include "program.h"

#include "base/compiler.h"
#include "base/digits.h"
#include "ledger/linux/folder.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden"))); /* NOLINT: our own */

static long open_regular(int folder, const char *path, struct stat *status)
{
    if (NMT_SYSCALL(SYS_newfstatat, folder, path, status, 0) != 0 || !S_ISREG(status->st_mode))
        return -1;
    return NMT_SYSCALL(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* Closing any descriptor of a file ends the process's fcntl() locks on it, and some programs lock
 * their own. A process that may hold such a lock has a descriptor, which this returns; or -1. */
static NMT_NOINLINE long hosts_descriptor_of(const struct stat *file)
{
    struct nmt_listing listing = {.folder =
                                      (int)NMT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/fd",
                                                       O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    long found = -1;
    for (const char *name; found < 0 && (name = nmt_listing_next(&listing)) != NULL;) {
        struct stat status = {0};
        long descriptor = (long)nmt_read_digits(name);
        if (NMT_SYSCALL(SYS_fstat, descriptor, &status) == 0 && status.st_ino == file->st_ino &&
            status.st_dev == file->st_dev &&
            (NMT_SYSCALL(SYS_fcntl, descriptor, F_GETFL) & O_PATH) == 0)
            found = descriptor;
    }
    NMT_SYSCALL(SYS_close, listing.folder);
    return found;
}

/* A name that the loaders export from about the shim's glibc on. The last is from 2.27. */
static const char *loader_mark(void)
{
    const int minor = nmt_shim_glibc_minor();
    return minor >= 35 ? "GLIBC_2.35" : minor == 34 ? "GLIBC_2.34" : "_dl_exception_create";
}

/* A loader's names lie in its first pages. */
static bool is_suitable_loader(long file)
{
    enum { SEARCHED_BYTES = 16 << 10 };
    const char *mark = loader_mark();
    const size_t mark_bytes = strlen(mark) + 1;
    char part[512];
    for (long at = 0; at < SEARCHED_BYTES; at += (long)(sizeof part - mark_bytes)) {
        long length = NMT_SYSCALL(SYS_pread64, file, part, sizeof part, at);
        if (length < 0)
            return true;
        for (long i = 0; i + (long)mark_bytes <= length; i++)
            if (part[i] == mark[0] && memcmp(part + i, mark, mark_bytes) == 0)
                return true;
    }
    return false;
}

static bool is_named(const char *path, const char *prefix)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash != NULL ? slash + 1 : path, prefix, strlen(prefix)) == 0;
}

static enum nmt_program_kind kind_of_loader(long file, const char *path, enum nmt_libc *libc)
{
    *libc = is_named(path, "ld-musl-") ? NMT_MUSL : NMT_GLIBC;
    return *libc == NMT_MUSL || is_suitable_loader(file) ? NMT_PROGRAM_PRELOADABLE
                                                         : NMT_PROGRAM_OTHER_LIBC;
}

static enum nmt_program_kind kind_by_loader(long file, const Elf64_Phdr *segment,
                                            enum nmt_libc *libc)
{
    char path[256] = "";
    struct stat status = {0};
    NMT_SYSCALL(SYS_pread64, file, path, NMT_MIN(segment->p_filesz, sizeof path - 1),
                segment->p_offset);
    long loader = open_regular(AT_FDCWD, path, &status);
    if (loader < 0)
        return NMT_PROGRAM_PRELOADABLE;
    const enum nmt_program_kind kind = kind_of_loader(loader, path, libc);
    NMT_SYSCALL(SYS_close, loader);
    return kind;
}

static enum nmt_program_kind kind_of_elf(long file, const char *path, const Elf64_Ehdr *header,
                                         enum nmt_libc *libc)
{
    bool is_other_cpu =
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != __ehdr_start.e_machine;
    if (is_other_cpu)
        return NMT_PROGRAM_OTHER_CPU;
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        if (NMT_SYSCALL(SYS_pread64, file, &segment, sizeof segment,
                        header->e_phoff + i * sizeof segment) <= 0)
            return NMT_PROGRAM_PRELOADABLE;
        if (segment.p_type == PT_INTERP)
            return kind_by_loader(file, &segment, libc);
    }
    /* A loader has no interpreter either, but runs the program that follows it. */
    return is_named(path, "ld-") ? kind_of_loader(file, path, libc) : NMT_PROGRAM_STATIC;
}

static bool differs(long effective, long real)
{
    return effective >= 0 && real >= 0 && effective != real;
}

/* The loader is as wary of a caller whose effective ids are not its real ones. */
static bool gains_privileges(long file, const struct stat *status)
{
    const long user = NMT_SYSCALL(SYS_getuid), group = NMT_SYSCALL(SYS_getgid);
    return differs(status->st_mode & S_ISUID ? status->st_uid : NMT_SYSCALL(SYS_geteuid), user) ||
           differs(status->st_mode & S_ISGID ? status->st_gid : NMT_SYSCALL(SYS_getegid), group) ||
           (user > 0 && NMT_SYSCALL(SYS_fgetxattr, file, "security.capability", NULL, 0) > 0);
}

/* Returns whether it is a script, whose interpreter is to be inspected next. */
static bool inspect_file(int folder, const char *path, struct nmt_program *program)
{
    union {
        Elf64_Ehdr elf;
        char text[sizeof program->interpreter];
    } start = {0};
    struct stat status = {0};
    long found = NMT_SYSCALL(SYS_newfstatat, folder, path, &status, 0);
    long borrowed = found == 0 ? hosts_descriptor_of(&status) : -1;
    long file = borrowed >= 0 ? borrowed : open_regular(folder, path, &status);
    program->may_exist = found != -ENOENT;
    if (file >= 0)
        NMT_SYSCALL(SYS_pread64, file, &start, sizeof start - 1, 0);
    bool is_script = strncmp(start.text, "#!", 2) == 0;
    if (is_script) {
        const char *name = start.text + 2;
        while (*name == ' ' || *name == '\t')
            name++;
        *(char *)mempcpy(program->interpreter, name, nmt_word_length(name, " \t\n")) = '\0';
    } else if (S_ISREG(status.st_mode) && gains_privileges(file, &status)) {
        program->kind = NMT_PROGRAM_PRIVILEGED;
    } else if (memcmp(start.text, ELFMAG, SELFMAG) == 0) {
        program->kind = kind_of_elf(file, path, &start.elf, &program->libc);
    }
    if (file >= 0 && borrowed < 0)
        NMT_SYSCALL(SYS_close, file);
    return is_script;
}

void nmt_program_inspect(int folder, const char *path, struct nmt_program *program)
{
    enum { MOST_INTERPRETERS = 4 };
    program->kind = NMT_PROGRAM_PRELOADABLE;
    program->libc = NMT_THIS_LIBC;
    program->interpreter[0] = '\0';
    for (int i = 0; inspect_file(folder, path, program) && i < MOST_INTERPRETERS; i++) {
        folder = AT_FDCWD;
        path = program->interpreter;
    }
}

const char *nmt_program_find(const char *name, char room[PATH_MAX])
{
    const char *folders = nmt_os_getenv("PATH") ?: "/bin:/usr/bin";
    for (const char *end; strchr(name, '/') == NULL; folders = end + 1) {
        end = strchrnul(folders, ':');
        size_t length = (size_t)(end - folders);
        if (length + strlen(name) + sizeof "/" <= PATH_MAX) {
            struct stat status = {0};
            stpcpy(stpcpy(mempcpy(room, folders, length), length > 0 ? "/" : ""), name);
            if (NMT_SYSCALL(SYS_newfstatat, AT_FDCWD, room, &status, 0) == 0 &&
                S_ISREG(status.st_mode) && NMT_SYSCALL(SYS_faccessat, AT_FDCWD, room, X_OK) == 0)
                return room;
        }
        if (*end == '\0')
            break;
    }
    return name;
}

const char *nmt_descriptor_path(long file, char room[NMT_DESCRIPTOR_PATH_BYTES])
{
    struct nmt_digits digits;
    stpcpy(stpcpy(room, "/proc/self/fd/"), nmt_digits((uint64_t)file, 10, &digits));
    return room;
}
