#include "report/proc.h"

#include "ledger/storage.h"
#include "os/linux/memory.h"
#include "os/linux/proc.h"
#include "report/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uint64_t nmt_proc_own_namespace(void)
{
    return nmt_namespace_at("/proc/self/ns/pid");
}

bool nmt_proc_is_gvisor(void)
{
    return nmt_proc_own_namespace() == NMT_GVISOR_NAMESPACE;
}

/* Returns the length. On failure that is 0, and text is as it was. */
static size_t read_text(const char *path, char *text, size_t size)
{
    size_t length = nmt_read_small_file(path, text, size - 1);
    if (length > 0)
        text[length] = '\0';
    return length;
}

void nmt_proc_thread_name(pid_t pid, uint32_t tid, char name[NMT_THREAD_NAME_BYTES + 1])
{
    size_t length =
        read_text(NMT_PATH("/proc/%d/task/%u/comm", pid, tid), name, NMT_THREAD_NAME_BYTES + 1);
    if (length > 0)
        name[length - 1] = '\0'; /* the newline */
}

bool nmt_proc_descent(pid_t pid, uint32_t *parent_pid, uint64_t *start_ticks)
{
    char line[1024] = "";
    read_text(NMT_PATH("/proc/%d/stat", pid), line, sizeof line);
    *parent_pid = (uint32_t)strtoul(nmt_stat_field(line, NMT_STAT_PARENT), NULL, 10);
    *start_ticks = strtoull(nmt_stat_field(line, NMT_STAT_START_TICKS), NULL, 10);
    return line[0] != '\0';
}

static bool read_start_ticks(pid_t pid, uint64_t *ticks)
{
    return nmt_proc_descent(pid, &(uint32_t){0}, ticks);
}

/* The numbers on a line of /proc/PID/status. Returns how many of at most count it stored. */
static size_t read_status(pid_t pid, const char *label, unsigned long *numbers, size_t count)
{
    FILE *file = fopen(NMT_PATH("/proc/%d/status", pid), "re");
    if (file == NULL)
        return 0;
    size_t stored = 0;
    for (char line[1024]; stored == 0 && fgets(line, sizeof line, file) != NULL;) {
        char *at = nmt_has_prefix(line, label) ? line + strlen(label) : "";
        while (*at == '\t' && stored < count)
            numbers[stored++] = strtoul(at, &at, 10);
    }
    fclose(file);
    return stored;
}

bool nmt_proc_identify(pid_t pid, struct nmt_proc_identity *identity)
{
    enum { MOST_NAMESPACES = 33 };
    unsigned long ids[MOST_NAMESPACES] = {(unsigned long)pid};
    size_t count = read_status(pid, "NStgid:", ids, MOST_NAMESPACES);
    identity->pid = (uint32_t)ids[count > 0 ? count - 1 : 0];
    identity->pid_namespace = nmt_namespace_at(NMT_PATH("/proc/%d/ns/pid", pid));
    if (identity->pid_namespace == 0)
        identity->pid_namespace = nmt_proc_own_namespace();
    return read_start_ticks((pid_t)ids[0], &identity->start_ticks);
}

bool nmt_proc_has_identity(pid_t pid, const struct nmt_proc_identity *wanted)
{
    struct nmt_proc_identity identity;
    return pid > 0 && read_start_ticks(pid, &identity.start_ticks) &&
           identity.start_ticks == wanted->start_ticks && nmt_proc_identify(pid, &identity) &&
           nmt_proc_is_same(&identity, wanted);
}

/* The first number in the folder that the test accepts, or 0. */
static pid_t find_id(const char *folder, bool (*accepts)(pid_t id, const void *context),
                     const void *context)
{
    DIR *listing = opendir(folder);
    if (listing == NULL)
        return 0;
    pid_t found = 0;
    for (const struct dirent *entry; found == 0 && (entry = readdir(listing)) != NULL;) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        found = id != 0 && accepts(id, context) ? id : 0;
    }
    closedir(listing);
    return found;
}

