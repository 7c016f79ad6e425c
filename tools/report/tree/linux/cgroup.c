#include "report/tree/cgroup.h"

#include "base/compiler.h"
#include "report/files.h"

#include <fts.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_cgroup(const char *path, char folder[PATH_MAX])
{
    struct statfs system;
    return realpath(path, folder) != NULL && statfs(folder, &system) == 0 &&
           (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC) &&
           access(NMT_PATH("%s/cgroup.procs", folder), F_OK) == 0;
}

bool nmt_cgroup_find(const char *name, char folder[PATH_MAX])
{
    static const char *const mounts[] = {"", "/memory", "/unified", "/systemd"};
    if (access(name, F_OK) == 0)
        return is_cgroup(name, folder);
    for (size_t i = 0; name[0] == '/' && i < NMT_COUNT_OF(mounts); i++)
        if (is_cgroup(NMT_PATH("/sys/fs/cgroup%s%s", mounts[i], name), folder))
            return true;
    return false;
}

/* One in a PID namespace that we cannot see is listed as 0. */
static void visit_listed(const char *folder, void (*visit)(pid_t pid, void *context), void *context)
{
    FILE *file = fopen(NMT_PATH("%s/cgroup.procs", folder), "re");
    if (file == NULL)
        return;
    for (char line[32]; fgets(line, sizeof line, file) != NULL;) {
        const pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 0)
            visit(pid, context);
    }
    fclose(file);
}

void nmt_cgroup_each(const char *folder, void (*visit)(pid_t pid, void *context), void *context)
{
    FTS *walk = fts_open((char *[]){(char *)folder, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    if (walk == NULL)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk)) != NULL;)
        if (entry->fts_info == FTS_D)
            visit_listed(entry->fts_path, visit, context);
    fts_close(walk);
}
