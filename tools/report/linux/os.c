#include "report/os.h"

#include "base/compiler.h"
#include "ledger/linux/folder.h"
#include "os/linux/constants.h"
#include "report/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

const char nmt_program_magic[] = ELFMAG;
const char nmt_unlocked_vfs[] = "unix-none";
const char nmt_abrupt_end[] = "ended, by a signal or a raw system call";

bool nmt_make_folder(const char *chosen, char path[PATH_MAX])
{
    const int folder = nmt_folder_open(chosen, path);
    if (folder >= 0)
        close(folder);
    else
        errno = -folder;
    return folder >= 0;
}

/* A default folder counts only if it belongs to the user that it is named after. */
static bool is_genuine(const char *folder)
{
    struct stat status;
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == strtoul(folder + strlen(NMT_FOLDER_PREFIX), NULL, 10) &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void nmt_each_default_folder(void (*visit)(const char *folder, void *context), void *context)
{
    glob_t folders = {0};
    glob(NMT_FOLDER_PREFIX "[0-9]*", GLOB_ONLYDIR, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        if (is_genuine(folders.gl_pathv[i]))
            visit(folders.gl_pathv[i], context);
    globfree(&folders);
}

bool nmt_ledger_is_held(int fd)
{
    return nmt_file_is_held(fd);
}

int nmt_find_under(const char *root, const char *path)
{
    const int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    enum { RESOLVE_IN_ROOT = 0x10 }; /* headers before Linux 5.6 lack these */
    const struct {
        uint64_t flags, mode, resolve;
    } how = {O_PATH | O_CLOEXEC, 0, RESOLVE_IN_ROOT};
    const int found = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    close(folder);
    return found;
}

/* glibc has sigabbrev_np() only since 2.32. */
const char *nmt_signal_name(int number)
{
#define NAME(signal) [signal] = #signal
    static const char *const names[] = {
        NAME(SIGHUP),    NAME(SIGINT),  NAME(SIGQUIT), NAME(SIGILL),    NAME(SIGTRAP),
        NAME(SIGABRT),   NAME(SIGBUS),  NAME(SIGFPE),  NAME(SIGKILL),   NAME(SIGUSR1),
        NAME(SIGSEGV),   NAME(SIGUSR2), NAME(SIGPIPE), NAME(SIGALRM),   NAME(SIGTERM),
        NAME(SIGSTKFLT), NAME(SIGXCPU), NAME(SIGXFSZ), NAME(SIGVTALRM), NAME(SIGPROF),
        NAME(SIGPOLL),   NAME(SIGPWR),  NAME(SIGSYS)};
#undef NAME
    return (size_t)number < NMT_COUNT_OF(names) ? names[number] : NULL;
}

void nmt_call_on_stack(void (*function)(void), size_t bytes)
{
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = malloc(bytes), .ss_size = bytes};
    callee.uc_link = &caller;
    if (callee.uc_stack.ss_sp == NULL)
        return;
    makecontext(&callee, function, 0);
    swapcontext(&caller, &callee);
    free(callee.uc_stack.ss_sp);
}
