/* A process knows its peak, but not when that was. So the most that several can have held at once
 * is the largest sum of the peaks of those that ran together. */
#ifndef NMT_REPORT_TREE_PEAKS_H
#define NMT_REPORT_TREE_PEAKS_H

#include "report/snapshot.h"

struct nmt_peak_step {
    uint32_t figure; /* any number: each has a peak of its own */
    int64_t unix_ns, bytes;
};
typedef NMT_ARRAY(struct nmt_peak_step) nmt_peak_steps;

struct nmt_joint_peak {
    uint32_t figure;
    int64_t unix_ns, bytes;
};

static inline int64_t nmt_end_unix_ns(const struct nmt_snapshot *member)
{
    return member->process.state == NMT_PROCESS_RUNNING
               ? INT64_MAX
               : NMT_MAX(member->taken_unix_ns, member->process.started_unix_ns);
}

/* False if there is no memory. */
bool nmt_peaks_add(nmt_peak_steps *steps, const struct nmt_snapshot *member, uint32_t figure,
                   int64_t peak_bytes);

/* Visits the joint peak of each figure that was added. */
void nmt_peaks_visit(nmt_peak_steps *steps,
                     void (*visit)(void *context, struct nmt_joint_peak peak), void *context);

#endif
