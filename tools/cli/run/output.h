/* Where a run's recording goes: to a spool in the temporary folder while the program runs, and at
 * the end to the output, or elsewhere if that cannot be written. */
#ifndef NMT_CLI_RUN_OUTPUT_H
#define NMT_CLI_RUN_OUTPUT_H

#include "report/recording/spool.h"

struct cli_output {
    const char *name; /* as the user knows it */
    char **command;
    pid_t launched;
    struct nmt_replacement file;
    struct nmt_spool spool;
    const struct nmt_snapshot *sole; /* the launched process, if it needs no spool */
    size_t site_count;               /* of the processes in the spool */
    /* If the first is set and there are several processes, finishing leaves their sum in the
     * second, for the caller to destroy. */
    bool wants_sum;
    struct nmt_snapshot *sum;
};

/* Ends nmt if the recording could not be written. name is NULL for the default. Nothing touches the
 * output's folder from here until the program has ended. */
void cli_output_plan(struct cli_output *output, const char *name, char **command);
void cli_output_start(struct cli_output *output, pid_t launched);

/* As nmt_spool_add() and nmt_spool_commit(). */
void cli_output_add(struct cli_output *output, const struct nmt_snapshot *snapshot);
bool cli_output_commit(struct cli_output *output);

/* Adds the launched process, unless that is NULL, and closes the spool. Returns whether the output
 * was written. If not, it says why, and where the recording is. */
bool cli_output_finish(struct cli_output *output, const struct nmt_snapshot *launched);

/* For another process to call once nmt has been killed: saves the spool, and replaces no file. */
void cli_output_rescue(const struct cli_output *output, pid_t nmt);

#endif
