#include "report/timeline.h"

#include "base/compiler.h"
#include "report/files.h"

enum {
    SITES_PER_POINT = 1024, /* the largest; the others count as empty */
    MAX_GROWING_SITES = 32,
    PERIODS = 4,
    HISTORIES_PER_SPAN = 4,
};

/* The share of a site's variance that a straight line must explain. */
#define MIN_LINEARITY 0.7

struct share {
    uint32_t site;
    int64_t bytes;
};

struct point {
    struct nmt_timeline_point totals;
    NMT_ARRAY(struct share) shares; /* sites of nmt_timeline.known, in order */
};

struct nmt_timeline {
    int64_t interval_ns, started_unix_ns;
    struct nmt_snapshot *known; /* gives a lasting number to each site that was ever large */
    struct point points[NMT_MAX_TIMELINE_POINTS];
    size_t count;
};

struct nmt_timeline *nmt_timeline_new(int64_t interval_ns)
{
    struct nmt_timeline *timeline = calloc(1, sizeof *timeline);
    if (timeline == NULL || (timeline->known = nmt_snapshot_new()) == NULL) {
        free(timeline);
        return NULL;
    }
    timeline->interval_ns = interval_ns;
    return timeline;
}

static void drop_points(struct nmt_timeline *timeline)
{
    while (timeline->count > 0)
        free(timeline->points[--timeline->count].shares.at);
}

void nmt_timeline_free(struct nmt_timeline *timeline)
{
    if (timeline == NULL)
        return;
    drop_points(timeline);
    nmt_snapshot_destroy(timeline->known);
    free(timeline);
}

int64_t nmt_timeline_interval_ns(const struct nmt_timeline *timeline)
{
    return timeline->interval_ns;
}

static void thin_out(struct nmt_timeline *timeline)
{
    for (size_t i = 0; i < timeline->count; i++) {
        if (i % 2 == 0)
            timeline->points[i / 2] = timeline->points[i];
        else
            free(timeline->points[i].shares.at);
    }
    timeline->count /= 2;
    timeline->interval_ns *= 2;
}

static int larger_first(const void *a, const void *b)
{
    return NMT_ORDER(((const struct share *)b)->bytes, ((const struct share *)a)->bytes);
}

static int by_site(const void *a, const void *b)
{
    return NMT_ORDER(((const struct share *)a)->site, ((const struct share *)b)->site);
}

/* The index in the copier's destination of a site of its source. */
static uint32_t copy_site(struct nmt_stack_copier *copier, uint32_t index)
{
    const struct nmt_site *site = &copier->from->sites.at[index];
    const char *path = copier->from->categories.at[site->category].path;
    return nmt_snapshot_add_site(
        copier->to, &(struct nmt_site){.category = nmt_snapshot_category(copier->to, path, 0),
                                       .stack = nmt_copy_stack(copier, site->stack),
                                       .end = site->end});
}

static void choose_shares(struct point *point, struct nmt_snapshot *known,
                          const struct nmt_snapshot *sample)
{
    NMT_ARRAY(struct share) all = {0};
    for (uint32_t i = 0; i < sample->sites.count; i++) {
        const int64_t *values = sample->sites.at[i].values;
        struct share share = {i, values[NMT_METRIC_LIVE_BYTES] + values[NMT_METRIC_COMMITTED]};
        known->out_of_memory |= share.bytes > 0 && !nmt_array_push(&all, share);
    }
    nmt_array_sort(&all, larger_first);
    all.count = NMT_MIN(all.count, SITES_PER_POINT);
    struct nmt_stack_copier copier = {.from = sample, .to = known};
    NMT_EACH (share, all) {
        struct share copy = {copy_site(&copier, share->site), share->bytes};
        known->out_of_memory |= !nmt_array_push(&point->shares, copy);
    }
    nmt_stack_copier_free(&copier);
    nmt_array_sort(&point->shares, by_site);
    free(all.at);
}

void nmt_timeline_add(struct nmt_timeline *timeline, const struct nmt_snapshot *sample)
{
    if (sample->process.started_unix_ns != timeline->started_unix_ns)
        drop_points(timeline);
    timeline->started_unix_ns = sample->process.started_unix_ns;
    if (timeline->count == NMT_MAX_TIMELINE_POINTS)
        thin_out(timeline);
    const int64_t *totals = sample->categories.at[0].values;
    struct point *point = &timeline->points[timeline->count++];
    *point = (struct point){.totals = {sample->taken_unix_ns, totals[NMT_METRIC_LIVE_BYTES],
                                       totals[NMT_METRIC_LIVE_BLOCKS], totals[NMT_METRIC_RESERVED],
                                       totals[NMT_METRIC_COMMITTED]}};
    choose_shares(point, timeline->known, sample);
}

static int64_t bytes_at(const struct point *point, uint32_t site)
{
    const struct share key = {.site = site};
    const struct share *share =
        point->shares.count > 0
            ? bsearch(&key, point->shares.at, point->shares.count, sizeof key, by_site)
            : NULL;
    return share != NULL ? share->bytes : 0;
}

/* True for a leak, even under a sawtooth; false for a cache that fills and then stays full. */
static bool floor_keeps_rising(const int64_t *bytes, size_t count)
{
    int64_t previous = -1;
    for (size_t period = 0; period < PERIODS; period++) {
        int64_t floor = INT64_MAX;
        for (size_t i = period * count / PERIODS; i < (period + 1) * count / PERIODS; i++)
            floor = NMT_MIN(floor, bytes[i]);
        if (floor <= previous)
            return false;
        previous = floor;
    }
    return true;
}

