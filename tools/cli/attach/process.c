#include "attach/process.h"

#include "cli.h"
#include "report/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PROC_PATH_BYTES = 64, YAMA_NO_ATTACH = 3 };

static const char *proc_path(char path[PROC_PATH_BYTES], pid_t id, const char *name)
{
    snprintf(path, PROC_PATH_BYTES, "/proc/%d/%s", id, name);
    return path;
}

/* The rest of the first line that starts with label, in static storage; "" if there is none. */
static const char *read_line(const char *path, const char *label)
{
    static char line[256];
    bool found = false;
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return "";
    while (!found && fgets(line, sizeof line, file) != NULL)
        found = strncmp(line, label, strlen(label)) == 0;
    fclose(file);
    return found ? line + strlen(label) : "";
}

static const char *status_text(pid_t id, const char *label)
{
    char path[PROC_PATH_BYTES];
    return read_line(proc_path(path, id, "status"), label);
}

static long status_number(pid_t id, const char *label)
{
    return strtol(status_text(id, label), NULL, 10);
}

/* A thread gives up its memory first, and may run for a long time before it is a zombie. */
static bool has_ended(pid_t tid)
{
    return *status_text(tid, "VmSize:") == '\0';
}

bool process_try_list_threads(pid_t pid, thread_list *threads)
{
    threads->count = 0;
    char path[PROC_PATH_BYTES];
    DIR *folder = opendir(proc_path(path, pid, "task"));
    if (folder == NULL)
        return false;
    for (struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        /* Only the first thread stays listed once it has ended. */
        if (tid != 0 && !(tid == pid && has_ended(tid)) && !nmt_array_push(threads, tid))
            cli_fail("out of memory");
    }
    closedir(folder);
    return true;
}

void process_list_threads(pid_t pid, thread_list *threads)
{
    if (!process_try_list_threads(pid, threads))
        cli_fail("there is no process %d", pid);
    if (threads->count == 0)
        cli_fail("process %d has ended, or is a kernel thread", pid);
}

static void reject_if_traced(pid_t pid, pid_t tid)
{
    long tracer = status_number(tid, "TracerPid:");
    if (tracer != 0)
        cli_fail("process %d is already traced by process %ld", pid, tracer);
}

void process_explain_refusal(pid_t pid, pid_t tid)
{
    reject_if_traced(pid, tid);
    long user = status_number(tid, "Uid:");
    if (has_ended(tid))
        return;
    long scope = strtol(read_line("/proc/sys/kernel/yama/ptrace_scope", ""), NULL, 10);
    if (scope == YAMA_NO_ATTACH)
        cli_fail("no permission to trace process %d: kernel.yama.ptrace_scope is 3, which forbids "
                 "it until the next boot",
                 pid);
    if (user != getuid())
        cli_fail("no permission to trace process %d, which belongs to user %ld: that takes "
                 "CAP_SYS_PTRACE",
                 pid, user);
    if (scope != 0)
        cli_fail("no permission to trace process %d: that takes CAP_SYS_PTRACE, or "
                 "kernel.yama.ptrace_scope=0 (it is %ld)",
                 pid, scope);
    cli_fail("no permission to trace process %d: it has privileges or is not dumpable, which takes "
             "CAP_SYS_PTRACE, or a security policy forbids ptrace",
             pid);
}

static void check_executable(pid_t pid, pid_t tid)
{
    char path[PROC_PATH_BYTES];
    int file = open(proc_path(path, tid, "exe"), O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno == EACCES)
        process_explain_refusal(pid, tid);
    if (file < 0)
        cli_fail("process %d has no executable: it has ended", pid);

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header) == NULL || header.e_ident[EI_CLASS] != ELFCLASS64)
        cli_fail("process %d is a 32-bit program: nmt attaches to x86-64 programs only", pid);
    elf_end(elf);
    close(file);
}

/* Before Linux 5.9 filters are not counted, so any may be one that nmt does not run under. */
bool process_has_more_filters(pid_t tid)
{
    if (*status_text(tid, "Seccomp_filters:") == '\0')
        return status_number(tid, "Seccomp:") == SECCOMP_MODE_FILTER;
    return status_number(tid, "Seccomp_filters:") > status_number(getpid(), "Seccomp_filters:");
}

bool process_is_in_strict_mode(pid_t tid)
{
    return status_number(tid, "Seccomp:") == SECCOMP_MODE_STRICT;
}

bool process_has_shadow_stack(pid_t tid)
{
    return strstr(status_text(tid, "x86_Thread_features:"), "shstk") != NULL;
}

void process_check(pid_t pid, pid_t live_thread)
{
    long group = status_number(pid, "Tgid:");
    if (group != pid && group != 0)
        cli_fail("%d is a thread of process %ld", pid, group);
    if (nmt_proc_is_gvisor())
        cli_fail("under gVisor, attaching could harm process %d: start it with `nmt run`", pid);
    if (pid == getpid())
        cli_fail("process %d is nmt itself", pid);
    reject_if_traced(pid, live_thread);
    if (*status_text(live_thread, "State:\t") == 'T')
        cli_fail("process %d is stopped: continue it first", pid);
    check_executable(pid, live_thread);
    if (process_is_in_strict_mode(live_thread))
        cli_fail("process %d is in strict seccomp mode, where loading nmt would kill it", pid);
    if (process_has_shadow_stack(live_thread))
        cli_fail("process %d has a shadow stack, which forbids calls from outside", pid);
}

enum thread_activity process_thread_activity(pid_t tid)
{
    char path[PROC_PATH_BYTES], *rest;
    const char *line = read_line(proc_path(path, tid, "syscall"), "");
    long call = strtol(line, &rest, 10);
    if (rest == line || call < 0)
        return THREAD_RUNNING;
    uint64_t arguments[4];
    for (size_t i = 0; i < 4; i++)
        arguments[i] = strtoull(rest, &rest, 16);

    switch (call) {
    case SYS_futex:
        return (arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ? THREAD_RUNNING : THREAD_WAITING;
    case SYS_brk:
    case SYS_madvise:
    case SYS_mmap:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_munmap:
    case SYS_sched_yield:
        return THREAD_RUNNING;
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_recvmmsg:
        return THREAD_TRANSFERRING;
    case SYS_recvfrom:
        return arguments[3] & MSG_WAITALL ? THREAD_TRANSFERRING : THREAD_WAITING;
    case SYS_recvmsg:
        return arguments[2] & MSG_WAITALL ? THREAD_TRANSFERRING : THREAD_WAITING;
    default:
        return THREAD_WAITING;
    }
}
