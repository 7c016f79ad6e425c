/* A copy of a stopped process, made by fork, whose memory holds still while the process runs on.
 *
 * Its parent is a thread that is added to the process, and that only waits for it and ends. So the
 * copy is reaped whatever becomes of nmt. It sends no SIGCHLD, a plain wait() does not see it, and
 * it has no descriptors. It stays in a ptrace stop; once that ends, its next act is to exit. */
#ifndef NMT_CLI_LEAKS_COPY_H
#define NMT_CLI_LEAKS_COPY_H

#include "attach/image.h"
#include "leaks/threads.h"
#include "os/os.h"

/* Where the code that makes a copy can be put; 0 if this build or this process has no such place.
 */
uint64_t leak_copy_code_address(const struct image *image);

/* Why a call on this stopped thread could kill the process; or NULL. */
const char *leak_copy_obstacle(pid_t tid);

struct leak_copy {
    pid_t pid;                   /* 0 if there is none */
    struct nmt_borrowed *lender; /* until it is given back */
    uint64_t code;
};

/* The lender is one of the threads. It has stopped for us, and its stack is free below the red
 * zone. All stay stopped, whether this succeeds or not. */
bool leak_copy_make(struct leak_copy *copy, pid_t pid, struct leak_threads *threads,
                    struct leak_thread *lender, uint64_t code_address);
void leak_copy_unmap(const struct leak_copy *copy, struct nmt_range range);
/* Lets the lender go on, which leak_threads_release() does not. */
void leak_copy_release_lender(struct leak_copy *copy);
void leak_copy_end(struct leak_copy *copy);

#endif
