/* Finds a process's descendants in a list of processes, some of which may have ended. */
#ifndef NMT_REPORT_TREE_KIN_H
#define NMT_REPORT_TREE_KIN_H

#include "report/collections.h"
#include "report/proc.h"

struct nmt_relative {
    struct nmt_proc_identity identity;
    uint64_t parent_namespace;
    uint32_t parent_pid;
    uint32_t depth; /* 1 for the root; 0 for one that is not in its tree */
    size_t source;  /* the caller's */
};
typedef NMT_ARRAY(struct nmt_relative) nmt_relatives;

/* Keeps those whose depth is set, and their descendants, with each parent before its children.
 * False if there is no memory. */
bool nmt_keep_descendants(nmt_relatives *relatives);

#endif
