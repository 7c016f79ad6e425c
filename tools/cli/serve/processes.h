/* The table of tracked processes. The watcher adds them and notices their ends, the poller reads
 * their figures, and the recorder keeps and removes those that have ended. Requests only read. */
#ifndef NMT_CLI_SERVE_PROCESSES_H
#define NMT_CLI_SERVE_PROCESSES_H

#include "serve/counters.h"
#include "serve/holdings.h"
#include "serve/table.h"

/* A process at one moment. It never changes once it is published. */
struct cli_figures {
    struct cli_retired retired;
    bool is_readable;              /* otherwise the rest is empty */
    struct nmt_series_list series; /* which owns the texts below */
    const char *title, *program, *cgroup;
    int64_t read_ns;
    int64_t live_bytes, committed_bytes, resident_bytes;
    pid_t parent_pid;
};

enum cli_process_state {
    CLI_RUNNING,
    CLI_UNLOCKED, /* it has let go of its ledger, to exec or to end */
    CLI_ENDED,
};

struct cli_process {
    struct cli_entry entry; /* by id and start_ticks */
    nmt_process_id id;      /* its PID, if it was ever seen alive */
    /* Storing CLI_ENDED hands the watcher's members over to the recorder. */
    _Atomic enum cli_process_state state;
    /* These two are replaced, and retired. Either may be NULL. */
    struct cli_ledger *_Atomic ledger;
    struct cli_figures *_Atomic figures;
    _Atomic int64_t proportional_bytes;
    atomic_bool is_awaited; /* a request waits for it to be kept */

    struct { /* the watcher's */
        struct cli_holdings holdings;
        int64_t found_ns, unlocked_ns, peak_bytes, ledger_bytes;
        bool has_exited;
    };
    struct cli_counters counters; /* the poller's */
    int64_t next_measure_ns;      /* of the thread that measures proportional_bytes */
    struct {                      /* the recorder's, for a process that has no file */
        struct nmt_snapshot *last;
        int64_t last_read_ns;
    };
};

extern struct cli_table cli_processes;

void cli_processes_open(void);

static inline struct cli_key cli_process_key(const struct nmt_ledger_file *file)
{
    return (struct cli_key){nmt_ledger_file_id(file), file->identity.start_ticks};
}

/* Takes the descriptor over from file. If memory runs out, the process has no ledger. */
void cli_process_set_ledger(struct cli_process *process, struct nmt_ledger_file *file);
/* A copy that has a descriptor of its own. False if there is none to be had. */
bool cli_process_open_ledger(struct cli_process *process, struct nmt_ledger_file *file);

/* The ledger, in a read section or for the thread that may replace it; or NULL. */
const struct nmt_ledger_file *cli_process_ledger(const struct cli_process *process);

/* Closes its files at once, since other threads may keep the entry for a while. */
void cli_process_let_go(struct cli_process *process);

/* Takes the figures over. */
void cli_process_set_figures(struct cli_process *process, struct cli_figures *figures);

#endif