static bool has_identity(pid_t pid, const void *identity)
{
    return nmt_proc_has_identity(pid, identity);
}

pid_t nmt_proc_find(const struct nmt_proc_identity *identity)
{
    return has_identity((pid_t)identity->pid, identity) ? (pid_t)identity->pid
                                                        : find_id("/proc", has_identity, identity);
}

pid_t nmt_proc_parent(pid_t pid)
{
    uint32_t parent;
    nmt_proc_descent(pid, &parent, &(uint64_t){0});
    return (pid_t)parent;
}

/* It is held by a tracer, and its end is announced by no signal. */
bool nmt_proc_is_scan_copy(pid_t pid)
{
    char line[1024] = "";
    read_text(NMT_PATH("/proc/%d/stat", pid), line, sizeof line);
    return *nmt_stat_field(line, NMT_STAT_STATE) == 't' &&
           *nmt_stat_field(line, NMT_STAT_EXIT_SIGNAL) == '0';
}

static bool is_alive(pid_t thread, const void *unused)
{
    (void)unused;
    char line[1024] = "";
    read_text(NMT_PATH("/proc/%d/stat", thread), line, sizeof line);
    return strchr("ZX", *nmt_stat_field(line, NMT_STAT_STATE)) == NULL; /* which also finds a NUL */
}

pid_t nmt_proc_live_thread(pid_t pid)
{
    return is_alive(pid, NULL) ? pid : find_id(NMT_PATH("/proc/%d/task", pid), is_alive, NULL);
}

struct tour {
    void (*visit)(pid_t pid, void *context);
    void *context;
};

static bool visit_and_go_on(pid_t pid, const void *tour)
{
    ((const struct tour *)tour)->visit(pid, ((const struct tour *)tour)->context);
    return false;
}

void nmt_proc_each(void (*visit)(pid_t pid, void *context), void *context)
{
    find_id("/proc", visit_and_go_on, &(struct tour){visit, context});
}

pid_t nmt_proc_own_thread(void)
{
    return (pid_t)nmt_os_thread_id();
}

