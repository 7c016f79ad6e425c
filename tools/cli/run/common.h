/* What `nmt run` is on every system. */
#ifndef NMT_CLI_RUN_COMMON_H
#define NMT_CLI_RUN_COMMON_H

#include "cli.h"
#include "report/timeline.h"
#include "run/output.h"

/* As env and timeout use them. */
enum {
    CLI_EXIT_NOT_RECORDED = 125,
    CLI_EXIT_NOT_EXECUTABLE = 126,
    CLI_EXIT_NOT_FOUND = 127,
};

extern struct cli_run_values {
    const char *output_name, *interval, *quiet;
} cli_run;
extern const struct cli_option cli_run_options[];

void cli_set_variable(const char *name, const char *value);
/* Sets those that have a program publish its ledger and keep it. Returns the level. */
nmt_level cli_run_set_variables(void);

/* Adds a point and destroys the snapshot, which is NULL if the program has yet to publish. */
void cli_run_sample(struct nmt_timeline *timeline, struct nmt_snapshot *snapshot);

/* Lists a process that has been saved among the others of roll. */
void cli_run_enroll(struct nmt_snapshot *roll, const struct nmt_snapshot *snapshot);

/* Of the processes that could not be saved, if any. launched may be NULL. */
void cli_run_tell_missing(size_t missing, struct nmt_snapshot *launched);

/* After cli_output_finish(). snapshot is the launched process's, or NULL; the others are those of
 * roll. */
void cli_run_print_summary(struct nmt_snapshot *snapshot, const struct nmt_snapshot *roll,
                           const struct cli_output *output, size_t still_running);

#endif
