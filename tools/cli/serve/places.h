/* The names of return addresses, which all of the server's threads share. Each reads DWARF with
 * handles of its own, and only for addresses that none has looked up. So no file stays open, and
 * no DWARF stays in memory, between two reports. */
#ifndef NMT_CLI_SERVE_PLACES_H
#define NMT_CLI_SERVE_PLACES_H

#include "serve/task.h"

/* Before any thread names a frame. The task forgets old names. */
void cli_places_start(void);
extern struct cli_task cli_places_task;

/* No further names are shared for some minutes. It is async-signal-safe. */
void cli_places_pause(void);

#endif
