/* Holds a target to limits. A recording is judged by the largest of its processes, so that a shell
 * or a test runner in front cannot make a check pass. */
#include "base/compiler.h"
#include "report/diff.h"
#include "report/format/grid.h"
#include "report/format/names.h"
#include "report/format/text.h"
#include "report/recording/recording.h"
#include "report_options.h"

#include <stdlib.h>
#include <string.h>

enum figure {
    PEAK,
    LIVE,
    PEAK_COMMITTED,
    LOST, /* the last, since --growth does not cover it */
    FIGURES,
};

enum { EVIDENCE_STACKS = 3 };

static const struct {
    const char *title;
    enum nmt_metric evidence;
} figures[FIGURES] = {
    [PEAK] = {"peak heap", NMT_METRIC_AT_PEAK},
    [LIVE] = {"live heap", NMT_METRIC_LIVE_BYTES},
    [PEAK_COMMITTED] = {"peak committed", NMT_METRIC_COMMITTED},
    [LOST] = {"lost", NMT_METRIC_LOST_BYTES},
};

struct reading {
    int64_t bytes;
    nmt_process_id pid; /* what selects it in a recording */
    bool found;
};

struct limit {
    enum figure figure;
    char *category; /* NULL for the whole process */
    bool over_baseline;
    int64_t bytes;
    struct reading now, before;
};

static NMT_ARRAY(struct limit) limits;
static const char *baseline, *growth, *process;

static void add_limit(struct limit limit)
{
    if (!nmt_array_push(&limits, limit))
        cli_fail("not enough memory for the limits");
}

/* text is SIZE or CATEGORY=SIZE. */
static void parse_limit(const char *option, enum figure figure, const char *text)
{
    struct limit limit = {.figure = figure};
    const char *equals = strrchr(text, '=');
    if (equals != NULL) {
        text += strspn(text, " ");
        size_t length = (size_t)(equals - text);
        while (length > 0 && text[length - 1] == ' ')
            length--;
        if ((limit.category = strndup(text, length)) == NULL)
            cli_fail("not enough memory for the limits");
    }
    limit.bytes = cli_parse_size(option, equals != NULL ? equals + 1 : text);
    add_limit(limit);
}

static void limit_peak(const char *text)
{
    parse_limit("--peak", PEAK, text);
}

static void limit_live(const char *text)
{
    parse_limit("--live", LIVE, text);
}

static void limit_committed(const char *text)
{
    parse_limit("--committed", PEAK_COMMITTED, text);
}

static void limit_lost(const char *text)
{
    parse_limit("--lost", LOST, text);
}

/* The room that --growth leaves above a baseline of bytes. */
static int64_t allowed_growth(int64_t bytes)
{
    if (strchr(growth, '%') == NULL)
        return cli_parse_size("--growth", growth);
    char *end;
    double percent = strtod(growth, &end);
    const char *sign = end + strspn(end, " ");
    if (end == growth || *sign != '%' || sign[1 + strspn(sign + 1, " \t\r\n")] != '\0' ||
        !(percent >= 0 && percent <= 1e6))
        cli_usage_error("--growth must be a size or a share, such as 2M or 5%%, not '%s'", growth);
    return (int64_t)NMT_MIN((double)bytes * percent / 100, 0x1p62);
}

static struct nmt_snapshot *read_process(const char *name, nmt_process_id pid,
                                         enum nmt_read_level level)
{
    struct nmt_target *target = cli_open_process(name, pid);
    struct nmt_snapshot *snapshot = cli_read_target(target, level);
    nmt_target_close(target);
    return snapshot;
}

/* Figures that are too low must not pass. */
static void require_whole_figures(const struct nmt_snapshot *snapshot, const struct limit *limit)
{
    const struct nmt_process *who = &snapshot->process;
    if (snapshot->is_partial)
        cli_fail("cannot check the tree of process %s, since a part of it is not counted; `nmt "
                 "report --tree` says which",
                 nmt_id_text(who->id).text);
    if (who->level == NMT_LEVEL_OFF)
        cli_fail("cannot check process %s: tracking was off", nmt_id_text(who->id).text);
    if (who->flags & NMT_LEDGER_TRUNCATED)
        cli_fail("cannot check process %s: its ledger was truncated", nmt_id_text(who->id).text);
    /* A sum has the figure even if the launched process was killed. */
    if (limit->figure == LOST &&
        (!snapshot->has_lost || (snapshot->members.count > 0 && who->state == NMT_PROCESS_KILLED)))
        cli_fail(
            "cannot check process %u for lost blocks: it was not scanned, as `nmt run --leaks` "
            "and `nmt save --leaks` do",
            who->pid);
    if ((who->flags & NMT_LEDGER_HEAP_HIDDEN) && limit->figure != PEAK_COMMITTED &&
        limit->category == NULL && !limit->over_baseline)
        cli_fail(
            "cannot check the heap of process %s, which defines malloc itself; use --committed",
            nmt_id_text(who->id).text);
}

