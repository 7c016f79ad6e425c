/* The terminal side of `nmt top`: keys, scrolling and refreshing. */
#include "base/compiler.h"
#include "report/diff.h"
#include "report/files.h"
#include "report/format/text.h"
#include "report_options.h"
#include "top/screen.h"

#include <curses.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    KEY_ESCAPE = 27,
    ESCAPE_DELAY_MS = 25,
    NS_PER_MS = 1000000,
};

static const char *interval = "1s";

struct top {
    struct nmt_target *target;
    struct nmt_snapshot *latest, *baseline; /* may be the same */
    struct nmt_render_options options;
    char filter[256];
    char *opened; /* the row whose stacks are shown, or NULL */
    bool paused;

    struct cli_screen screen;
    size_t cursor, scroll; /* among the scrolling lines */
    size_t closed_cursor;  /* where opened was */
};

static void leave_screen(void)
{
    if (!isendwin())
        endwin();
}

static void enter_screen(void)
{
    if (newterm(NULL, stdout, stdin) == NULL)
        cli_fail("cannot draw on this terminal; check TERM");
    atexit(leave_screen);
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
}

static void compose(struct top *top)
{
    struct nmt_snapshot *changes = NULL;
    if (top->baseline != NULL && (changes = nmt_diff_snapshots(top->baseline, top->latest)) == NULL)
        cli_fail("not enough memory to compare the snapshots");
    top->options.columns = (unsigned)COLS;
    top->options.filter = top->filter[0] != '\0' ? top->filter : NULL;
    struct cli_screen old = top->screen;
    top->screen =
        cli_screen_new(changes != NULL ? changes : top->latest, &top->options, top->opened);
    nmt_snapshot_destroy(changes);

    /* Once it has left the first line, the cursor follows its row. */
    const char *row =
        top->cursor > 0 && top->cursor < old.rows.count ? old.rows.at[top->cursor] : NULL;
    for (size_t i = 0; row != NULL && i < top->screen.rows.count; i++) {
        if (strcmp(top->screen.rows.at[i], row) == 0)
            top->cursor = i;
    }
    cli_screen_free(&old);
}

static enum nmt_read_level level_for(const struct top *top)
{
    return top->options.view == NMT_VIEW_SIZE ? NMT_READ_SIZES : NMT_READ_DETAIL;
}

static void reread(struct top *top)
{
    struct nmt_error error;
    struct nmt_snapshot *snapshot = nmt_target_read(top->target, level_for(top), &error);
    if (snapshot == NULL && !nmt_target_is_running(top->target)) { /* and has left no ledger */
        top->latest->process.state = NMT_PROCESS_EXITED;
        return;
    }
    if (snapshot == NULL) {
        leave_screen();
        cli_fail("%s", error.text);
    }
    if (top->latest != top->baseline)
        nmt_snapshot_destroy(top->latest);
    top->latest = snapshot;
}

/* A line that is too long wraps, and the next one overwrites the excess. */
static void paint_line(int y, const char *text, attr_t style)
{
    attrset(style);
    mvhline(y, 0, ' ' | style, COLS);
    mvaddstr(y, 0, text);
    attrset(A_NORMAL);
}

static void paint_keys(const struct top *top)
{
    char line[160];
    snprintf(line, sizeof line, "q quit  %s  v view  s sort: %s  / filter  d %s  space %s",
             top->opened != NULL ? "Esc back" : "Enter open", nmt_metric_names[top->options.metric],
             top->baseline != NULL ? "totals" : "changes", top->paused ? "resume" : "pause");
    paint_line(LINES - 1, line, A_REVERSE);
}

static void paint(struct top *top)
{
    const struct cli_screen *screen = &top->screen;
    size_t usable = (size_t)NMT_MAX(LINES - 1, 2);
    size_t head = NMT_MIN(screen->head_lines, usable - usable / 3 - 1), room = usable - head;
    size_t body = screen->lines.count - screen->head_lines;
    bool has_cursor = screen->rows.count > 0;
    size_t last = has_cursor ? screen->rows.count - 1 : body - NMT_MIN(body, room);
    top->cursor = NMT_MIN(top->cursor, last);
    top->scroll = has_cursor ? NMT_MIN(top->scroll, top->cursor) : top->cursor;
    if (top->cursor >= top->scroll + room)
        top->scroll = top->cursor - room + 1;

    erase();
    for (size_t y = 0; y < head; y++) {
        bool heading = y + 1 == head;
        paint_line((int)y, screen->lines.at[heading ? screen->head_lines - 1 : y],
                   heading || y == 0 ? A_BOLD : A_NORMAL);
    }
    for (size_t y = 0, line = top->scroll; y < room && line < body; y++, line++)
        paint_line((int)(head + y), screen->lines.at[screen->head_lines + line],
                   has_cursor && line == top->cursor ? A_REVERSE : A_NORMAL);
    paint_keys(top);
    refresh();
}

static bool move_cursor(struct top *top, int key)
{
    size_t page = (size_t)NMT_MAX(LINES - 2 - (int)top->screen.head_lines, 1);
    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
        top->cursor -= NMT_MIN(top->cursor, key == KEY_PPAGE ? page : 1);
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
        top->cursor += key == KEY_NPAGE ? page : 1;
    else if (key == KEY_HOME || key == KEY_END)
        top->cursor = key == KEY_HOME ? 0 : SIZE_MAX;
    else
        return false;
    return true;
}

static void open_row(struct top *top)
{
    if (top->cursor >= top->screen.rows.count)
        return;
    top->opened = strdup(top->screen.rows.at[top->cursor]);
    top->closed_cursor = top->cursor;
    top->cursor = 0;
}

