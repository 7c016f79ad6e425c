/* Hooks for the calls that run another program. They keep the shim from a program that cannot load
 * it, give it to one that `nmt run` follows, hand seccomp filters on, and note that this program
 * did not end by a kill.
 *
 * They may run in a vfork child, on a small stack and with no thread-local storage, so what they
 * change is a copy, on the stack where that has room. */
#include "exec.h"

#include "api/lifecycle.h"
#include "environment.h"
#include "exec_memory.h"
#include "following.h"
#include "lookup.h"
#include "os/linux/constants.h"
#include "os/linux/seccomp.h"
#include "os/linux/syscall.h"
#include "program.h"
#include "syscalls.h"
#include "untracked.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct launch {
    enum { EXECVE, EXECVPE, EXECVEAT, FEXECVE, SPAWN, SPAWNP } call;
    int folder;
    const char *path;
    char *const *arguments, *const *variables;
    int flags;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    enum nmt_libc libc;
    bool is_likely_to_work; /* launchers try one folder after another */
};

int nmt_shim_glibc_minor(void)
{
    return NMT_GLIBC_MINOR;
}

static bool is_spawn(const struct launch *launch)
{
    return launch->call == SPAWN || launch->call == SPAWNP;
}

static bool searches(const struct launch *launch)
{
    return launch->call == EXECVPE || launch->call == SPAWNP;
}

/* glibc has execveat() only since 2.34. */
NMT_HOOK int execveat(int folder, const char *path, char *const arguments[],
                      char *const variables[], int flags);

static int execveat_in_kernel(int folder, const char *path, char *const arguments[],
                              char *const variables[], int flags)
{
    return (int)NMT_NEXT(syscall)(SYS_execveat, folder, path, arguments, variables, flags);
}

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
        return (NMT_NEXT(execveat) ?: execveat_in_kernel)(
            launch->folder, launch->path, launch->arguments, variables, launch->flags);
    }
}

