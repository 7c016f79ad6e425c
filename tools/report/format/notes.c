#include "report/format/notes.h"

#include "api/config.h"
#include "base/compiler.h"
#include "report/format/names.h"
#include "report/format/wrappers.h"
#include "report/os.h"

#include <string.h>

const char *const nmt_loss_names[NMT_LOSS_KINDS] = {
    [NMT_LOSS_UNMATCHED_FREES] = "unmatched_frees",
    [NMT_LOSS_UNSEEN_FREES] = "unseen_frees",
    [NMT_LOSS_UNINDEXED_BLOCKS] = "unindexed_blocks",
    [NMT_LOSS_SHORTENED_STACKS] = "shortened_stacks",
    [NMT_LOSS_DROPPED_STACKS] = "dropped_stacks",
    [NMT_LOSS_DROPPED_CATEGORIES] = "dropped_categories",
    [NMT_LOSS_BAD_CALLS] = "bad_calls",
    [NMT_LOSS_REGION_ANOMALIES] = "region_anomalies",
    [NMT_LOSS_REGION_FAILURES] = "region_failures",
};

const struct nmt_flag_name nmt_flag_names[] = {
    {NMT_LEDGER_PRELOADED, "preloaded"}, {NMT_LEDGER_HEAP_HIDDEN, "heap_hidden"},
    {NMT_LEDGER_STACKLESS, "stackless"}, {NMT_LEDGER_TRUNCATED, "truncated"},
    {NMT_LEDGER_FORKED, "forked"},       {NMT_LEDGER_ATTACHED, "attached"},
    {NMT_LEDGER_SAMPLED, "sampled"},     {0, NULL},
};

const char *nmt_state_name(enum nmt_process_state state)
{
    if (state == NMT_PROCESS_RUNNING)
        return "running";
    return state == NMT_PROCESS_EXITED ? "exited" : "killed";
}

const char *nmt_level_name(nmt_level level)
{
    return (const char *const[]){NMT_LEVEL_NAMES}[level];
}

/* Each reads "COUNT noun(s) rest". */
static const struct {
    const char *noun, *rest;
} loss_sentences[NMT_LOSS_KINDS] = {
    [NMT_LOSS_UNMATCHED_FREES] = {"free", "matched no block that nmt knew, and changed no figure."},
    [NMT_LOSS_UNSEEN_FREES] = {"block", "went away unseen, and counted as live until the address "
                                        "was used again."},
    [NMT_LOSS_UNINDEXED_BLOCKS] = {"block", "will count as live even when freed: nmt ran out of "
                                            "memory."},
    [NMT_LOSS_SHORTENED_STACKS] = {"operation", "got a shortened stack: nmt was short of room. "
                                                "Totals are still exact."},
    [NMT_LOSS_DROPPED_STACKS] = {"operation", "got a category but no stack: nmt ran out of room. "
                                              "Totals are still exact."},
    [NMT_LOSS_DROPPED_CATEGORIES] = {"operation", "got no category: nmt ran out of room. Totals "
                                                  "are still exact."},
    [NMT_LOSS_BAD_CALLS] = {"call", "to nmt's API had a bad argument."},
    [NMT_LOSS_REGION_ANOMALIES] = {"operation", "on regions met the unexpected, such as addresses "
                                                "that were never reserved."},
    [NMT_LOSS_REGION_FAILURES] = {"operation", "on regions went unrecorded: nmt ran out of memory. "
                                               "Reserved and committed may be wrong."},
};
_Static_assert(NMT_LOSS_KINDS == NMT_LOSS_REGION_FAILURES + 1,
               "each loss has a name and a sentence");

enum {
    MAX_OTHER_NOTES = 13 /* than losses and warnings */
};

static void add(struct nmt_notes *notes, const char *sentence)
{
    notes->at[notes->count++] = sentence;
}

static const char *counted(struct nmt_page *page, int64_t count, const char *noun)
{
    return nmt_page_text(page, "%s %s%s", nmt_count(count).text, noun, count == 1 ? "" : "s");
}

static void note_flags(struct nmt_page *page, struct nmt_notes *notes)
{
    const struct nmt_process *process = &page->snapshot->process;
    if (process->level == NMT_LEVEL_OFF)
        add(notes, "Tracking is off, so the figures no longer change.");
    if (process->flags & NMT_LEDGER_HEAP_HIDDEN)
        add(notes, "The heap is not visible, because the executable, or a library before nmt in "
                   "LD_PRELOAD, defines a malloc that nmt does not follow. What it maps is shown "
                   "as mapped memory. To count its blocks, load it as a shared library after nmt.");
    if (process->flags & NMT_LEDGER_TRUNCATED)
        add(notes, "The ledger was truncated: its file could not grow, so newer stacks and "
                   "counters are missing. Ledgers take at most a quarter of /dev/shm or NMT_DIR. "
                   "While the process lives, whoever may trace it gets them all.");
    if (process->flags & NMT_LEDGER_CAPPED)
        add(notes, "The memory for stacks is at its cap, so new ones are shortened; NMT_MEMORY "
                   "raises the cap.");
    if (process->flags & NMT_LEDGER_REPLACED && process->state != NMT_PROCESS_RUNNING)
        add(notes, "The process went on with a program that nmt does not track. These figures are "
                   "from before its exec.");
    if (process->flags & NMT_LEDGER_ATTACHED)
        add(notes, nmt_page_text(page,
                                 "Attached at %s. Older memory is not counted, nor are calls "
                                 "through function pointers saved before then.",
                                 nmt_date(process->started_unix_ns).text));
    if (process->flags & NMT_LEDGER_FORKED)
        add(notes, nmt_page_text(page,
                                 "Forked from process %u: the figures include the "
                                 "live memory that it inherited. --tree counts that once.",
                                 process->parent_pid));
}

