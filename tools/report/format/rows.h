/* Views: the snapshot's memory, filtered, grouped into rows and ranked. The rows of a view never
 * overlap, so they add up. They belong to the page. */
#ifndef NMT_REPORT_FORMAT_ROWS_H
#define NMT_REPORT_FORMAT_ROWS_H

#include "report/format/page.h"

#define NMT_NO_CATEGORY_NAME "(no category)"

struct nmt_row {
    const char *name; /* untrusted; "" in a row of stacks */
    /* The category or thread that it shows, or else the first of the sites that it sums. */
    uint32_t source;
    uint16_t held_before, held_after; /* in a diff: a bit for each metric that was or is not zero */
    int64_t values[NMT_METRICS];
    float variances[NMT_HEAP_METRICS];
};

struct nmt_rows {
    struct nmt_row *at;
    size_t count;
    const uint32_t *row_of_site; /* in rows of sites; NMT_NO_ROW for one that is left out */
};

enum nmt_grouping {
    NMT_BY_SITE,
    NMT_BY_GIST,
    NMT_BY_OUTLINE,
    NMT_BY_FUNCTION,
    NMT_BY_LIBRARY,
    NMT_BY_LIBRARY_UNCATEGORISED, /* leaves out the sites that have a category */
};

/* Which of the snapshot's sites pass the filter. NULL if there is no memory. */
const bool *nmt_sites_kept(struct nmt_page *page);
struct nmt_rows nmt_rows_of_sites(struct nmt_page *page, const bool *kept, enum nmt_grouping by);
/* Sites with equal keys share a row. 64 bits of hash keep all others apart. */
uint64_t nmt_site_key(struct nmt_page *page, const struct nmt_site *site, enum nmt_grouping by);
const char *nmt_site_row_name(struct nmt_page *page, const struct nmt_site *site,
                              enum nmt_grouping by);

/* A category's row leaves out its descendants. A thread's has only the two total metrics, and a
 * size's the two live ones. */
struct nmt_rows nmt_rows_of_view(struct nmt_page *page, enum nmt_view view);
/* Whether the formats show a metric in the rows of the page's view. */
bool nmt_rows_have_metric(const struct nmt_page *page, enum nmt_metric metric);
/* The page's view, where the overview stands for stacks or, with no detail, categories. */
enum nmt_view nmt_plain_view(const struct nmt_page *page);

bool nmt_filter_keeps(const struct nmt_page *page, const char *name);

struct nmt_ranking {
    struct nmt_rank {
        int64_t value, tie;
        union {
            const struct nmt_row *row;
            size_t source; /* if something other than rows is ranked */
        };
    } * at;
    size_t count;
    int64_t total; /* of the metric */
};

/* The metric, plus the committed bytes if it is in heap bytes and only a default. */
int64_t nmt_weight(const struct nmt_page *page, const int64_t *values, enum nmt_metric metric);

enum nmt_order {
    NMT_BY_METRIC, /* for a list that shows one metric: drops the rows in which it is zero */
    NMT_BY_WEIGHT, /* for a table of all metrics: drops the rows in which all are zero */
};

/* Largest first; so in a diff, what shrank comes last. */
struct nmt_ranking nmt_rank(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                            enum nmt_order order);
/* The rows of the page's view by weight: all, or as many as --top allows. */
struct nmt_ranking nmt_view_ranking(struct nmt_page *page);
/* For ranking anything else: count blank ranks to fill in, or none if there is no memory. */
struct nmt_ranking nmt_ranking_new(struct nmt_page *page, size_t count);
void nmt_ranking_sort(struct nmt_ranking ranking);
/* The sum of the rows from first on. */
struct nmt_row nmt_ranking_rest(struct nmt_ranking ranking, size_t first);

/* In a diff, "new" or "gone" if the row's metric was or now is zero. Otherwise "". */
const char *nmt_row_fate(const struct nmt_row *row, enum nmt_metric metric);

#endif
