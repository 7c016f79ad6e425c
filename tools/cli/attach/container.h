/* Brings the shim and a ledger to a process that cannot reach ours, as in a container.
 *
 * Both travel through system calls that the borrowed thread makes anyway, and which we watch. So no
 * descriptor stays open in the process, whenever nmt may be killed, and no file is made there. */
#ifndef NMT_CLI_ATTACH_CONTAINER_H
#define NMT_CLI_ATTACH_CONTAINER_H

#include "attach/borrow.h"

/* Whether the path leads the thread to the very file that it leads us to. */
bool container_shares_file(pid_t tid, const char *path);
/* The same for a folder, in which what it makes would be ours to read. */
bool container_shares_folder(pid_t tid, const char *path);

struct container_delivery {
    pid_t pid;
    const char *path;      /* of the shim, or of the folder for the ledger */
    uint64_t arguments[2]; /* of the call that was replaced */
    bool is_replacing;
};

/* These watch a remote call, with a container_delivery as their context. */

/* During dlopen(): where the loader opens the shim, it gets a copy in a memfd. */
nmt_system_call_watcher container_supply_shim;
/* During the request: see nmt_grant_from_tracer(). */
nmt_system_call_watcher container_supply_ledger;

#endif
