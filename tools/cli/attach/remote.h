/* The calls that a borrowed thread makes to carry out a request. */
#ifndef NMT_CLI_ATTACH_REMOTE_H
#define NMT_CLI_ATTACH_REMOTE_H

#include "attach/borrow.h"
#include "attach/image.h"
#include "report/error.h"
#include "tools/preload/control.h"

/* Addresses in the process. control is 0 until the shim is loaded, and dlerror before glibc
 * 2.34. */
struct remote_functions {
    uint64_t mmap, munmap, errno_location, dlopen, dlsym, dlerror, control;
    int setuid_signal;
};

struct remote_functions remote_functions_of(const struct image *image);

/* What the process needs from our file system. */
struct remote_files {
    pid_t pid;
    const char *shim_path;
    bool shares_shim;
    const char *folder; /* for a ledger that the request grants */
};

/* The thread is prepared for calls. Fills patches with the shim's. The error completes "process PID
 * ...". */
bool remote_deliver(struct nmt_borrowed *thread, const struct remote_functions *functions,
                    const struct remote_files *files, const struct nmt_control *request,
                    struct nmt_patches *patches, struct nmt_error *error);

#endif
