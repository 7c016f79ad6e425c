/* The snapshot's smaller parts as JSON values, which the JSON and HTML formats share. Each returns
 * a new reference, or NULL if memory ran out. docs/report.schema.json describes them. */
#ifndef NMT_REPORT_FORMAT_JSON_VALUES_H
#define NMT_REPORT_FORMAT_JSON_VALUES_H

#include "report/format/rows.h"

#include <jansson.h>

extern const char *const nmt_metric_keys[NMT_METRICS];

json_t *nmt_json_name(struct nmt_page *page, const char *name);
/* All that a summary holds: the process, totals, categories, threads, timeline and notes. */
json_t *nmt_json_summary(struct nmt_page *page);
json_t *nmt_json_notes(struct nmt_page *page);
json_t *nmt_json_errors(struct nmt_page *page, const float *variances);
json_t *nmt_json_row(struct nmt_page *page, const struct nmt_row *row);
json_t *nmt_json_frame(struct nmt_page *page, const struct nmt_frame *frame);
json_t *nmt_json_integers(struct nmt_page *page, const int64_t *numbers, size_t count);

/* These take over value, and note a failure in the page. */
void nmt_json_append(struct nmt_page *page, json_t *array, json_t *value);
void nmt_json_set(struct nmt_page *page, json_t *object, const char *key, json_t *value);

#endif
