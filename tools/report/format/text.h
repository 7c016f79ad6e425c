/* The parts of the text report. Each prints nothing if it has nothing to show. */
#ifndef NMT_REPORT_FORMAT_TEXT_H
#define NMT_REPORT_FORMAT_TEXT_H

#include "report/format/rows.h"
#include "report/format/wrappers.h"

/* text.c: the metric that was asked for, or else the one that tells the most. */
enum nmt_metric nmt_text_lead_metric(const struct nmt_page *page);

/* text_totals.c */
void nmt_text_title(struct nmt_page *page);
void nmt_text_totals(struct nmt_page *page);
void nmt_text_notes(struct nmt_page *page);

/* text_tables.c. usual is the number of rows to show if the options name none. */
extern const char *const nmt_metric_titles[NMT_METRICS];
extern const enum nmt_metric nmt_metrics_in_order[NMT_METRICS]; /* of the columns */
void nmt_text_rows(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                   const char *title, size_t usual);
void nmt_text_left_out(struct nmt_page *page, size_t count);
void nmt_text_threads(struct nmt_page *page, size_t usual);
void nmt_text_thread_stacks(struct nmt_page *page, size_t usual);
void nmt_text_spaces(struct nmt_page *page, size_t usual);
void nmt_text_members(struct nmt_page *page, enum nmt_metric metric, size_t usual);
void nmt_text_others(struct nmt_page *page, size_t usual);
void nmt_text_timeline(struct nmt_page *page);
const char *nmt_text_region_owner(struct nmt_page *page, const struct nmt_region_row *region);
void nmt_text_address_map(struct nmt_page *page);

/* text_categories.c */
void nmt_text_categories(struct nmt_page *page, enum nmt_metric metric, size_t usual);

/* text_sizes.c. The metric is one of the two live ones. */
void nmt_text_histogram(struct nmt_page *page, enum nmt_metric metric);
void nmt_text_stack_sizes(struct nmt_page *page, enum nmt_metric metric, size_t usual);

/* text_stacks.c */
/* The figure that best explains another. */
extern const enum nmt_metric nmt_metric_companions[NMT_METRICS];
const char *nmt_text_heading(const struct nmt_page *page, enum nmt_metric metric);
struct nmt_gist_lines {
    struct nmt_gist_line {
        const char *text, *place;
    } at[NMT_GIST_FRAMES + 1];
    size_t count;
};
struct nmt_gist_lines nmt_text_gist_lines(struct nmt_page *page, const struct nmt_site *site);
/* A stack on one line, innermost first: "grow < insert < main". */
const char *nmt_text_outline(struct nmt_page *page, uint32_t stack, size_t columns);
void nmt_text_gists(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                    size_t usual);
void nmt_text_outlines(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                       size_t usual);
void nmt_text_growth(struct nmt_page *page, const bool *kept, size_t usual);
void nmt_text_stacks(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                     size_t usual);

/* text_leaks.c */
void nmt_text_leaks(struct nmt_page *page, const bool *kept, size_t usual);
/* By holder: the first one whose chain looks the same. */
const uint32_t *nmt_holder_groups(struct nmt_page *page);
void nmt_text_holders(struct nmt_page *page, const bool *kept, size_t usual);

#endif
