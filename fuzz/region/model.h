/* The meaning of each region operation, page by page, with no cleverness. */
#ifndef NMT_FUZZ_MODEL_H
#define NMT_FUZZ_MODEL_H

#include "trace.h"

/* Each operation that notes a stack is called from TRACE_STACKS places. Call site 0 is none. */
#define CALL_SITES                  (1 + (COMMIT + 1) * TRACE_STACKS)
#define CALL_SITE(operation, stack) (1 + (operation)*TRACE_STACKS + (stack))

struct page {
    _Alignas(4) uint8_t reserved_by; /* 0 if the page is free */
    uint8_t committed_by, category, unused;
};

struct model_totals {
    uint64_t reserved_bytes, committed_bytes, peak_committed_bytes;
};

struct model {
    uint64_t origin; /* the address of the first page */
    struct page pages[TRACE_PAGES];
    /* By category and reserving site. Site 0 sums the category and its descendants. */
    struct model_totals totals[TRACE_CATEGORIES][CALL_SITES];
    uint64_t anomalies;
};

bool model_refuses(const struct model *model, const struct step *step);

/* These ignore step->repeat. */
void model_apply(struct model *model, const struct step *step);
bool model_would_change(const struct model *model, const struct step *step);

/* One past the last page that equals this one, with none between that differs. */
size_t model_run_end(const struct model *model, size_t page);
size_t model_run_start(const struct model *model, size_t page);

#endif
