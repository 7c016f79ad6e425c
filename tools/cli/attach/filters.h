/* What the seccomp filters of another process could do to it. */
#ifndef NMT_CLI_ATTACH_FILTERS_H
#define NMT_CLI_ATTACH_FILTERS_H

#include <sys/types.h>

enum filters_verdict {
    FILTERS_HARMLESS,   /* they at most make calls fail, as Docker's and Podman's do */
    FILTERS_MAY_KILL,   /* or raise SIGSYS, on some native call with some arguments */
    FILTERS_UNREADABLE, /* that takes CAP_SYS_ADMIN, and no filter of our own */
};

/* We have stopped the thread. */
enum filters_verdict filters_judge(pid_t tid);

#endif
