/* The command's side of ledger/linux/grant.h. */
#ifndef NMT_CLI_GRANTING_H
#define NMT_CLI_GRANTING_H

#include <stdbool.h>
#include <sys/types.h>

/* Makes a ledger for the process in the folder, and sends it. Any thread may call it. */
bool cli_grant_ledger(int socket, pid_t pid, const char *folder);

#endif
