/* The processes of a cgroup, of version 1 or 2. */
#ifndef NMT_REPORT_TREE_CGROUP_H
#define NMT_REPORT_TREE_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* name is a cgroup's folder, or its path as /proc/PID/cgroup gives it. False if it is neither. */
bool nmt_cgroup_find(const char *name, char folder[PATH_MAX]);

/* With those of the cgroups below it. */
void nmt_cgroup_each(const char *folder, void (*visit)(pid_t pid, void *context), void *context);

#endif