struct tally {
    int64_t stacks, live_bytes;
};

/* "3 stacks, with 8.0 KiB live," */
static const char *subject(struct nmt_page *page, struct tally tally)
{
    return nmt_page_text(page, "%s, with %s live,", counted(page, tally.stacks, "stack"),
                         nmt_page_bytes(page, tally.live_bytes).text);
}

/* A stack that was shortened for lack of room is cut too, but well before the depth. */
static bool is_shortened(const struct nmt_snapshot *snapshot, const struct nmt_site *site)
{
    uint32_t depth = 0;
    if (site->end != NMT_STACK_CUT || snapshot->losses[NMT_LOSS_SHORTENED_STACKS] == 0)
        return false;
    for (uint32_t node = site->stack; node != NMT_EMPTY_STACK;
         node = snapshot->nodes.at[node].parent)
        depth += !snapshot->frames.at[snapshot->nodes.at[node].frame].inlined;
    return depth < snapshot->process.depth;
}

static void note_stacks(struct nmt_page *page, struct nmt_notes *notes)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct tally cut = {0}, incomplete = {0}, stackless = {0};
    NMT_EACH (site, snapshot->sites) {
        struct tally *tally = site->end == NMT_STACK_CUT ? &cut : &incomplete;
        if (site->stack == NMT_EMPTY_STACK)
            tally = &stackless;
        else if (site->end == NMT_STACK_WHOLE || is_shortened(snapshot, site))
            continue;
        tally->stacks++;
        tally->live_bytes += site->values[NMT_METRIC_LIVE_BYTES];
    }
    if (snapshot->process.sample_bytes != 0 && snapshot->has_detail)
        add(notes,
            nmt_page_text(
                page,
                "Heap figures by stack, function, library or size are estimates: stacks were "
                "sampled, "
                "about once in each %s allocated. Totals, categories and mappings are exact.",
                nmt_bytes(snapshot->process.sample_bytes, NMT_SCALE_AUTO).text));
    if (cut.stacks != 0)
        add(notes, nmt_page_text(page, "%s %s cut at %u frames; --depth or NMT_DEPTH keeps more.",
                                 subject(page, cut), cut.stacks == 1 ? "is" : "are",
                                 snapshot->process.depth));
    if (incomplete.stacks != 0)
        add(notes, nmt_page_text(page, "%s ended early, at code that cannot be unwound.",
                                 subject(page, incomplete)));
    if (stackless.live_bytes > 0 && snapshot->nodes.count > 1 &&
        (snapshot->process.flags & NMT_LEDGER_STACKLESS))
        add(notes, nmt_page_text(page, "%s of live memory was recorded without a stack.",
                                 nmt_page_bytes(page, stackless.live_bytes).text));
}

struct nmt_notes nmt_page_notes(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    size_t most = MAX_OTHER_NOTES + NMT_LOSS_KINDS + snapshot->warnings.count;
    struct nmt_notes notes = {.at = nmt_page_zeroed(page, most, sizeof *notes.at)};
    if (notes.at == NULL)
        return notes;
    note_flags(page, &notes);
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++) {
        if (snapshot->losses[loss] != 0)
            add(&notes,
                nmt_page_text(page, "%s %s",
                              counted(page, snapshot->losses[loss], loss_sentences[loss].noun),
                              loss_sentences[loss].rest));
    }
    note_stacks(page, &notes);
    if (page->options->view == NMT_VIEW_SIZE && !snapshot->has_sizes)
        add(&notes, "These sizes are a guess: a stack's blocks that were not counted are taken to "
                    "have their mean size. Counting takes " NMT_SIZES_NEED ".");
    const char *pattern = nmt_unused_skip(page);
    if (pattern != NULL)
        add(&notes,
            nmt_page_text(
                page, "No frame matches --skip '%s'. It takes a whole name, or a pattern with *.",
                nmt_name_printable(page, pattern)));
    NMT_EACH (warning, snapshot->warnings)
        add(&notes, nmt_name_printable(page, *warning));
    return notes;
}

const char *nmt_process_story(struct nmt_page *page)
{
    const struct nmt_process *process = &page->snapshot->process;
    struct nmt_figure age = nmt_duration(page->snapshot->taken_unix_ns - process->started_unix_ns);
    if (process->state == NMT_PROCESS_RUNNING)
        return nmt_page_text(page, "running, tracked for %s", age.text);
    if (process->signal != NMT_UNKNOWN) {
        const char *name = nmt_signal_name(process->signal);
        return name != NULL
                   ? nmt_page_text(page, "killed by %s after %s", name, age.text)
                   : nmt_page_text(page, "killed by signal %d after %s", process->signal, age.text);
    }
    if (process->exit_status != NMT_UNKNOWN)
        return nmt_page_text(page, "exited with status %d after %s", process->exit_status,
                             age.text);
    if (process->state == NMT_PROCESS_EXITED)
        return process->flags & NMT_LEDGER_REPLACED ? "left by exec" : "exited";
    return nmt_abrupt_end;
}

const char *nmt_tree_story(struct nmt_page *page)
{
    int64_t count = 0;
    NMT_EACH (member, page->snapshot->members)
        count += !page->snapshot->is_diff || member->state == page->snapshot->process.state;
    if (page->snapshot->members.count == 0)
        return "";
    return nmt_page_text(page, "; the sum of %s process%s", nmt_count(count).text,
                         count == 1 ? "" : "es");
}
