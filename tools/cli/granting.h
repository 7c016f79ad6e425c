/* The command's side of ledger/linux/grant.h. */
#ifndef NMT_CLI_GRANTING_H
#define NMT_CLI_GRANTING_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Its ledgers share one allowance, which each grant fills up again. For one thread at a time. */
struct cli_granter {
    const char *folder;
    int64_t most_bytes; /* of a ledger, and of the room that is set aside at a time */
    int run_socket;     /* hangs up once `nmt run` no longer makes room; -1 if nobody does */
    int allowance;      /* -1 until the first grant */
};

/* Makes a ledger for the process, and sends it. */
bool cli_grant_ledger(struct cli_granter *granter, int socket, pid_t pid);
void cli_granter_close(struct cli_granter *granter);

#endif
