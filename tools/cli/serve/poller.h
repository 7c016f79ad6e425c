/* Reads the running processes and publishes their figures, so that a scrape has only to print.
 *
 * While a round over all of them is quick, each scrape has one made for it. Otherwise the rounds
 * take a small share of a CPU, and a scrape gets the last figures. Proportional sizes can take
 * seconds, so they have a thread of their own. */
#ifndef NMT_CLI_SERVE_POLLER_H
#define NMT_CLI_SERVE_POLLER_H

#include "report/format/format.h"
#include "serve/task.h"

extern struct cli_task cli_poller_task, cli_proportional_task;

/* Starts both tasks. The options choose the rows, and must last. */
void cli_poller_start(const struct nmt_render_options *options);

/* For the watcher: new processes are read at once. */
void cli_poller_notice_additions(void);

/* Whether a round is worth waiting for. */
bool cli_poller_is_quick(void);
/* Brings the figures up to date. */
void cli_poller_refresh(int64_t deadline_ns);

#endif
