#include "leaks/headroom.h"

#include "base/compiler.h"
#include "os/linux/proc.h"
#include "report/files.h"

#include <stdio.h>
#include <stdlib.h>

/* The number after the label at the start of a line, or fallback. A limit may also read "max". */
static int64_t read_number(const char *path, const char *label, int64_t fallback)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return fallback;
    bool is_found = false;
    char line[256], *end = NULL;
    while (!is_found && fgets(line, sizeof line, file) != NULL)
        is_found = nmt_has_prefix(line, label);
    fclose(file);
    const int64_t number = is_found ? strtoll(line + strlen(label), &end, 10) : 0;
    return is_found && end != line + strlen(label) ? number : fallback;
}

/* One resource in one version of cgroups. */
struct hierarchy {
    const char *controller; /* as /proc/PID/cgroup shows it */
    const char *mount, *limits[2], *usage;
    const char *reclaimable; /* in memory.stat; or NULL */
};

enum { CGROUP_VERSIONS = 2 };

static const struct hierarchy memory_hierarchies[CGROUP_VERSIONS] = {
    {"::", "/sys/fs/cgroup", {"memory.max", "memory.high"}, "memory.current", "inactive_file "},
    {":memory:",
     "/sys/fs/cgroup/memory",
     {"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"},
     "memory.usage_in_bytes",
     "total_inactive_file "},
};

static const struct hierarchy task_hierarchies[CGROUP_VERSIONS] = {
    {"::", "/sys/fs/cgroup", {"pids.max"}, "pids.current", NULL},
    {":pids:", "/sys/fs/cgroup/pids", {"pids.max"}, "pids.current", NULL},
};

/* In a container the first parts of the path may not be there, and the root has the limit. */
static int64_t least_in_ancestors(const struct hierarchy *hierarchy, char *path)
{
    int64_t least = INT64_MAX;
    for (char *end = path + strcspn(path, "\n"); end != NULL; end = strrchr(path, '/')) {
        *end = '\0';
        const char *folder = NMT_PATH("%s%s", hierarchy->mount, path);
        int64_t limit = INT64_MAX;
        for (size_t i = 0; i < NMT_COUNT_OF(hierarchy->limits) && hierarchy->limits[i]; i++) {
            const int64_t number =
                read_number(NMT_PATH("%s/%s", folder, hierarchy->limits[i]), "", INT64_MAX);
            limit = NMT_MIN(limit, number);
        }
        int64_t used = read_number(NMT_PATH("%s/%s", folder, hierarchy->usage), "", 0);
        if (hierarchy->reclaimable != NULL)
            used -= read_number(NMT_PATH("%s/memory.stat", folder), hierarchy->reclaimable, 0);
        least = NMT_MIN(least, limit - NMT_MAX(used, 0));
    }
    return least;
}

static int64_t least_in_cgroups(pid_t pid, const struct hierarchy hierarchies[CGROUP_VERSIONS],
                                int64_t least)
{
    FILE *file = fopen(NMT_PATH("/proc/%d/cgroup", pid), "re");
    if (file == NULL)
        return least;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file) != NULL;) {
        char *controller = line + strspn(line, "0123456789");
        for (size_t i = 0; i < CGROUP_VERSIONS; i++) {
            if (nmt_has_prefix(controller, hierarchies[i].controller)) {
                const int64_t spare = least_in_ancestors(
                    &hierarchies[i], controller + strlen(hierarchies[i].controller));
                least = NMT_MIN(least, spare);
            }
        }
    }
    fclose(file);
    return least;
}

int64_t leak_headroom_bytes(pid_t pid)
{
    return least_in_cgroups(pid, memory_hierarchies,
                            read_number("/proc/meminfo", "MemAvailable:", INT64_MAX / 1024) * 1024);
}

/* RLIMIT_NPROC counts the tasks of one user, who has at most all of the machine's. */
int64_t leak_headroom_tasks(pid_t pid)
{
    char load[128] = "";
    nmt_read_small_file("/proc/loadavg", load, sizeof load - 1);
    const int64_t tasks = strtoll((strchr(load, '/') ?: "/") + 1, NULL, 10);
    return least_in_cgroups(
        pid, task_hierarchies,
        read_number(NMT_PATH("/proc/%d/limits", pid), "Max processes", INT64_MAX) - tasks);
}

int64_t leak_uncommitted_bytes(void)
{
    enum { NEVER_OVERCOMMITS = 2 };
    if (read_number("/proc/sys/vm/overcommit_memory", "", 0) != NEVER_OVERCOMMITS)
        return INT64_MAX;
    return 1024 * (read_number("/proc/meminfo", "CommitLimit:", 0) -
                   read_number("/proc/meminfo", "Committed_AS:", 0));
}

int leak_set_oom_score(pid_t pid, int score)
{
    const char *path = NMT_PATH("/proc/%d/oom_score_adj", pid);
    const int earlier = (int)read_number(path, "", 0);
    FILE *file = fopen(path, "we");
    if (file != NULL) {
        fprintf(file, "%d", score);
        fclose(file);
    }
    return earlier;
}
