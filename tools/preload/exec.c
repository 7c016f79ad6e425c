/* Hooks for the calls that run another program. They keep the shim from a program that cannot load
 * it, hand seccomp filters on, and note that this program did not end by a kill.
 *
 * They may run in a vfork child, on a small stack and with no thread-local storage, so what they
 * change is a copy on the stack. */
#include "exec.h"

#include "api/lifecycle.h"
#include "base/digits.h"
#include "environment.h"
#include "lookup.h"
#include "os/linux/seccomp.h"
#include "os/linux/syscall.h"
#include "program.h"
#include "syscalls.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

/* The kernel refuses an exec with a longer variable. */
#define LONGEST_ENTRY_BYTES (128 << 10)

struct launch {
    enum { EXECVE, EXECVPE, EXECVEAT, FEXECVE, SPAWN, SPAWNP } call;
    int folder;
    const char *path;
    char *const *arguments, *const *variables;
    int flags;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    bool is_likely_to_work; /* launchers try one folder after another */
};

static int replace_program(const struct launch *launch, char *const *variables)
{
    switch (launch->call) {
    case EXECVE:
        return NMT_NEXT(execve)(launch->path, launch->arguments, variables);
    case EXECVPE:
        return NMT_NEXT(execvpe)(launch->path, launch->arguments, variables);
    case FEXECVE:
        return NMT_NEXT(fexecve)(launch->folder, launch->arguments, variables);
    default:
        return NMT_NEXT(execveat)(launch->folder, launch->path, launch->arguments, variables,
                                  launch->flags);
    }
}

static int carry_out(const struct launch *launch, char *const *variables)
{
    if (launch->call == SPAWN || launch->call == SPAWNP)
        return (launch->call == SPAWN ? NMT_NEXT(posix_spawn) : NMT_NEXT(posix_spawnp))(
            launch->child, launch->path, launch->actions, launch->attributes, launch->arguments,
            variables);
    bool is_own = nmt_note_leaving(NMT_LEDGER_EXITED | NMT_LEDGER_REPLACED);
    if (!is_own && launch->is_likely_to_work)
        nmt_guest_leaves();
    int result = replace_program(launch, variables);
    if (is_own)
        nmt_note_leaving(0);
    return result;
}

static NMT_NOINLINE void inspect_by_name(const char *name, struct nmt_program *program)
{
    char room[PATH_MAX];
    nmt_program_inspect(AT_FDCWD, nmt_program_find(name, room), program);
}

static bool can_preload_into(struct launch *launch)
{
    struct nmt_program program;
    if (launch->call == EXECVPE || launch->call == SPAWNP) {
        inspect_by_name(launch->path, &program);
    } else if (launch->path[0] == '\0' && launch->folder >= 0) {
        struct nmt_digits digits;
        char path[sizeof "/proc/self/fd/" + sizeof digits];
        stpcpy(stpcpy(path, "/proc/self/fd/"), nmt_digits((uint64_t)launch->folder, 10, &digits));
        nmt_program_inspect(AT_FDCWD, path, &program);
    } else {
        nmt_program_inspect(launch->folder, launch->path, &program);
    }
    launch->is_likely_to_work = program.may_exist;
    return program.kind == NMT_PROGRAM_PRELOADABLE || program.kind == NMT_PROGRAM_STATIC;
}

/* chroot or a change of user may have put it out of reach. */
static NMT_NOINLINE bool can_read_shim(const char *path, size_t length)
{
    if (length >= PATH_MAX || path[0] != '/' || memchr(path, '$', length) != NULL)
        return true;
    char *copy = alloca(length + 1);
    *(char *)mempcpy(copy, path, length) = '\0';
    long result = NMT_SYSCALL(SYS_faccessat, AT_FDCWD, copy, R_OK);
    return result != -ENOENT && result != -EACCES;
}

/* preload is the entry that names the shim. */
static NMT_NOINLINE int carry_out_changed(const struct launch *launch, const char *preload,
                                          bool keeps_shim)
{
    size_t count = 0;
    while (launch->variables[count] != NULL)
        count++;
    char **variables = alloca((count + 2) * sizeof *variables), **next = variables;
    for (char *const *entry = launch->variables; *entry != NULL; entry++) {
        if (*entry == preload && !keeps_shim) {
            *next = alloca(strlen(preload) + 1);
            stpcpy(*next, preload);
            next += nmt_remove_shim(*next);
        } else if (!nmt_sets_variable(*entry, NMT_SECCOMP_VARIABLE)) {
            *next++ = *entry;
        }
    }
    if (keeps_shim)
        *next++ = (char *)nmt_seccomp_filters();
    *next = NULL;
    return carry_out(launch, variables);
}

