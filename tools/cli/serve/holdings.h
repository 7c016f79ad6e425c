/* What must be held open for a process's frames to be named after its end: the files that it has
 * loaded and, if it has a root of its own, that folder and its mounts. Through those, debug files,
 * a perf map and the last libraries are found after a container has gone. */
#ifndef NMT_CLI_SERVE_HOLDINGS_H
#define NMT_CLI_SERVE_HOLDINGS_H

#include "report/ledger/file.h"

/* Zeroed memory holds nothing. It must not move. */
struct cli_holdings {
    struct nmt_symbols symbols; /* to read the ledger with */
    int root_fd, mounts_fd;     /* valid while symbols has a held_root */
    char root_path[sizeof "/proc/self/fd/2147483647"];
};

/* Raises the limit on descriptors as far as it goes, and returns it. */
size_t cli_holdings_prepare(void);
/* Whether a ledger may stay open under this descriptor. Some are left for clients and reports. */
bool cli_may_hold(int fd);

/* Adds what the running process has loaded by now, while there are descriptors to spare. */
void cli_holdings_renew(struct cli_holdings *holdings, struct nmt_ledger_file *file);
void cli_holdings_free(struct cli_holdings *holdings);

#endif
