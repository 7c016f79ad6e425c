/* Follows one process over time in bounded memory, and finds the sites that grow steadily. When
 * the timeline is full, every other point goes and later ones are taken half as often. */
#ifndef NMT_REPORT_TIMELINE_H
#define NMT_REPORT_TIMELINE_H

#include "report/snapshot.h"

struct nmt_timeline;

/* NULL if there is no memory. */
struct nmt_timeline *nmt_timeline_new(int64_t interval_ns);
void nmt_timeline_free(struct nmt_timeline *timeline);

/* How long to wait before the next sample. */
int64_t nmt_timeline_interval_ns(const struct nmt_timeline *timeline);

/* A sample from after an exec starts the timeline afresh. */
void nmt_timeline_add(struct nmt_timeline *timeline, const struct nmt_snapshot *sample);

/* Fills the timeline, growth and histories of last, which becomes the final point. */
void nmt_timeline_finish(struct nmt_timeline *timeline, struct nmt_snapshot *last);

#endif
