#include "report/format/json_values.h"

#include "report/format/names.h"
#include "report/format/notes.h"

enum { SCHEMA_VERSION = 1 };

const char *const nmt_metric_keys[NMT_METRICS] = {
    "live_bytes", "live_blocks", "total_bytes",      "total_blocks",   "at_peak_bytes",
    "lost_bytes", "lost_blocks", "temporary_blocks", "reserved_bytes", "committed_bytes"};

json_t *nmt_json_name(struct nmt_page *page, const char *name)
{
    return json_string_nocheck(nmt_name_utf8(page, name));
}

void nmt_json_append(struct nmt_page *page, json_t *array, json_t *value)
{
    page->out_of_memory |= json_array_append_new(array, value) != 0;
}

void nmt_json_set(struct nmt_page *page, json_t *object, const char *key, json_t *value)
{
    page->out_of_memory |= json_object_set_new_nocheck(object, key, value) != 0;
}

static void set_number(struct nmt_page *page, json_t *object, const char *key, int64_t number)
{
    nmt_json_set(page, object, key, json_integer(number));
}

/* Nanoseconds would not survive a reader that holds numbers as doubles. */
static int64_t in_ms(int64_t ns)
{
    return ns / 1000000;
}

static json_t *if_known(bool known, int64_t number)
{
    return known ? json_integer(number) : json_null();
}

static json_t *with_metrics(struct nmt_page *page, json_t *object, const int64_t *values)
{
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        if (nmt_snapshot_has_metric(page->snapshot, metric))
            set_number(page, object, nmt_metric_keys[metric], values[metric]);
    }
    return object;
}

json_t *nmt_json_integers(struct nmt_page *page, const int64_t *numbers, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        nmt_json_append(page, array, json_integer(numbers[i]));
    return array;
}

json_t *nmt_json_errors(struct nmt_page *page, const float *variances)
{
    json_t *object = json_object();
    for (int metric = 0; metric < NMT_HEAP_METRICS; metric++) {
        if (nmt_rows_have_metric(page, metric))
            set_number(page, object, nmt_metric_keys[metric], nmt_error_of(variances, metric));
    }
    return object;
}

json_t *nmt_json_row(struct nmt_page *page, const struct nmt_row *row)
{
    const char *fate = nmt_row_fate(row, page->options->metric);
    json_t *object = json_pack("{so ss*}", "name", nmt_json_name(page, row->name), "fate",
                               *fate != '\0' ? fate : NULL);
    if (page->snapshot->process.sample_bytes != 0)
        nmt_json_set(page, object, "error", nmt_json_errors(page, row->variances));
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        if (nmt_rows_have_metric(page, metric))
            set_number(page, object, nmt_metric_keys[metric], row->values[metric]);
    }
    return object;
}

json_t *nmt_json_frame(struct nmt_page *page, const struct nmt_frame *frame)
{
    json_t *object = json_object();
    nmt_json_set(page, object, "function", nmt_json_name(page, frame->function));
    nmt_json_set(page, object, "named", json_boolean(frame->named));
    nmt_json_set(page, object, "inlined", json_boolean(frame->inlined));
    nmt_json_set(page, object, "file", nmt_json_name(page, frame->file));
    set_number(page, object, "line", frame->line);
    nmt_json_set(page, object, "module", nmt_json_name(page, frame->module));
    nmt_json_set(page, object, "build_id", nmt_json_name(page, frame->build_id));
    set_number(page, object, "offset", (int64_t)frame->offset);
    return object;
}

