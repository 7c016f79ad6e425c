/* What `nmt attach` and `nmt detach` ask of the shim, by calling it on a borrowed thread. */
#ifndef NMT_PRELOAD_CONTROL_H
#define NMT_PRELOAD_CONTROL_H

#include "embedded/plan.h"

#include <limits.h>
#include <stdint.h>

#define NMT_CONTROL_NAME    "nmt_control"
#define NMT_CONTROL_VERSION 4

enum nmt_control_action {
    NMT_CONTROL_ATTACH,
    NMT_CONTROL_DETACH,
    NMT_CONTROL_FOLLOW, /* only takes the plans, in a process that is tracked already */
};

struct nmt_control {
    uint32_t version;
    uint32_t action;
    uint32_t level, depth;
    uint32_t grants_ledger; /* the process cannot reach the folder: see ledger/linux/grant.h */
    char folder[PATH_MAX];  /* for the ledger; "" is the default */
    uint64_t patches;       /* the shim's answer: the address of its struct nmt_patches */
    struct nmt_plans plans;
};

enum nmt_control_answer {
    NMT_CONTROL_DONE,
    NMT_CONTROL_OTHER_VERSION,
    NMT_CONTROL_ALREADY_TRACKED,
    NMT_CONTROL_NOT_ATTACHED,
    NMT_CONTROL_TRACKED_FROM_START,
    NMT_CONTROL_BUSY,
    NMT_CONTROL_NO_MEMORY,
    NMT_CONTROL_NO_LEDGER,
    NMT_CONTROL_ANSWERS,
};

enum nmt_control_answer nmt_control(struct nmt_control *request);

#endif
