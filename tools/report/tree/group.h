/* Processes that are read as one, from their ledgers: a process with its descendants, or a cgroup.
 * Each reading finds them afresh. */
#ifndef NMT_REPORT_TREE_GROUP_H
#define NMT_REPORT_TREE_GROUP_H

#include "report/ledger/file.h"

struct nmt_group {
    char cgroup[PATH_MAX]; /* its folder; or "" */
    pid_t root_pid;        /* in our /proc, or 0 if the root had ended from the start */
    /* Of a cgroup, the oldest process at the start. */
    struct nmt_proc_identity root;
};

/* Each fails if there is no such process. */
bool nmt_group_of_cgroup(struct nmt_group *group, const char *folder, struct nmt_error *error);
bool nmt_group_of_process(struct nmt_group *group, pid_t pid);

bool nmt_group_is_running(const struct nmt_group *group);

/* symbols is NULL for a summary. Fails if no member is tracked, unless the visitor wants those that
 * are not. */
struct nmt_snapshot *nmt_group_read(const struct nmt_group *group, struct nmt_symbols *symbols,
                                    bool wants_sizes, const struct nmt_member_visitor *visitor,
                                    struct nmt_error *error);

#endif
