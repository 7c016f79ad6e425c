/* Changes a space under read-copy-update: draft a new version, swap its root in by CAS, and start
 * again if another thread was first. Lock-free: a CAS fails only because another change succeeded.
 */
#ifndef NMT_REGION_CHANGE_H
#define NMT_REGION_CHANGE_H

#include "ledger/region_layout.h"
#include "thread/shard.h"

enum nmt_anomaly {
    NMT_NO_ANOMALY = 0,
    NMT_ANOMALY_ON_HOLES = 1 << 0,
    NMT_ANOMALY_ON_API_REGIONS = 1 << 1,
    NMT_ANOMALY_ON_SHIM_REGIONS = 1 << 2,
    NMT_ANOMALY_ON_REGIONS = NMT_ANOMALY_ON_API_REGIONS | NMT_ANOMALY_ON_SHIM_REGIONS,
};

/* What becomes of each address: a free one gets fill, any other (state & keep) | set. */
struct nmt_region_rule {
    nmt_region_state keep, set, fill;
    enum nmt_anomaly anomaly; /* what counts as an anomaly */
};

static inline struct nmt_region_rule nmt_overwrite_rule(nmt_region_state state,
                                                        enum nmt_anomaly anomaly)
{
    return (struct nmt_region_rule){.set = state, .fill = state, .anomaly = anomaly};
}

/* With NMT_NO_TICKET it uncommits. Free addresses stay free. */
static inline struct nmt_region_rule nmt_commit_rule(nmt_ticket stack, enum nmt_anomaly anomaly)
{
    return (struct nmt_region_rule){
        .keep = ~NMT_STATE_COMMIT, .set = nmt_state_committed_by(stack), .anomaly = anomaly};
}

#define NMT_RETAG_RULE                                                                             \
    ((struct nmt_region_rule){.keep = ~NMT_STATE_CATEGORY, .anomaly = NMT_ANOMALY_ON_HOLES})
#define NMT_KEEP_RULE ((struct nmt_region_rule){.keep = UINT64_MAX})

enum nmt_change_kind {
    NMT_CHANGE_APPLY, /* the rule, to the range */
    /* The same, and leaves what the range held in *stash: a private tree. The shim takes regions
     * out like this before a system call, to put them back or elsewhere after it. */
    NMT_CHANGE_STASH,
    /* Lays the regions of *stash, from start to end, down at to. The last is drawn out by
     * extra_bytes. Of the rule, only anomaly is used. */
    NMT_CHANGE_RESTORE,
    NMT_CHANGE_MOVE,    /* applies the rule, then lays down what the range held, as from a stash */
    NMT_CHANGE_PASS_ON, /* gives what a transient has in the range to its parent */
};

/* The ranges are not empty, and do not wrap. */
struct nmt_change {
    enum nmt_change_kind kind;
    nmt_space space;
    uint64_t start, end;
    struct nmt_region_rule rule;
    uint64_t to, extra_bytes;
    nmt_node_ref *stash;
    /* A stash may keep its committed bytes in their budgets, and take advance_bytes more for its
     * last region. The change that restores it then has the same two values. */
    bool keeps_budgets;
    uint64_t advance_bytes;
    const struct nmt_category_record *transient; /* held */
    bool restores_holes; /* where the stash has none, regions are released */
    bool is_forced;      /* it has happened, so no budget may refuse it */
};

/* hint is as for nmt_context_claim(). Counts anomalies and failures. */
nmt_status nmt_regions_change(void **hint, const struct nmt_change *change);

/* Makes a change in a shard from nmt_shard_enter(), which may be NULL, and leaves that. Where its
 * rule names NMT_ALL, it gives the regions to category instead, or to NMT_ALL if that has been
 * closed. */
nmt_status nmt_regions_submit(struct nmt_shard *shard, struct nmt_change *change,
                              nmt_category category);

/* For a change that got no shard. NMT_OK if tracking is off; otherwise it is counted as a failure.
 */
nmt_status nmt_regions_drop_change(void);

/* Frees a stash, which may be 0, and any budgets that it still keeps. */
void nmt_regions_drop_stash(void **hint, nmt_node_ref stash, bool keeps_budgets);

#endif
