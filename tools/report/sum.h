/* Adds one snapshot's figures to another's, or subtracts them: what diffs and trees share. */
#ifndef NMT_REPORT_SUM_H
#define NMT_REPORT_SUM_H

#include "report/snapshot.h"

/* Set from, to, sign and thread_index, and zero the rest. */
struct nmt_addend {
    const struct nmt_snapshot *from;
    struct nmt_snapshot *to;
    int sign;
    struct nmt_row_index *thread_index; /* of to's threads; the same for all of its addends */
    uint32_t *categories;               /* to's index for each of from's */
    struct nmt_stack_copier copier;
};

/* Gives to all of from's categories. False, and noted in to, if there is no memory. */
bool nmt_addend_open(struct nmt_addend *addend);
void nmt_addend_close(struct nmt_addend *addend);

/* Adds all but the sites, the warnings and the members. */
void nmt_addend_add_totals(struct nmt_addend *addend);

/* Finds or adds to's site for one of from's. */
uint32_t nmt_addend_site(struct nmt_addend *addend, const struct nmt_site *site);

/* Leaves out the metrics that to lacks. */
void nmt_add_values(const struct nmt_snapshot *to, int64_t sums[NMT_METRICS],
                    const int64_t values[NMT_METRICS], int sign);

/* Makes the process to's own, text and all. */
void nmt_copy_process(struct nmt_snapshot *to, const struct nmt_process *process);

#endif