static void close_row(struct top *top)
{
    if (top->opened != NULL)
        top->cursor = top->closed_cursor;
    free(top->opened);
    top->opened = NULL;
}

static void next_view(struct top *top)
{
    static const enum nmt_view next[NMT_VIEWS] = {
        [NMT_VIEW_FUNCTION] = NMT_VIEW_LIBRARY, [NMT_VIEW_LIBRARY] = NMT_VIEW_CATEGORY,
        [NMT_VIEW_CATEGORY] = NMT_VIEW_THREAD,  [NMT_VIEW_THREAD] = NMT_VIEW_STACK,
        [NMT_VIEW_STACK] = NMT_VIEW_FUNCTION,   [NMT_VIEW_SIZE] = NMT_VIEW_FUNCTION};
    close_row(top);
    top->options.view = next[top->options.view];
    top->cursor = 0;
}

static void next_metric(struct top *top, int step)
{
    const struct nmt_page page = {.snapshot = top->latest, .options = &top->options};
    do
        top->options.metric = (top->options.metric + step) % NMT_METRICS;
    while (!nmt_rows_have_metric(&page, top->options.metric));
    top->cursor = 0;
}

static void ask_for_filter(struct top *top)
{
    paint_line(LINES - 1, "", A_NORMAL);
    mvaddstr(LINES - 1, 0, "Filter: ");
    timeout(-1);
    echo();
    curs_set(1);
    if (getnstr(top->filter, sizeof top->filter - 1) != OK)
        top->filter[0] = '\0';
    curs_set(0);
    noecho();
}

static void toggle_changes(struct top *top)
{
    if (top->baseline != top->latest)
        nmt_snapshot_destroy(top->baseline);
    top->baseline = top->baseline == NULL ? top->latest : NULL;
}

static void obey(struct top *top, int key)
{
    if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT) {
        open_row(top);
    } else if (key == KEY_ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE) {
        close_row(top);
    } else if (key == 'v' || key == '\t') {
        next_view(top);
    } else if (key == 's' || key == 'S') {
        next_metric(top, key == 's' ? 1 : NMT_METRICS - 1);
    } else if (key == '/') {
        ask_for_filter(top);
    } else if (key == 'd') {
        toggle_changes(top);
    } else if (key == ' ') {
        top->paused = !top->paused;
    }
}

static void watch(struct top *top, int64_t interval_ns)
{
    int64_t due_ns = nmt_clock_ns(CLOCK_MONOTONIC) + interval_ns;
    compose(top);
    for (;;) {
        paint(top);
        int64_t wait_ms = (due_ns - nmt_clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS;
        timeout((int)NMT_MIN(NMT_MAX(wait_ms, 0), INT_MAX));
        int key = getch();
        if (key == 'q' || (key == ERR && !isatty(STDIN_FILENO))) /* the terminal hung up */
            return;
        if (move_cursor(top, key))
            continue;
        obey(top, key);
        if (key == ERR) {
            bool can_change = nmt_target_identity(top->target) != NULL &&
                              top->latest->process.state == NMT_PROCESS_RUNNING;
            if (can_change && !top->paused)
                reread(top);
            due_ns = nmt_clock_ns(CLOCK_MONOTONIC) + interval_ns;
        }
        compose(top);
    }
}

static int run_top(char **operands)
{
    struct top top = {.options = cli_render_options(stdout)};
    int64_t interval_ns = cli_parse_duration_ns("--interval", interval);
    top.target = cli_open_target(operands[0]);
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        cli_fail("top needs a terminal; `nmt report` prints the same figures once");
    top.latest = cli_read_target(top.target, level_for(&top));
    struct nmt_error error;
    if (!nmt_check_metric(top.latest, top.options.metric, &error) ||
        (top.options.view == NMT_VIEW_SIZE &&
         !nmt_check_size_view(top.latest, &top.options, &error)))
        cli_fail("%s", error.text);

    top.options.metric =
        nmt_text_lead_metric(&(struct nmt_page){.snapshot = top.latest, .options = &top.options});
    top.options.metric_chosen = true;
    top.options.colour = false;
    if (top.options.view == NMT_VIEW_OVERVIEW)
        top.options.view = top.latest->nodes.count > 1 ? NMT_VIEW_FUNCTION : NMT_VIEW_CATEGORY;
    snprintf(top.filter, sizeof top.filter, "%s",
             top.options.filter != NULL ? top.options.filter : "");
    enter_screen();
    watch(&top, interval_ns);
    leave_screen();

    close_row(&top);
    cli_screen_free(&top.screen);
    if (top.baseline != top.latest)
        nmt_snapshot_destroy(top.baseline);
    nmt_snapshot_destroy(top.latest);
    nmt_target_close(top.target);
    return EXIT_SUCCESS;
}

static const struct cli_option top_options[] = {
    {"interval", 'i', "TIME", "refresh this often (default 1s)", &interval, NULL},
    {0},
};

const struct cli_command top_command = {
    .name = "top",
    .operands = "TARGET",
    .summary = "watch a process, or browse a recording, in the terminal",
    .description =
        "Shows a table that refreshes. Arrows move, Enter opens a row into its stacks, and\n"
        "Esc goes back. v changes the view, s the sort order, and / the filter. d shows\n"
        "the changes from now on, space pauses, and q quits.\n",
    .examples = "nmt top 4242\n"
                "nmt top 4242 --view category --metric committed --interval 200ms\n",
    .options = {top_options, cli_view_options, cli_scale_options, cli_tree_options,
                cli_target_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run_top,
};