static int carry_out(const struct launch *launch, char *const *variables)
{
    if (is_spawn(launch))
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

static enum nmt_program_kind kind_of(struct launch *launch)
{
    struct nmt_program program;
    if (searches(launch)) {
        inspect_by_name(launch->path, &program);
    } else if (launch->path[0] == '\0' && launch->folder >= 0) {
        char path[NMT_DESCRIPTOR_PATH_BYTES];
        nmt_program_inspect(AT_FDCWD, nmt_descriptor_path(launch->folder, path), &program);
    } else {
        nmt_program_inspect(launch->folder, launch->path, &program);
    }
    launch->is_likely_to_work = program.may_exist;
    launch->libc = program.libc;
    const char *shim = nmt_shim_for(program.libc);
    const bool has_shim =
        program.libc == NMT_THIS_LIBC || (shim != NULL && nmt_can_read_shim(shim, strlen(shim)));
    return has_shim ? program.kind : NMT_PROGRAM_OTHER_LIBC;
}

/* Whether it failed for the size of the arguments and the environment. */
static bool was_too_big(const struct launch *launch, int result)
{
    return (is_spawn(launch) ? result : errno) == E2BIG;
}

static int carry_out_untracked(struct launch launch, char *const *variables)
{
    if (is_spawn(&launch)) {
        pid_t child = 0;
        launch.child = launch.child ?: &child;
        int error = carry_out(&launch, variables);
        if (error == 0)
            nmt_note_untracked((uint32_t)*launch.child, AT_FDCWD, launch.path, searches(&launch));
        return error;
    }
    nmt_note_untracked(nmt_os_process_id(), launch.folder, launch.path, searches(&launch));
    int result = carry_out(&launch, variables);
    nmt_withdraw_untracked(nmt_os_process_id());
    return result;
}

/* musl's loader is libc, so but for the shim it may have nothing to load. Its calls are tried with
 * bad arguments, for which the kernel has other errors than a filter's EPERM. */
static bool may_load_for_musl(void)
{
    return NMT_SYSCALL(NMT_SYS_OPEN, NULL, O_RDONLY | O_CLOEXEC) != -EPERM &&
           NMT_SYSCALL(SYS_fcntl, -1, F_SETFD, FD_CLOEXEC) != -EPERM &&
           NMT_SYSCALL(SYS_fstat, -1) != -EPERM && NMT_SYSCALL(SYS_read, -1) != -EPERM &&
           NMT_SYSCALL(SYS_mmap, NULL, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, -1) !=
               -EPERM;
}

static bool can_hand_on(const char *filters, enum nmt_libc libc)
{
    return filters == NULL ||
           (strlen(filters) < NMT_LONGEST_ENTRY_BYTES && (libc != NMT_MUSL || may_load_for_musl()));
}

/* What becomes of the environment that the launcher gave. */
struct change {
    struct nmt_additions additions;
    const char *shims_entry; /* the entry that names the shim, if the shim is to go */
    const char *filters;     /* an entry to add, or NULL */
    bool is_untracked;
    bool replaces_shim; /* by the one for the program's libc; the other changes come afterwards */
};

static int launch_program(struct launch launch);

static int carry_on(struct launch launch, const struct change *change, char *const *variables)
{
    if (change->is_untracked)
        return carry_out_untracked(launch, variables);
    launch.variables = variables;
    return change->replaces_shim ? launch_program(launch) : carry_out(&launch, variables);
}

/* A mapping stays for a while in the parent of a vfork child, so an exec prefers the stack. */
static bool needs_mapping(const struct launch *launch, size_t bytes)
{
    enum { HARMLESS_BYTES = 1024, STEP_BYTES = 4096, SPARE_BYTES = 2 * STEP_BYTES };
    if (bytes <= HARMLESS_BYTES || !nmt_os_has_tls())
        return false;
    bool is_needed = is_spawn(launch);
    for (size_t depth = 0; !is_needed && depth < bytes + SPARE_BYTES + STEP_BYTES;
         depth += STEP_BYTES)
        is_needed = nmt_os_is_unreadable((uintptr_t)__builtin_frame_address(0) - depth);
    return is_needed;
}

static NMT_NOINLINE int carry_out_changed(const struct launch *launch, const struct change *change)
{
    size_t count = 0;
    while (launch->variables[count] != NULL)
        count++;
    char *added[NMT_MOST_ADDITIONS], **next_added = added, **added_end = added;
    if (change->additions.set != 0)
        added_end =
            nmt_additions_write(&change->additions, added, alloca(change->additions.room_bytes));
    const size_t bytes = (count + (size_t)(added_end - added) + 2) * sizeof(char *);
    const bool is_mapped = needs_mapping(launch, bytes);
    const struct nmt_exec_memory memory =
        is_mapped ? nmt_exec_memory_map(bytes) : (struct nmt_exec_memory){0};
    char **variables = is_mapped ? memory.start : alloca(bytes);
    if (variables == NULL)
        return carry_out_untracked(*launch, launch->variables);
    char **next = variables;
    for (char *const *entry = launch->variables; *entry != NULL; entry++) {
        if (change->replaces_shim && nmt_names_unfit_shim(*entry, launch->libc)) {
            const char *shim = nmt_shim_for(launch->libc);
            *next++ = nmt_replace_shim(*entry, shim, alloca(strlen(*entry) + strlen(shim)));
        } else if (*entry == change->shims_entry) {
            *next = alloca(strlen(*entry) + 1);
            stpcpy(*next, *entry);
            next += nmt_remove_shim(*next);
        } else if (*entry == change->additions.preload) {
            *next++ = added[0];
            next_added = added + 1;
        } else if (!nmt_sets_variable(*entry, NMT_SECCOMP_VARIABLE)) {
            *next++ = *entry;
        }
    }
    while (next_added != added_end)
        *next++ = *next_added++;
    if (change->filters != NULL)
        *next++ = (char *)change->filters;
    *next = NULL;
    const int result = carry_on(*launch, change, variables);
    nmt_exec_memory_unmap(memory);
    return result;
}

/* With the shim where the launcher left it, if anywhere. */
static int launch_as_given(const struct launch *launch, enum nmt_program_kind kind)
{
    const char *entry = nmt_shims_entry(launch->variables), *filters = nmt_seccomp_filters();
    size_t length = 0;
    const char *shim = entry != NULL ? nmt_find_shim(entry, &length) : NULL;
    if (shim == NULL)
        return carry_out_untracked(*launch, launch->variables);
    if ((kind != NMT_PROGRAM_PRELOADABLE && kind != NMT_PROGRAM_STATIC) ||
        !nmt_can_read_shim(shim, length) || !can_hand_on(filters, launch->libc))
        return carry_out_changed(launch,
                                 &(struct change){.shims_entry = entry, .is_untracked = true});
    const bool is_static = kind == NMT_PROGRAM_STATIC;
    if (filters != NULL || is_static)
        return carry_out_changed(launch,
                                 &(struct change){.filters = filters, .is_untracked = is_static});
    return carry_out(launch, launch->variables);
}

static int launch_program(struct launch launch)
{
    static char *const no_variables[] = {NULL};
    launch.is_likely_to_work = true;
    if (launch.variables == NULL && nmt_run_folder() != NULL && launch.call != FEXECVE)
        launch.variables = no_variables;
    /* Bad addresses are the kernel's to refuse. */
    if (!nmt_os_is_supported() || launch.variables == NULL ||
        nmt_os_is_unreadable((uintptr_t)launch.variables) ||
        nmt_os_is_unreadable((uintptr_t)launch.path & -sizeof(uint64_t)))
        return carry_out(&launch, launch.variables);

    struct change change = {nmt_additions_for(launch.variables), .filters = nmt_seccomp_filters()};
    const char *preload = nmt_shims_entry(launch.variables);
    if (change.additions.set == 0 && preload == NULL)
        return carry_out(&launch, launch.variables);
    /* Only a program that loads the shim gets additions, since no other would take them out. */
    const enum nmt_program_kind kind = kind_of(&launch);
    if (kind == NMT_PROGRAM_PRELOADABLE && preload != NULL &&
        nmt_names_unfit_shim(preload, launch.libc))
        return carry_out_changed(&launch, &(struct change){.replaces_shim = true});
    const char *shim = change.additions.shim = nmt_shim_for(launch.libc);
    if (change.additions.set != 0 && kind == NMT_PROGRAM_PRELOADABLE &&
        nmt_can_read_shim(shim, strlen(shim)) && can_hand_on(change.filters, launch.libc)) {
        int result = carry_out_changed(&launch, &change);
        if (!was_too_big(&launch, result))
            return result;
    }
    return launch_as_given(&launch, kind);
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
        return LAUNCH(kind, AT_FDCWD, path, arguments, variables, 0, child, actions,               \
                      .attributes = attributes);                                                   \
    }

DEFINE_SPAWN(posix_spawn, SPAWN)
DEFINE_SPAWN(posix_spawnp, SPAWNP)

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