static json_t *process_value(struct nmt_page *page)
{
    const struct nmt_process *process = &page->snapshot->process;
    json_t *object =
        json_pack("{ss sI sI}", "id", nmt_id_text(process->id).text, "pid",
                  (json_int_t)process->pid, "parent_pid", (json_int_t)process->parent_pid);
    nmt_json_set(page, object, "executable", nmt_json_name(page, process->executable));
    nmt_json_set(page, object, "command", nmt_json_name(page, process->command));
    nmt_json_set(page, object, "title", nmt_json_name(page, nmt_process_title(process)));
    nmt_json_set(page, object, "allocator", nmt_json_name(page, process->allocator));
    set_number(page, object, "started_unix_ms", in_ms(process->started_unix_ns));
    nmt_json_set(page, object, "state", json_string(nmt_state_name(process->state)));
    nmt_json_set(page, object, "exit_status",
                 if_known(process->exit_status != NMT_UNKNOWN, process->exit_status));
    nmt_json_set(page, object, "signal", if_known(process->signal != NMT_UNKNOWN, process->signal));
    nmt_json_set(page, object, "level", json_string(nmt_level_name(process->level)));
    set_number(page, object, "depth", process->depth);
    if (process->sample_bytes != 0)
        set_number(page, object, "sample_bytes", process->sample_bytes);
    json_t *flags = json_array();
    for (const struct nmt_flag_name *flag = nmt_flag_names; flag->name != NULL; flag++) {
        if (process->flags & flag->bit)
            nmt_json_append(page, flags, json_string(flag->name));
    }
    nmt_json_set(page, object, "flags", flags);
    return object;
}

static json_t *category_figures(struct nmt_page *page, json_t *object, size_t index)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const struct nmt_category_row *category = &snapshot->categories.at[index];
    with_metrics(page, object, category->values);
    set_number(page, object, "peak_bytes", category->peak_bytes);
    set_number(page, object, "peak_committed_bytes", category->peak_committed_bytes);
    set_number(page, object, "arenas", category->arenas);
    set_number(page, object, "arena_bytes", category->arena_bytes);
    set_number(page, object, "arena_peak_bytes", category->arena_peak_bytes);
    if (index < snapshot->categories_before.count)
        nmt_json_set(
            page, object, "before",
            with_metrics(page, json_object(), snapshot->categories_before.at[index].values));
    return object;
}

static json_t *totals_value(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    json_t *object = category_figures(page, json_object(), NMT_ALL);
    set_number(page, object, "allocator_reserved_bytes", snapshot->allocator_reserved_bytes);
    set_number(page, object, "allocator_committed_bytes", snapshot->allocator_committed_bytes);
    set_number(page, object, "threads", snapshot->stack_threads);
    set_number(page, object, "stack_reserved_bytes", snapshot->stack_reserved_bytes);
    nmt_json_set(page, object, "stack_touched_bytes",
                 if_known(snapshot->has_touched_bytes, snapshot->stack_touched_bytes));
    set_number(page, object, "nmt_private_bytes", snapshot->own_bytes);
    set_number(page, object, "nmt_ledger_bytes", snapshot->ledger_bytes);
    return object;
}

static json_t *losses_value(struct nmt_page *page)
{
    json_t *object = json_object();
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++)
        set_number(page, object, nmt_loss_names[loss], page->snapshot->losses[loss]);
    return object;
}

json_t *nmt_json_notes(struct nmt_page *page)
{
    json_t *array = json_array();
    struct nmt_notes notes = nmt_page_notes(page);
    NMT_EACH (note, notes)
        nmt_json_append(page, array, json_string(*note));
    return array;
}

static json_t *categories_value(struct nmt_page *page)
{
    json_t *array = json_array();
    bool filtered = page->options->view == NMT_VIEW_CATEGORY;
    for (size_t i = 1; i < page->snapshot->categories.count; i++) {
        const char *path = page->snapshot->categories.at[i].path;
        if (!filtered || nmt_filter_keeps(page, path))
            nmt_json_append(
                page, array,
                category_figures(page, json_pack("{so}", "path", nmt_json_name(page, path)), i));
    }
    return array;
}

static json_t *threads_value(struct nmt_page *page)
{
    json_t *array = json_array();
    NMT_EACH (thread, page->snapshot->threads) {
        json_t *object = json_pack("{so}", "name", nmt_json_name(page, thread->name));
        nmt_json_set(page, object, "tid", if_known(thread->tid != 0, thread->tid));
        set_number(page, object, "ended", thread->exited_count);
        set_number(page, object, "total_bytes", thread->allocated_bytes);
        set_number(page, object, "total_blocks", thread->allocated_blocks);
        set_number(page, object, "freed_bytes", thread->freed_bytes);
        set_number(page, object, "freed_blocks", thread->freed_blocks);
        nmt_json_append(page, array, object);
    }
    return array;
}