/* Fits a line by least squares. Returns whether it rises and fits well. */
static bool fit_line(const struct point *points, size_t count, struct nmt_growth *growth)
{
    double t = 0, b = 0, tt = 0, tb = 0, bb = 0, n = (double)count;
    for (size_t i = 0; i < count; i++) {
        double seconds =
            (double)(points[i].totals.unix_ns - points[0].totals.unix_ns) / NMT_NS_PER_SECOND;
        double bytes = (double)(growth->bytes[i] - growth->bytes[0]);
        t += seconds;
        b += bytes;
        tt += seconds * seconds;
        tb += seconds * bytes;
        bb += bytes * bytes;
    }
    double covariance = tb - t * b / n, time_variance = tt - t * t / n;
    if (covariance <= 0 || time_variance <= 0)
        return false;
    growth->bytes_per_second = (int64_t)NMT_MIN(covariance / time_variance, 1e18);
    growth->grown_bytes = growth->bytes[count - 1] - growth->bytes[0];
    return covariance * covariance >= MIN_LINEARITY * time_variance * (bb - b * b / n);
}

static int faster_first(const void *a, const void *b)
{
    return NMT_ORDER(((const struct nmt_growth *)b)->bytes_per_second,
                     ((const struct nmt_growth *)a)->bytes_per_second);
}

static void find_growth(const struct nmt_timeline *timeline, size_t judged,
                        struct nmt_snapshot *last)
{
    struct nmt_stack_copier copier = {.from = timeline->known, .to = last};
    NMT_EACH (share, timeline->points[judged - 1].shares) {
        struct nmt_growth growth = {0};
        for (size_t i = 0; i < timeline->count; i++)
            growth.bytes[i] = bytes_at(&timeline->points[i], share->site);
        if (!floor_keeps_rising(growth.bytes, judged) ||
            !fit_line(timeline->points, judged, &growth))
            continue;
        growth.site = copy_site(&copier, share->site);
        if (!last->out_of_memory &&
            growth.grown_bytes >
                nmt_error_of(last->sites.at[growth.site].variances, NMT_METRIC_LIVE_BYTES))
            nmt_snapshot_push(last, growth, growth);
    }
    nmt_stack_copier_free(&copier);
    nmt_array_sort(&last->growth, faster_first);
    last->growth.count = NMT_MIN(last->growth.count, MAX_GROWING_SITES);
}

/* Keeps the largest changes, largest first. */
static void offer_change(struct share largest[HISTORIES_PER_SPAN], struct share change)
{
    for (size_t i = 0; i < HISTORIES_PER_SPAN; i++) {
        if (change.bytes > largest[i].bytes) {
            struct share displaced = largest[i];
            largest[i] = change;
            change = displaced;
        }
    }
}

static void mark_largest_changes(const struct point *from, const struct point *to, bool *marked)
{
    struct share largest[HISTORIES_PER_SPAN] = {0};
    NMT_EACH (share, to->shares)
        offer_change(largest, (struct share){share->site,
                                             llabs(share->bytes - bytes_at(from, share->site))});
    NMT_EACH (share, from->shares) {
        if (bytes_at(to, share->site) == 0)
            offer_change(largest, *share);
    }
    for (size_t i = 0; i < HISTORIES_PER_SPAN && largest[i].bytes > 0; i++)
        marked[largest[i].site] = true;
}

/* Spans of 1, 2, 4 and more steps, so that a slow rise is explained as well as a jump. */
static void keep_histories(const struct nmt_timeline *timeline, struct nmt_snapshot *last)
{
    const size_t sites = timeline->known->sites.count, steps = timeline->count - 1;
    bool *marked = calloc(sites + 1, sizeof *marked);
    last->out_of_memory |= marked == NULL;
    if (marked == NULL)
        return;
    for (size_t span = 1; span < 2 * steps; span *= 2) {
        for (size_t from = 0; from < steps; from += span)
            mark_largest_changes(&timeline->points[from],
                                 &timeline->points[NMT_MIN(from + span, steps)], marked);
    }
    struct nmt_stack_copier copier = {.from = timeline->known, .to = last};
    for (uint32_t site = 0; site < sites; site++) {
        if (!marked[site])
            continue;
        struct nmt_history history = {.site = copy_site(&copier, site)};
        for (size_t i = 0; i < timeline->count; i++)
            history.bytes[i] = bytes_at(&timeline->points[i], site);
        nmt_snapshot_push(last, histories, history);
    }
    nmt_stack_copier_free(&copier);
    free(marked);
}

void nmt_timeline_finish(struct nmt_timeline *timeline, struct nmt_snapshot *last)
{
    nmt_timeline_add(timeline, last);
    for (size_t i = 0; i < timeline->count; i++)
        nmt_snapshot_push(last, timeline, timeline->points[i].totals);
    if (timeline->known->out_of_memory)
        return;
    keep_histories(timeline, last);
    /* A program may free everything on its way out, which says nothing about how it ran. */
    size_t judged = timeline->count - (last->process.state == NMT_PROCESS_EXITED);
    if (judged >= PERIODS)
        find_growth(timeline, judged, last);
}