struct measuring {
    bool is_baseline;
    nmt_process_id chosen_pid; /* or 0 */
    bool is_first;
};

static void measure(const struct nmt_snapshot *snapshot, void *context)
{
    const struct measuring *measuring = context;
    const bool is_baseline = measuring->is_baseline;
    const nmt_process_id pid =
        snapshot->members.count > 0 ? measuring->chosen_pid : snapshot->process.id;
    NMT_EACH (limit, limits) {
        struct reading *reading = is_baseline ? &limit->before : &limit->now;
        if (is_baseline && !limit->over_baseline)
            continue;
        /* A test may kill a child. The first process has a note on those that were not scanned. */
        if (limit->figure == LOST && !snapshot->has_lost && !measuring->is_first)
            continue;
        require_whole_figures(snapshot, limit);
        NMT_EACH (category, snapshot->categories) {
            const int64_t values[FIGURES] = {
                category->peak_bytes, category->values[NMT_METRIC_LIVE_BYTES],
                category->peak_committed_bytes, category->values[NMT_METRIC_LOST_BYTES]};
            if (strcmp(category->path, limit->category != NULL ? limit->category : "") == 0 &&
                (!reading->found || values[limit->figure] > reading->bytes))
                *reading = (struct reading){values[limit->figure], pid, true};
        }
    }
}

/* Measures process pid, or all if that is 0. Returns the snapshot of the first. */
static struct nmt_snapshot *measure_target(const char *name, nmt_process_id pid, bool is_baseline)
{
    struct nmt_snapshot *first = read_process(name, pid, NMT_READ_SUMMARY);
    struct measuring measuring = {is_baseline, pid, true};
    measure(first, &measuring);
    measuring.is_first = false;
    struct nmt_error error;
    if (pid == 0 && first->others.count > 0 &&
        !nmt_recording_each_summary(name, measure, &measuring, &error))
        cli_fail("%s", error.text);
    return first;
}

static const char *describe(struct nmt_page *page, const struct limit *limit)
{
    const char *text = figures[limit->figure].title;
    if (limit->category != NULL)
        text = nmt_page_text(page, "%s of %s", text, nmt_name_printable(page, limit->category));
    if (limit->over_baseline)
        text = nmt_page_text(page, "%s, against %s in the baseline", text,
                             nmt_page_bytes(page, limit->before.bytes).text);
    if (limit->now.pid != 0 && limit->now.pid != page->snapshot->process.id)
        text = nmt_page_text(page, "%s (process %s)", text, nmt_id_text(limit->now.pid).text);
    return text;
}

/* Returns the first limit that was passed, or NULL. */
static const struct limit *print_verdicts(struct nmt_page *page)
{
    const struct limit *failed = NULL;
    struct nmt_grid grid = {page, .columns = {{"", NMT_COLUMN_WORD, false},
                                              {"Measured", NMT_COLUMN_BYTES, false},
                                              {"Limit", NMT_COLUMN_BYTES, false},
                                              {"Over by", NMT_COLUMN_BYTES, true},
                                              {"Figure", NMT_COLUMN_NAME, false}}};
    NMT_EACH (limit, limits) {
        bool over = limit->now.bytes > limit->bytes;
        failed = failed == NULL && over ? limit : failed;
        nmt_grid_text(&grid, over ? "FAILED" : "ok");
        nmt_grid_number(&grid, limit->now.bytes);
        nmt_grid_number(&grid, limit->bytes);
        nmt_grid_number(&grid, over ? limit->now.bytes - limit->bytes : NMT_BLANK);
        nmt_grid_text(&grid, describe(page, limit));
    }
    nmt_text_title(page);
    nmt_text_totals(page);
    nmt_text_notes(page);
    nmt_grid_print(&grid);
    return failed;
}

