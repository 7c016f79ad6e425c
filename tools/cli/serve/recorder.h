/* Reads the last state of each process that has ended, names its frames, and has it kept. Only then
 * does it let go of the process's files. */
#ifndef NMT_CLI_SERVE_RECORDER_H
#define NMT_CLI_SERVE_RECORDER_H

#include "report/ledger/file.h"
#include "serve/task.h"

extern struct cli_task cli_recorder_task;

/* With a bound of 0 nothing is kept, and the task idles. folder is absolute, and must last. */
void cli_recorder_start(const char *folder, int64_t most_bytes);
bool cli_recorder_is_on(void);
/* How many it has passed over, since too many others were waiting. */
int64_t cli_recorder_dropped(void);

/* Whether a process that has ended with this header is to be kept. */
bool cli_recorder_wants(const struct nmt_ledger_file *file, const struct nmt_ledger_header *header);

#endif
