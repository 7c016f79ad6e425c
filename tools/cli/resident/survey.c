#include "resident/survey.h"

#include "report/format/names.h"
#include "report/format/text.h"
#include "report/ledger/locate.h"
#include "report_options.h"
#include "resident/pieces.h"

#include <errno.h>

static bool runs_untracked(pid_t pid)
{
    struct nmt_ledger_file file;
    if (pid == 0 || nmt_proc_live_thread(pid) == 0)
        return false;
    if (!nmt_locate_live_ledger(pid, &file, &(struct nmt_error){0}))
        return errno == ENOENT;
    nmt_ledger_file_close(&file);
    return false;
}

static void describe_untracked(struct cli_survey *survey)
{
    char command[4096];
    struct nmt_snapshot *snapshot = survey->snapshot = nmt_snapshot_new();
    if (snapshot == NULL)
        cli_fail("not enough memory to look at process %d", survey->pid);
    nmt_proc_command(nmt_proc_live_thread(survey->pid), command, sizeof command);
    snapshot->process.command = nmt_snapshot_text(snapshot, command);
    snapshot->process.level = NMT_LEVEL_SUMMARY; /* off has a note about figures that it had */
    nmt_snapshot_warn(snapshot, "The process is not tracked, so this is what the kernel alone "
                                "shows. Start it with `nmt run` to tell live blocks from free "
                                "ones, and to learn who mapped the rest.");
}

static void read_tracked(struct cli_survey *survey, const char *name)
{
    struct nmt_target *target = cli_open_target(name);
    if (nmt_target_extent(target) != NMT_ONE_PROCESS)
        cli_usage_error("%s is a cgroup, and only a process has addresses; `nmt rss` takes either",
                        name);
    survey->pid = nmt_target_live_pid(target);
    if (survey->pid == 0)
        cli_fail("%s is not a running process, and only those have resident memory; "
                 "`nmt report %s --detail` shows what it had mapped",
                 name, name);
    survey->snapshot = cli_read_target(target, NMT_READ_DETAIL);
    nmt_target_close(target);
}

static void open_page(struct cli_survey *survey)
{
    survey->pages = (struct nmt_pages){.pagemap = -1, .memory = -1};
    survey->page =
        (struct nmt_page){.out = stdout, .snapshot = survey->snapshot, .options = &survey->options};
}

/* It has its mappings. False with errno set. */
static bool look(struct cli_survey *survey)
{
    open_page(survey);
    if (!nmt_pages_open(&survey->pages, nmt_proc_live_thread(survey->pid)))
        return false;
    cli_cut_pieces(survey);
    return true;
}

void cli_survey_begin(struct cli_survey *survey, const char *pid)
{
    *survey = (struct cli_survey){.pid = nmt_target_parse_pid(pid),
                                  .options = cli_render_options(stdout)};
    survey->is_tracked = !runs_untracked(survey->pid);
    if (survey->is_tracked)
        read_tracked(survey, pid);
    else
        describe_untracked(survey);
    if (nmt_mappings_read(&survey->mappings, nmt_proc_live_thread(survey->pid),
                          NMT_MAPPINGS_MEASURED) &&
        look(survey))
        return;
    if (errno == ESRCH || nmt_proc_live_thread(survey->pid) == 0)
        cli_fail("process %d has no memory: it is ending, or is the kernel's", survey->pid);
    cli_fail("cannot read the smaps and pagemap of process %d: %m", survey->pid);
}

bool cli_survey_begin_member(struct cli_survey *survey, pid_t pid, struct nmt_snapshot *snapshot,
                             struct nmt_mappings mappings)
{
    *survey =
        (struct cli_survey){pid,      snapshot != NULL,     true,
                            snapshot, .mappings = mappings, .options = cli_render_options(stdout)};
    if (snapshot == NULL)
        describe_untracked(survey);
    return look(survey);
}

void cli_survey_begin_sum(struct cli_survey *survey, struct nmt_snapshot *tree)
{
    *survey = (struct cli_survey){(pid_t)tree->process.id, tree->members.count > 0,
                                  .snapshot = tree, .options = cli_render_options(stdout)};
    open_page(survey);
}

void cli_survey_print_title(struct cli_survey *survey)
{
    struct nmt_page *page = &survey->page;
    if (survey->is_tracked)
        return nmt_text_title(page);
    const char *command = nmt_name_printable(page, survey->snapshot->process.command);
    nmt_page_print(page, NMT_STYLE_BOLD, "%s", nmt_name_fit(page, command, nmt_page_columns(page)));
    fprintf(page->out, "\nProcess %d, running, not tracked\n\n", survey->pid);
}

void cli_survey_print_json(struct cli_survey *survey, json_t *object)
{
    struct nmt_page *page = &survey->page;
    nmt_json_set(page, object, "pid", json_integer(survey->pid));
    nmt_json_set(page, object, "tracked", json_boolean(survey->is_tracked));
    nmt_json_set(page, object, "notes", nmt_json_notes(page));
    page->out_of_memory |= json_dumpf(object, stdout, JSON_INDENT(2)) != 0 && !ferror(stdout);
    json_decref(object);
    putchar('\n');
}

void cli_survey_end(struct cli_survey *survey)
{
    struct nmt_error error;
    if (!nmt_page_close(&survey->page, &error))
        cli_fail("%s", error.text);
    free(survey->pieces.at);
    free(survey->runs.at);
    nmt_mappings_free(&survey->mappings);
    nmt_pages_close(&survey->pages);
    if (!survey->is_proportional || !survey->is_tracked)
        nmt_snapshot_destroy(survey->snapshot);
}
