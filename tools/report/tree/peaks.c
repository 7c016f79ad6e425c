#include "report/tree/peaks.h"

bool nmt_peaks_add(nmt_peak_steps *steps, const struct nmt_snapshot *member, uint32_t figure,
                   int64_t peak_bytes)
{
    const struct nmt_peak_step rise = {figure, member->process.started_unix_ns, peak_bytes};
    const struct nmt_peak_step fall = {figure, nmt_end_unix_ns(member), -peak_bytes};
    return peak_bytes <= 0 || (nmt_array_push(steps, rise) &&
                               (fall.unix_ns == INT64_MAX || nmt_array_push(steps, fall)));
}

/* At one instant the rises come first. */
static int compare_steps(const void *a, const void *b)
{
    const struct nmt_peak_step *one = a, *other = b;
    return NMT_ORDER(one->figure, other->figure)
               ?: NMT_ORDER(one->unix_ns, other->unix_ns) ?: NMT_ORDER(other->bytes, one->bytes);
}

void nmt_peaks_visit(nmt_peak_steps *steps,
                     void (*visit)(void *context, struct nmt_joint_peak peak), void *context)
{
    nmt_array_sort(steps, compare_steps);
    for (size_t i = 0; i < steps->count;) {
        struct nmt_joint_peak peak = {.figure = steps->at[i].figure};
        for (int64_t bytes = 0; i < steps->count && steps->at[i].figure == peak.figure; i++) {
            bytes += steps->at[i].bytes;
            if (bytes > peak.bytes)
                peak = (struct nmt_joint_peak){peak.figure, steps->at[i].unix_ns, bytes};
        }
        visit(context, peak);
    }
}
