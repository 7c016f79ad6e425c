/* A source of snapshots: a live or dead process's ledger, or one process in a recording.
 * A target belongs to one thread at a time. */
#ifndef NMT_REPORT_TARGET_H
#define NMT_REPORT_TARGET_H

#include "report/error.h"
#include "report/proc.h"
#include "report/snapshot.h"

struct nmt_target;

enum nmt_read_level {
    NMT_READ_SUMMARY, /* reads no sites and no symbols, so it is quick at any size */
    NMT_READ_DETAIL,
};

/* 0 if name is no PID. */
pid_t nmt_target_parse_pid(const char *name);

/* name is a process's id, or the path of a recording or a ledger. In a recording, process selects
 * one; 0 is the launched process. */
struct nmt_target *nmt_target_open(const char *name, nmt_process_id process,
                                   struct nmt_error *error);
void nmt_target_close(struct nmt_target *target);

/* A fresh snapshot, or NULL. Symbols are cached, so later reads of a target are quicker. */
struct nmt_snapshot *nmt_target_read(struct nmt_target *target, enum nmt_read_level level,
                                     struct nmt_error *error);

bool nmt_target_is_running(struct nmt_target *target);

/* The PID under which /proc shows the process, or 0 if it has ended or this is a recording. */
pid_t nmt_target_live_pid(struct nmt_target *target);

/* NULL for a recording. */
const struct nmt_proc_identity *nmt_target_identity(const struct nmt_target *target);
/* NULL for a recording, and for a live process that has no file. */
const char *nmt_target_ledger_path(const struct nmt_target *target);

/* Calls visit for each tracked process that this user may read, live or dead. The target is closed
 * when visit returns. */
void nmt_target_each(void (*visit)(struct nmt_target *target, void *context), void *context);

#endif
