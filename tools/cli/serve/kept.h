/* The processes that have ended and are kept: each as a recording in one folder, or in memory while
 * that cannot be written. Both have a bound, past which those go that are least likely to be asked
 * for. Only the recorder's thread changes anything. */
#ifndef NMT_CLI_SERVE_KEPT_H
#define NMT_CLI_SERVE_KEPT_H

#include "report/snapshot.h"
#include "serve/table.h"

enum { CLI_MOST_KEPT = 1000 };

/* What requests read of it never changes once it is in the table. */
struct cli_kept {
    struct cli_entry entry;        /* by cli_kept_key() */
    struct nmt_snapshot *snapshot; /* or NULL, and there is a file */
    char *path, *title, *cgroup;
    nmt_process_id id;
    struct nmt_proc_identity identity;
    bool has_exited;
    int64_t started_unix_ns, ended_unix_ns;
    int64_t live_bytes, peak_bytes, committed_bytes;
    int64_t bytes;     /* that it takes */
    bool is_discarded; /* the recorder's */
};

extern struct cli_table cli_kept_processes;

/* A PID comes again, and after a boot so does its start in ticks. */
static inline struct cli_key cli_kept_key(nmt_process_id id, int64_t started_unix_ns)
{
    return (struct cli_key){id, (uint64_t)(started_unix_ns / 1000000)};
}

/* Before any other use. folder is absolute, and is made if need be. */
void cli_kept_open(const char *folder, int64_t most_bytes);

/* Takes the snapshot over. cgroup may be "". */
void cli_kept_add(struct nmt_snapshot *snapshot, const char *cgroup);

/* Takes in the folder's recordings, forgets those that were removed, and writes what is in memory.
 */
void cli_kept_tend(void);

/* Once the recorder has stopped: a last try at writing, and a note of what is lost. */
void cli_kept_close(void);

/* Roughly, the memory that a snapshot takes. */
int64_t cli_snapshot_bytes(const struct nmt_snapshot *snapshot);

#endif
