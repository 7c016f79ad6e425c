#include "model.h"

#include <string.h>

static const uint8_t parent_of[TRACE_CATEGORIES] = {0, 0, 1, 0};

static bool are_equal(struct page a, struct page b)
{
    return a.reserved_by == b.reserved_by && a.committed_by == b.committed_by &&
           a.category == b.category;
}

static void add_page(struct model_totals *totals, struct page page, int64_t bytes)
{
    totals->reserved_bytes += (uint64_t)bytes;
    totals->committed_bytes += page.committed_by != 0 ? (uint64_t)bytes : 0;
}

static void count_page(struct model *model, struct page page, int64_t bytes)
{
    if (page.reserved_by == 0)
        return;
    add_page(&model->totals[page.category][page.reserved_by], page, bytes);
    for (unsigned category = page.category; category != 0; category = parent_of[category])
        add_page(&model->totals[category][0], page, bytes);
    add_page(&model->totals[0][0], page, bytes);
}

static void set_page(struct model *model, size_t index, struct page page)
{
    count_page(model, model->pages[index], -TRACE_PAGE_BYTES);
    count_page(model, page, TRACE_PAGE_BYTES);
    model->pages[index] = page;
}

static struct page changed(struct page page, const struct step *step)
{
    uint8_t site = (uint8_t)CALL_SITE(step->operation, step->stack);
    bool is_free = page.reserved_by == 0;
    switch (step->operation) {
    case RESERVE:
        return (struct page){site, 0, (uint8_t)step->category, 0};
    case RESERVE_AND_COMMIT:
        return (struct page){site, site, (uint8_t)step->category, 0};
    case COMMIT:
        return (struct page){is_free ? site : page.reserved_by, site, page.category, 0};
    case UNCOMMIT:
        return (struct page){page.reserved_by, 0, page.category, 0};
    case RETAG:
        page.category = is_free ? 0 : (uint8_t)step->category;
        return page;
    default:
        return (struct page){0};
    }
}

bool model_refuses(const struct model *model, const struct step *step)
{
    uint64_t higher = step->operation == MOVE && step->to > step->offset ? step->to : step->offset;
    bool has_category = step->operation <= RESERVE_AND_COMMIT || step->operation == RETAG;
    return (has_category && step->category == TRACE_CATEGORIES) ||
           step->bytes > UINT64_MAX - (model->origin + higher);
}

static void raise_peaks(struct model *model)
{
    for (size_t category = 0; category < TRACE_CATEGORIES; category++) {
        for (size_t site = 0; site < CALL_SITES; site++) {
            struct model_totals *totals = &model->totals[category][site];
            if (totals->committed_bytes > totals->peak_committed_bytes)
                totals->peak_committed_bytes = totals->committed_bytes;
        }
    }
}

void model_apply(struct model *model, const struct step *step)
{
    static struct page before[TRACE_PAGES];
    size_t first = step->offset / TRACE_PAGE_BYTES, count = step->bytes / TRACE_PAGE_BYTES;
    bool expects_free = step->operation <= RESERVE_AND_COMMIT, is_anomalous = false;
    for (size_t i = 0; i < count; i++) {
        before[i] = model->pages[first + i];
        is_anomalous |= (before[i].reserved_by == 0) != expects_free;
        set_page(model, first + i, changed(before[i], step));
    }
    for (size_t i = 0; step->operation == MOVE && i < count; i++) {
        size_t target = step->to / TRACE_PAGE_BYTES + i;
        if (before[i].reserved_by != 0) {
            is_anomalous |= model->pages[target].reserved_by != 0;
            set_page(model, target, before[i]);
        }
    }
    model->anomalies += is_anomalous;
    raise_peaks(model);
}

bool model_would_change(const struct model *model, const struct step *step)
{
    const struct page *pages = model->pages + step->offset / TRACE_PAGE_BYTES;
    for (size_t i = 0; i < step->bytes / TRACE_PAGE_BYTES; i++) {
        if (!are_equal(pages[i], changed(pages[i], step)))
            return true;
    }
    return false;
}

size_t model_run_end(const struct model *model, size_t page)
{
    size_t end = page + 1;
    while (end < TRACE_PAGES && memcmp(&model->pages[end], &model->pages[page], 4) == 0)
        end++;
    return end;
}

size_t model_run_start(const struct model *model, size_t page)
{
    while (page > 0 && are_equal(model->pages[page - 1], model->pages[page]))
        page--;
    return page;
}
