/* A run's private folder, and the moving of its ledgers into the recording.
 *
 * We hold a lock on the folder, which keeps others from pruning it. If we are killed, or a daemon
 * outlives us, the lock goes, and what is left falls under the usual bound on dead ledgers. */
#ifndef NMT_CLI_RUN_HARVEST_H
#define NMT_CLI_RUN_HARVEST_H

#include "run/output.h"
#include "run/scans.h"
#include "run/watch.h"

#define CLI_HARVEST_INTERVAL_NS (NMT_NS_PER_SECOND / 5)

struct cli_harvested {
    char *path;
    struct nmt_proc_identity identity;
    enum nmt_process_state state;
};

struct cli_harvest {
    char folder[PATH_MAX];
    int lock_fd;
    pid_t launched;
    char launched_path[PATH_MAX];          /* its ledger, once found */
    struct nmt_snapshot *launched_at_exit; /* if it had to be read from its memory */
    bool scans;                            /* for leaks */
    struct cli_scan launched_scan;
    struct cli_others_lost others_lost;
    struct cli_output *output;
    struct nmt_symbols symbols;
    struct cli_watch watch;
    struct nmt_snapshot *roll; /* its others are the processes saved so far */
    size_t still_running, missing;
    bool ending; /* the launched process has ended */
    bool removed_any;
    int64_t pause_ns; /* between passes */

    /* The pass under way. Its ledgers stay until it has been committed. */
    NMT_ARRAY(struct cli_harvested) pass;
    NMT_ARRAY(char *) waiting; /* the ledgers of processes that wait for room */
    int64_t pass_ends_ns;
    bool pass_was_cut, was_awaited;
};

void cli_harvest_open(struct cli_harvest *harvest);

/* The launched process as it is now, or NULL if it has no readable ledger. */
struct nmt_snapshot *cli_harvest_read_launched(struct cli_harvest *harvest,
                                               struct nmt_error *error);

/* Saves the other processes that have ended, so that a long build does not fill shared memory, and
 * serves those that wait. It takes little time, since signals wait meanwhile. Returns how soon it
 * should be called again. */
int64_t cli_harvest_ended(struct cli_harvest *harvest);
/* Saves all other processes, ended or not. */
void cli_harvest_rest(struct cli_harvest *harvest);

/* After that, as cli_untracked_tell(). launched may be NULL. */
void cli_harvest_name_untracked(struct cli_harvest *harvest, struct nmt_snapshot *launched,
                                bool prints);

/* keep_launched leaves that ledger for `nmt report PID`. */
void cli_harvest_close(struct cli_harvest *harvest, bool keep_launched);

#endif