static json_t *spaces_value(struct nmt_page *page)
{
    json_t *array = json_array();
    NMT_EACH (space, page->snapshot->spaces) {
        json_t *object = json_pack("{so}", "name", nmt_json_name(page, space->name));
        set_number(page, object, "reserved_bytes", space->reserved_bytes);
        set_number(page, object, "committed_bytes", space->committed_bytes);
        set_number(page, object, "peak_committed_bytes", space->peak_committed_bytes);
        nmt_json_append(page, array, object);
    }
    return array;
}

static json_t *timeline_value(struct nmt_page *page)
{
    json_t *array = json_array();
    NMT_EACH (point, page->snapshot->timeline) {
        json_t *object = json_object();
        set_number(page, object, "unix_ms", in_ms(point->unix_ns));
        set_number(page, object, "live_bytes", point->live_bytes);
        set_number(page, object, "live_blocks", point->live_blocks);
        set_number(page, object, "reserved_bytes", point->reserved_bytes);
        set_number(page, object, "committed_bytes", point->committed_bytes);
        nmt_json_append(page, array, object);
    }
    return array;
}

static json_t *others_value(struct nmt_page *page)
{
    json_t *array = json_array();
    NMT_EACH (other, page->snapshot->others) {
        json_t *object = json_pack("{ss so}", "id", nmt_id_text(other->id).text, "command",
                                   nmt_json_name(page, other->command));
        set_number(page, object, "pid", other->pid);
        set_number(page, object, "parent_pid", other->parent_pid);
        set_number(page, object, "live_bytes", other->live_bytes);
        set_number(page, object, "peak_bytes", other->peak_bytes);
        nmt_json_append(page, array, object);
    }
    return array;
}

static json_t *members_value(struct nmt_page *page)
{
    json_t *array = json_array();
    NMT_EACH (member, page->snapshot->members) {
        json_t *object = json_pack("{so ss}", "title", nmt_json_name(page, member->title), "state",
                                   nmt_state_name(member->state));
        nmt_json_set(page, object, "id", json_string(nmt_id_text(member->id).text));
        set_number(page, object, "pid", nmt_id_pid(member->id));
        set_number(page, object, "parent_pid", member->parent_pid);
        set_number(page, object, "live_bytes", member->live_bytes);
        set_number(page, object, "peak_bytes", member->peak_bytes);
        set_number(page, object, "total_bytes", member->total_bytes);
        set_number(page, object, "committed_bytes", member->committed_bytes);
        set_number(page, object, "inherited_bytes", member->inherited_bytes);
        set_number(page, object, "shared_bytes", member->shared_bytes);
        nmt_json_append(page, array, object);
    }
    return array;
}

json_t *nmt_json_summary(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    json_t *object = json_pack("{si ss}", "schema", SCHEMA_VERSION, "kind",
                               snapshot->is_diff ? "diff" : "snapshot");
    set_number(page, object, "taken_unix_ms", in_ms(snapshot->taken_unix_ns));
    if (snapshot->is_diff)
        set_number(page, object, "baseline_unix_ms", in_ms(snapshot->baseline_unix_ns));
    nmt_json_set(page, object, "process", process_value(page));
    nmt_json_set(page, object, "totals", totals_value(page));
    nmt_json_set(page, object, "losses", losses_value(page));
    nmt_json_set(page, object, "notes", nmt_json_notes(page));
    nmt_json_set(page, object, "categories", categories_value(page));
    nmt_json_set(page, object, "threads", threads_value(page));
    nmt_json_set(page, object, "spaces", spaces_value(page));
    nmt_json_set(page, object, "timeline", timeline_value(page));
    nmt_json_set(page, object, "other_processes", others_value(page));
    if (snapshot->members.count > 0)
        nmt_json_set(page, object, "processes", members_value(page));
    return object;
}
