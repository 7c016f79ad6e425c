/* What the portable commands need of the OS. linux/ and windows/ each have it. */
#ifndef NMT_CLI_OS_H
#define NMT_CLI_OS_H

#include "report/format/format.h"

/* First of all. Returns the arguments, in UTF-8. */
char **cli_os_start(char **argv);
/* Ends the program if this is a command that only another system has. */
void cli_refuse_absent_command(const char *name);

/* Sets the columns and the use of colour, if fd is a terminal. */
void cli_fit_terminal(struct nmt_render_options *options, int fd);

/* The thread is never joined, and takes no signal that another waits for. */
bool cli_start_thread(void *(*body)(void *));

/* From here on a request to stop, such as Ctrl-C, only ends the wait below. */
void cli_catch_stops(void);
/* Whether one came before the deadline, which is on CLOCK_MONOTONIC. */
bool cli_wait_for_stop(int64_t deadline_ns);

/* An absolute path. */
const char *cli_temporary_folder(void);

#endif
