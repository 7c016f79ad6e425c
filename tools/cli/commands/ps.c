#include "report/format/grid.h"
#include "report/format/json_values.h"
#include "report/format/names.h"
#include "report/format/notes.h"
#include "report/ledger/kept.h"
#include "report_options.h"

struct listed {
    nmt_process_id id;
    int64_t live_bytes, peak_bytes, committed_bytes, started_unix_ns, age_ns;
    enum nmt_process_state state;
    nmt_level level;
    const char *command;
};

struct listing {
    struct nmt_page page;
    NMT_ARRAY(struct listed) rows;
};

static void list_target(struct nmt_target *target, void *context)
{
    struct listing *listing = context;
    struct nmt_error error;
    struct nmt_snapshot *snapshot = nmt_target_read(target, NMT_READ_SUMMARY, &error);
    if (snapshot == NULL) {
        cli_note("%s", error.text);
        return;
    }
    const struct nmt_process *process = &snapshot->process;
    const struct nmt_category_row *all = &snapshot->categories.at[0];
    nmt_page_push(&listing->page, &listing->rows,
                  (struct listed){
                      .id = process->id,
                      .live_bytes = all->values[NMT_METRIC_LIVE_BYTES],
                      .peak_bytes = all->peak_bytes,
                      .committed_bytes = all->values[NMT_METRIC_COMMITTED],
                      .started_unix_ns = process->started_unix_ns,
                      .age_ns = snapshot->taken_unix_ns - process->started_unix_ns,
                      .state = process->state,
                      .level = process->level,
                      .command = nmt_page_text(&listing->page, "%s", nmt_process_title(process)),
                  });
    nmt_snapshot_destroy(snapshot);
}

static int running_then_oldest(const void *a, const void *b)
{
    const struct listed *left = a, *right = b;
    int order = NMT_ORDER(left->state, right->state);
    return order != 0 ? order : NMT_ORDER(left->started_unix_ns, right->started_unix_ns);
}

static void print_rows(struct listing *listing)
{
    static const char *const states[] = {"running", "exited", "ended"};
    struct nmt_page *page = &listing->page;
    struct nmt_grid grid = {.page = page,
                            .columns = {{"PID", NMT_COLUMN_WORD, false},
                                        {"State", NMT_COLUMN_WORD, false},
                                        {"Level", NMT_COLUMN_WORD, false},
                                        {"Heap", NMT_COLUMN_BYTES, false},
                                        {"Peak", NMT_COLUMN_BYTES, false},
                                        {"Committed", NMT_COLUMN_BYTES, true},
                                        {"Age", NMT_COLUMN_WORD, false},
                                        {"Command", NMT_COLUMN_NAME, false}}};
    NMT_EACH (row, listing->rows) {
        nmt_grid_text(&grid, nmt_page_text(page, "%s", nmt_id_text(row->id).text));
        nmt_grid_text(&grid, states[row->state]);
        nmt_grid_text(&grid, cli_level_names[row->level]);
        nmt_grid_number(&grid, row->live_bytes);
        nmt_grid_number(&grid, row->peak_bytes);
        nmt_grid_number(&grid, row->committed_bytes);
        nmt_grid_text(&grid, nmt_page_text(page, "%s", nmt_duration(row->age_ns).text));
        nmt_grid_text(&grid, nmt_name_printable(page, row->command));
    }
    nmt_grid_print(&grid);
}

static void print_json(struct listing *listing)
{
    struct nmt_page *page = &listing->page;
    json_t *processes = json_array();
    NMT_EACH (row, listing->rows)
        nmt_json_append(page, processes,
                        json_pack("{ss sI ss ss sI sI sI sI so}", "id", nmt_id_text(row->id).text,
                                  "pid", (json_int_t)nmt_id_pid(row->id), "state",
                                  nmt_state_name(row->state), "level", nmt_level_name(row->level),
                                  "live_bytes", (json_int_t)row->live_bytes, "peak_bytes",
                                  (json_int_t)row->peak_bytes, "committed_bytes",
                                  (json_int_t)row->committed_bytes, "started_unix_ms",
                                  (json_int_t)(row->started_unix_ns / 1000000), "command",
                                  nmt_json_name(page, row->command)));
    json_t *document = json_pack("{so}", "processes", processes);
    page->out_of_memory |= json_dumpf(document, stdout, JSON_INDENT(2)) != 0 && !ferror(stdout);
    json_decref(document);
    putchar('\n');
}

static int ps(char **operands)
{
    (void)operands;
    static const struct nmt_snapshot none;
    struct nmt_render_options options = cli_render_options(stdout);
    struct listing listing = {.page = {.out = stdout, .snapshot = &none, .options = &options}};
    nmt_target_each(list_target, &listing);
    nmt_array_sort(&listing.rows, running_then_oldest);
    if (listing.rows.count == 0)
        cli_note("no process is tracked; `nmt run` starts one, and `nmt attach` joins one");
    (options.format == NMT_FORMAT_JSON ? print_json : print_rows)(&listing);
    const size_t kept = options.format != NMT_FORMAT_JSON ? nmt_kept_count() : 0;
    if (kept > 0 && fflush(stdout) == 0)
        cli_note("`nmt serve` has kept %zu ended process%s, which its page lists and `nmt report "
                 "PID` reads",
                 kept, kept == 1 ? "" : "es");
    free(listing.rows.at);
    struct nmt_error error;
    if (!nmt_page_close(&listing.page, &error))
        cli_fail("%s", error.text);
    return EXIT_SUCCESS;
}

const struct cli_command ps_command = {
    .name = "ps",
    .operands = "",
    .summary = "list tracked processes, live and dead",
    .description =
        "Lists the tracked processes that you may read, and the dead ones whose ledgers\n"
        "remain. If NMT_DIR is set, it lists only those in that folder.\n",
    .examples = "nmt ps\n"
                "sudo nmt ps --scale MB\n",
    .options = {cli_json_options, cli_scale_options},
    .run = ps,
};
