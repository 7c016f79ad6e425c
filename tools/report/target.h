/* A source of snapshots: a live or dead process's ledger, one process in a recording, or a tree of
 * either. A target belongs to one thread at a time. */
#ifndef NMT_REPORT_TARGET_H
#define NMT_REPORT_TARGET_H

#include "report/error.h"
#include "report/proc.h"
#include "report/snapshot.h"

struct nmt_target;

enum nmt_read_level {
    NMT_READ_SUMMARY, /* reads no sites and no symbols, so it is quick at any size */
    NMT_READ_DETAIL,
    NMT_READ_SIZES, /* also goes through the blocks of a process that runs, if it may */
};

/* 0 if name is no PID. */
pid_t nmt_target_parse_pid(const char *name);

/* name is a process's id, or the path of a recording, a ledger or a cgroup. In a recording, process
 * selects one; 0 is the launched process. */
struct nmt_target *nmt_target_open(const char *name, nmt_process_id process,
                                   struct nmt_error *error);
/* The same, with the descendants. In a recording, process 0 stands for all. A cgroup is a tree in
 * either case. */
struct nmt_target *nmt_target_open_tree(const char *name, nmt_process_id process,
                                        struct nmt_error *error);
void nmt_target_close(struct nmt_target *target);

/* A fresh snapshot, or NULL. Symbols are cached, so later reads of a target are quicker. */
struct nmt_snapshot *nmt_target_read(struct nmt_target *target, enum nmt_read_level level,
                                     struct nmt_error *error);

/* Sees each process of a tree that is read from ledgers, before it is merged. The snapshot borrows
 * its stacks, and is NULL if the process is not tracked. live_pid is 0 if it has ended. */
struct nmt_member_visitor {
    void (*visit)(void *context, struct nmt_snapshot *member, pid_t live_pid);
    void *context;
    bool wants_untracked; /* a tree in which none is tracked is no failure */
};
/* For the reads that follow. visitor may be NULL. */
void nmt_target_visit_members(struct nmt_target *target, const struct nmt_member_visitor *visitor);

enum nmt_target_extent { NMT_ONE_PROCESS, NMT_TREE, NMT_CGROUP };
enum nmt_target_extent nmt_target_extent(const struct nmt_target *target);

bool nmt_target_is_running(struct nmt_target *target);

/* The PID under which /proc shows the process, or 0 if it has ended or this is a recording. */
pid_t nmt_target_live_pid(struct nmt_target *target);

/* NULL for a recording. Of a tree, the oldest process. */
const struct nmt_proc_identity *nmt_target_identity(const struct nmt_target *target);
/* NULL for a recording, and for a live process that has no file. */
const char *nmt_target_ledger_path(const struct nmt_target *target);

/* Calls visit for each tracked process that this user may read, live or dead. The target is closed
 * when visit returns. */
void nmt_target_each(void (*visit)(struct nmt_target *target, void *context), void *context);

#endif