int64_t nmt_proc_start_unix_ns(uint64_t start_ticks)
{
    int64_t since_boot_ns = (int64_t)start_ticks * (NMT_NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    return nmt_clock_ns(CLOCK_REALTIME) - nmt_clock_ns(CLOCK_BOOTTIME) + since_boot_ns;
}

/* The line ends with the stack pointer and the program counter. */
uint64_t nmt_proc_stack_pointer(pid_t thread)
{
    char line[256] = "";
    read_text(NMT_PATH("/proc/%d/syscall", thread), line, sizeof line);
    const char *last = strrchr(line, ' ');
    const char *before = last != NULL ? memrchr(line, ' ', (size_t)(last - line)) : NULL;
    return before != NULL ? strtoull(before, NULL, 16) : 0;
}

static int64_t bytes_in(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line != NULL ? strtoll(line + strlen(label), NULL, 10) * 1024 : 0;
}

struct nmt_proc_memory nmt_proc_memory(pid_t live_thread)
{
    char status[8192] = "";
    read_text(NMT_PATH("/proc/%d/status", live_thread), status, sizeof status);
    return (struct nmt_proc_memory){bytes_in(status, "\nRssAnon:") + bytes_in(status, "\nVmSwap:"),
                                    bytes_in(status, "\nVmData:")};
}

static int64_t size_in_file(const char *path, const char *label)
{
    char text[8192] = "";
    read_text(path, text, sizeof text);
    return strstr(text, label) != NULL ? bytes_in(text, label) : -1;
}

int64_t nmt_proc_resident_bytes(pid_t live_thread)
{
    return size_in_file(NMT_PATH("/proc/%d/status", live_thread), "\nVmRSS:");
}

int64_t nmt_proc_proportional_bytes(pid_t live_thread)
{
    return size_in_file(NMT_PATH("/proc/%d/smaps_rollup", live_thread), "\nPss:");
}

/* A line is "NUMBER:CONTROLLERS:PATH". That of version 2 names none, and comes last. */
void nmt_proc_cgroup(pid_t live_thread, char path[PATH_MAX])
{
    path[0] = '\0';
    FILE *file = fopen(NMT_PATH("/proc/%d/cgroup", live_thread), "re");
    if (file == NULL)
        return;
    for (char line[PATH_MAX + 128]; path[0] == '\0' && fgets(line, sizeof line, file) != NULL;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        bool has_memory = rest != NULL && *controllers == '\0';
        while (rest != NULL && controllers != NULL)
            has_memory |= strcmp(strsep(&controllers, ","), "memory") == 0;
        if (has_memory)
            nmt_format_path(path, "%s", strsep(&rest, "\n"));
    }
    fclose(file);
}

void nmt_proc_command(pid_t live_thread, char *text, size_t size)
{
    text[0] = '\0';
    size_t length = read_text(NMT_PATH("/proc/%d/cmdline", live_thread), text, size);
    while (length > 0 && text[length - 1] == '\0')
        length--;
    for (char *gap = text; (gap = memchr(gap, '\0', length - (size_t)(gap - text))) != NULL;)
        *gap = ' ';
}

bool nmt_proc_has_user(pid_t pid, uid_t user)
{
    unsigned long users[4]; /* real, effective, saved, and for files */
    for (size_t count = read_status(pid, "Uid:", users, NMT_COUNT_OF(users)); count-- > 0;)
        if (users[count] == user)
            return true;
    return false;
}

/* A line is "START-END rwxp OFFSET DEVICE INODE  PATH". The tables follow a page of their own, and
 * a process holds its ledger through a page with no access, which its children do not inherit. */
bool nmt_proc_tracker_maps(pid_t live_thread, enum nmt_maps_search search,
                           struct nmt_tracker_maps *maps)
{
    FILE *file = fopen(NMT_PATH("/proc/%d/maps", live_thread), "re");
    if (file == NULL)
        return false;
    maps->ledger[0] = '\0';
    maps->candidate_count = 0;
    uint64_t end_of_lone_page = 0;
    for (char line[PATH_MAX + 128], *rest; fgets(line, sizeof line, file) != NULL;) {
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (start >= nmt_zone_limit() && (search == NMT_SEARCH_ZONE || maps->ledger[0] != '\0'))
            break;
        rest[strcspn(rest, "\n")] = '\0';
        const char *path = strpbrk(rest, "/[");
        bool is_private = nmt_has_prefix(rest, " rw-p ") && path == NULL;
        if (is_private && start == end_of_lone_page && end - start >= NMT_HEAD_BYTES &&
            maps->candidate_count < NMT_COUNT_OF(maps->candidates))
            maps->candidates[maps->candidate_count++] = start;
        const bool is_unwiped = nmt_has_prefix(rest, " -w-p "); /* see nmt_os_wipe_on_fork() */
        end_of_lone_page =
            (is_private || is_unwiped) && end - start == (uint64_t)getpagesize() ? end : 0;
        if (nmt_has_prefix(rest, " ---s ") && path != NULL &&
            nmt_has_suffix(path, NMT_LEDGER_SUFFIX))
            nmt_format_path(maps->ledger, "%s", path);
    }
    fclose(file);
    return true;
}

int nmt_proc_open_memory(pid_t live_thread)
{
    return open(NMT_PATH("/proc/%d/mem", live_thread), O_RDONLY | O_CLOEXEC);
}

bool nmt_proc_read_memory(int memory, uint64_t address, void *out, size_t bytes)
{
    errno = ESRCH; /* if the read is short */
    return pread(memory, out, bytes, (off_t)address) == (ssize_t)bytes;
}

void nmt_proc_close_memory(int memory)
{
    close(memory);
}

int nmt_proc_open_pagemap(pid_t live_thread)
{
    return open(NMT_PATH("/proc/%d/pagemap", live_thread), O_RDONLY | O_CLOEXEC);
}