static struct nmt_snapshot *read_changes(const char *name, const struct limit *limit)
{
    struct nmt_snapshot *now = read_process(name, limit->now.pid, NMT_READ_DETAIL);
    if (!limit->over_baseline)
        return now;
    struct nmt_snapshot *before = read_process(baseline, limit->before.pid, NMT_READ_DETAIL);
    struct nmt_snapshot *changes = nmt_diff_snapshots(before, now);
    nmt_snapshot_destroy(before);
    nmt_snapshot_destroy(now);
    if (changes == NULL)
        cli_fail("not enough memory to compare the snapshots");
    return changes;
}

/* The stacks behind a failure, so that the log of a CI run is enough to start on. */
static void print_evidence(struct nmt_page *page, const char *name, const struct limit *limit)
{
    struct nmt_snapshot *snapshot = read_changes(name, limit);
    nmt_page_turn(page, snapshot);
    nmt_text_gists(page, nmt_rows_of_sites(page, nmt_sites_kept(page), NMT_BY_GIST),
                   figures[limit->figure].evidence, EVIDENCE_STACKS);
    nmt_snapshot_destroy(snapshot);
}

static struct nmt_snapshot *measure_all(const char *name)
{
    if ((baseline == NULL) != (growth == NULL))
        cli_usage_error("--baseline and --growth go together");
    for (enum figure figure = 0; growth != NULL && figure < LOST; figure++)
        add_limit((struct limit){figure, .over_baseline = true, .bytes = allowed_growth(0)});
    if (limits.count == 0)
        cli_usage_error("no limit to check; give --peak, --live, --committed, --lost or --growth");
    const nmt_process_id pid = cli_parse_process(process);
    if (baseline != NULL)
        nmt_snapshot_destroy(measure_target(baseline, 0, true));
    struct nmt_snapshot *first = measure_target(name, pid, false);
    NMT_EACH (limit, limits) {
        if (!limit->now.found)
            cli_fail("%s has no category '%s'", name, limit->category);
        if (limit->over_baseline &&
            __builtin_add_overflow(limit->before.bytes, allowed_growth(limit->before.bytes),
                                   &limit->bytes))
            limit->bytes = INT64_MAX;
    }
    return first;
}

static int check(char **operands)
{
    struct nmt_render_options options = cli_render_options(stdout);
    struct nmt_snapshot *snapshot = measure_all(operands[0]);
    struct nmt_page page = {.out = stdout, .snapshot = snapshot, .options = &options};
    const struct limit *failed = print_verdicts(&page);
    if (failed != NULL) {
        options.filter = failed->category;
        print_evidence(&page, operands[0], failed);
    }
    struct nmt_error error;
    if (!nmt_page_close(&page, &error))
        cli_fail("%s", error.text);
    nmt_snapshot_destroy(snapshot);
    return failed != NULL ? CLI_EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct cli_option check_options[] = {
    {"peak", 0, "LIMIT", "limit the peak of the heap", NULL, limit_peak},
    {"live", 0, "LIMIT", "limit the heap that is live now, or was at exit", NULL, limit_live},
    {"committed", 0, "LIMIT", "limit the peak of committed mappings", NULL, limit_committed},
    {"lost", 0, "LIMIT", "limit the bytes that a scan found to be lost", NULL, limit_lost},
    {"baseline", 0, "FILE", "the recording that --growth compares with", &baseline, NULL},
    {"growth", 0, "AMOUNT", "limit the growth of the first three, as in 2M or 5%", &growth, NULL},
    {"process", 'p', "PID", "in a recording, check only this process", &process, NULL},
    {0},
};

const struct cli_command check_command = {
    .name = "check",
    .operands = "TARGET",
    .summary = "fail if a recording or process passes a limit",
    .description =
        "Exits with status 1, and shows the stacks to blame, if a limit is passed. A LIMIT\n"
        "is a SIZE or CATEGORY=SIZE, and may be repeated. Units are powers of 1024. Every\n"
        "process in a recording must keep to the limits or, with --tree, their sum.\n",
    .examples = "nmt check test.nmt --peak 256M --live 64K\n"
                "nmt check test.nmt --peak db/cache=64M --committed db/pages=1G\n"
                "nmt check test.nmt --lost 0\n"
                "nmt check test.nmt --baseline main.nmt --growth 5%\n",
    .options = {check_options, cli_tree_options, cli_skip_options, cli_scale_options,
                cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = check,
};
