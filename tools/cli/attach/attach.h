/* Hands a request to libnmt-preload.so inside a running process, loading it there if need be. */
#ifndef NMT_CLI_ATTACH_ATTACH_H
#define NMT_CLI_ATTACH_ATTACH_H

#include "cli.h"
#include "tools/preload/control.h"

/* The options of both commands, which attach_deliver() obeys. */
extern const struct cli_option attach_options[];

struct attach_limits {
    int64_t timeout_ns;
    bool despite_seccomp;
};

/* Adds the plans to the request, and ends the program unless it was carried out. For a process
 * that is tracked already, an attachment becomes NMT_CONTROL_FOLLOW. Returns the longest time for
 * which it held up a thread of the process. */
int64_t attach_deliver(pid_t pid, struct nmt_control *request, struct attach_limits limits);

struct attach_limits attach_limits_from_options(void);

#endif