static int launch_program(struct launch launch)
{
    const char *preload = NULL, *shim = NULL;
    size_t length = 0;
    /* Bad addresses are the kernel's to refuse. */
    bool is_sound = nmt_os_is_supported() && !nmt_os_is_unreadable((uintptr_t)launch.variables) &&
                    !nmt_os_is_unreadable((uintptr_t)launch.path & -sizeof(uint64_t));
    for (char *const *entry = launch.variables; is_sound && shim == NULL && *entry != NULL; entry++)
        shim = nmt_find_shim(preload = *entry, &length);
    launch.is_likely_to_work = true;
    if (shim == NULL)
        return carry_out(&launch, launch.variables);

    const char *filters = nmt_seccomp_filters();
    bool keeps_shim = can_preload_into(&launch) && can_read_shim(shim, length) &&
                      (filters == NULL || strlen(filters) < LONGEST_ENTRY_BYTES);
    return keeps_shim && filters == NULL ? carry_out(&launch, launch.variables)
                                         : carry_out_changed(&launch, preload, keeps_shim);
}

#define LAUNCH(...) launch_program((struct launch){__VA_ARGS__})

NMT_HOOK int execve(const char *path, char *const arguments[], char *const variables[])
{
    return LAUNCH(EXECVE, AT_FDCWD, path, arguments, variables, .flags = 0);
}

NMT_HOOK int execvpe(const char *name, char *const arguments[], char *const variables[])
{
    return LAUNCH(EXECVPE, AT_FDCWD, name, arguments, variables, .flags = 0);
}

NMT_HOOK int execv(const char *path, char *const arguments[])
{
    return LAUNCH(EXECVE, AT_FDCWD, path, arguments, environ, .flags = 0);
}

NMT_HOOK int execvp(const char *name, char *const arguments[])
{
    return LAUNCH(EXECVPE, AT_FDCWD, name, arguments, environ, .flags = 0);
}

NMT_HOOK int fexecve(int file, char *const arguments[], char *const variables[])
{
    return LAUNCH(FEXECVE, file, "", arguments, variables, .flags = 0);
}

NMT_HOOK int execveat(int folder, const char *path, char *const arguments[],
                      char *const variables[], int flags)
{
    return LAUNCH(EXECVEAT, folder, path, arguments, variables, .flags = flags);
}

long nmt_exec_by_number(long number, const long arguments[5])
{
    bool is_at = number == SYS_execveat;
    return LAUNCH(is_at ? EXECVEAT : EXECVE, is_at ? (int)arguments[0] : AT_FDCWD,
                  (const char *)arguments[is_at], (char *const *)arguments[is_at + 1],
                  (char *const *)arguments[is_at + 2], .flags = (int)arguments[4]);
}

#define DEFINE_SPAWN(name, kind)                                                                   \
    NMT_HOOK int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,   \
                      const posix_spawnattr_t *attributes, char *const arguments[],                \
                      char *const variables[])                                                     \
    {                                                                                              \
        return LAUNCH(kind, AT_FDCWD, path, arguments, variables, 0, child, actions, attributes,   \
                      false);                                                                      \
    }

DEFINE_SPAWN(posix_spawn, SPAWN)
DEFINE_SPAWN(posix_spawnp, SPAWNP)

/* These start a shell from within libc, with the process's own environment. */

NMT_HOOK int system(const char *command)
{
    nmt_export_filters();
    return NMT_NEXT(system)(command);
}

NMT_HOOK FILE *popen(const char *command, const char *mode)
{
    nmt_export_filters();
    return NMT_NEXT(popen)(command, mode);
}

NMT_HOOK int wordexp(const char *words, wordexp_t *expansion, int flags)
{
    nmt_export_filters();
    return NMT_NEXT(wordexp)(words, expansion, flags);
}

/* The arguments come as a list that ends with NULL, and may be followed by the environment. */
static int launch_listed(struct launch launch, const char *first, va_list rest, bool has_variables)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    while (va_arg(counted, char *) != NULL)
        count++;
    va_end(counted);
    char **arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    launch.arguments = arguments;
    launch.variables = has_variables ? va_arg(rest, char *const *) : environ;
    return launch_program(launch);
}

#define DEFINE_LISTED(name, kind, has_variables)                                                   \
    NMT_HOOK int name(const char *path, const char *first, ...)                                    \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = launch_listed((struct launch){kind, AT_FDCWD, .path = path}, first, rest,     \
                                   has_variables);                                                 \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_LISTED(execl, EXECVE, false)
DEFINE_LISTED(execlp, EXECVPE, false)
DEFINE_LISTED(execle, EXECVE, true)
