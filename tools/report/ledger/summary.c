/* The process, its categories and its threads: all that needs no stacks. */
#include "report/format/units.h"
#include "report/ledger/reading.h"
#include "report/proc.h"

#include <nmt/category.h>

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { MOST_REFUSAL_NOTES = 100 };

static const char *kept_text(struct nmt_reading *reading, uint32_t offset)
{
    return nmt_snapshot_text(reading->snapshot, nmt_reading_text(reading, offset));
}

static const char *title_of(struct nmt_reading *reading)
{
    char live[4096] = "";
    if (reading->request->live_pid != 0)
        nmt_proc_command(reading->request->live_pid, live, sizeof live);
    const char *title = *live != '\0' ? live : nmt_reading_text(reading, reading->header.title);
    size_t length = strnlen(title, sizeof live - 1);
    while (length > 0 && title[length - 1] == ' ') /* a shorter title is padded */
        length--;
    memmove(live, title, length);
    live[length] = '\0';
    const bool is_new = strcmp(live, nmt_reading_text(reading, reading->header.command)) != 0;
    return nmt_snapshot_text(reading->snapshot, is_new ? live : "");
}

static void read_process(struct nmt_reading *reading)
{
    const struct nmt_ledger_header *header = &reading->header;
    struct nmt_snapshot *snapshot = reading->snapshot;
    const uint32_t flags =
        header->flags | (header->level == NMT_LEVEL_SAMPLED ? NMT_LEDGER_SAMPLED : 0);
    snapshot->process = (struct nmt_process){
        .id = header->pid,
        .pid = header->pid,
        .parent_pid = header->parent_pid,
        .pid_namespace = header->pid_namespace,
        .parent_namespace = header->parent_namespace,
        .start_ticks = header->start_ticks,
        .started_unix_ns = nmt_clamp(header->started_unix_ns),
        .family = header->family,
        .title = title_of(reading),
        .executable = kept_text(reading, header->executable),
        .command = kept_text(reading, header->command),
        .allocator = kept_text(reading, header->allocator),
        .level = (nmt_level)NMT_MIN(header->level, NMT_LEVEL_SAMPLED),
        .depth = header->depth,
        .sample_bytes = flags & NMT_LEDGER_SAMPLED ? header->sample_bytes : 0,
        .flags = flags,
        .state = reading->request->running           ? NMT_PROCESS_RUNNING
                 : header->flags & NMT_LEDGER_EXITED ? NMT_PROCESS_EXITED
                                                     : NMT_PROCESS_KILLED,
        .exit_status = NMT_UNKNOWN,
        .signal = NMT_UNKNOWN,
    };
    if (header->ended_unix_ns != 0 && !reading->request->running)
        snapshot->taken_unix_ns = nmt_clamp(header->ended_unix_ns);
    snapshot->own_bytes = nmt_clamp(header->own_bytes);
    snapshot->inherited_own_bytes =
        nmt_clamp(reading->request->is_inherited ? header->own_bytes : header->own_bytes_at_fork);
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++)
        snapshot->losses[loss] = nmt_clamp(header->losses[loss]);
    nmt_read_embedded_allocators(reading);
}

static void set_figures(struct nmt_reading *reading, uint32_t row,
                        const struct nmt_category_record *record, const struct nmt_sum *sum)
{
    struct nmt_category_row *category = &reading->snapshot->categories.at[row];
    nmt_set_heap_values(category->values, sum);
    category->peak_bytes = nmt_clamp(nmt_peak_bytes(record, sum));
    category->arenas = nmt_clamp((uint64_t)record->arenas);
    category->arena_bytes = nmt_clamp((uint64_t)record->arena_bytes);
    category->arena_peak_bytes = nmt_clamp((uint64_t)record->arena_peak_bytes);
    if (record->refusals != 0 && reading->refusal_notes++ < MOST_REFUSAL_NOTES)
        nmt_snapshot_warn(reading->snapshot, "The hard budget of %s, %s, refused %s request%s.",
                          row != 0 ? category->path : "the process",
                          nmt_bytes(nmt_clamp(record->refusing_bytes), NMT_SCALE_AUTO).text,
                          nmt_count(nmt_clamp(record->refusals)).text,
                          record->refusals == 1 ? "" : "s");
}

static void add_category(struct nmt_reading *reading, uint32_t number, const struct nmt_sum *sum)
{
    static const struct nmt_category_record unwritten;
    const struct nmt_category_record *record =
        number < reading->categories.count ? &reading->categories.at[number] : &unwritten;
    const char *path = number != NMT_ALL ? nmt_reading_text(reading, record->path) : "";
    uint32_t row = nmt_snapshot_category(reading->snapshot, path,
                                         nmt_reading_category(reading, record->parent));
    if (row == 0 && number != NMT_ALL)
        return;
    reading->category_rows[number] = row;
    set_figures(reading, row, record, sum);
    if (record->closed_refusals != 0)
        nmt_snapshot_warn(
            reading->snapshot, "The hard budgets of closed categories in %s refused %s request%s.",
            row != 0 ? path : "the process", nmt_count(nmt_clamp(record->closed_refusals)).text,
            record->closed_refusals == 1 ? "" : "s");
}

static const char *name_of(const struct nmt_reading *reading,
                           const struct nmt_category_record *transient)
{
    const char *path = nmt_reading_text(reading, transient->path);
    const char *name = path + strnlen(path, transient->name_start);
    return *name != '\0' ? name : "unnamed";
}

static int compare_names(const void *a, const void *b, void *context)
{
    const struct nmt_reading *reading = context;
    const struct nmt_category_record *one = &reading->transients.at[*(const uint32_t *)a],
                                     *other = &reading->transients.at[*(const uint32_t *)b];
    return NMT_ORDER(one->parent, other->parent)
               ?: strncmp(name_of(reading, one), name_of(reading, other), NMT_MAX_PATH_BYTES);
}

/* For each transient, whether an open sibling has its name. */
static bool *find_namesakes(struct nmt_reading *reading)
{
    uint32_t *open = nmt_reading_allocate(reading, reading->transients.count, sizeof *open);
    bool *has_namesake = nmt_reading_allocate(reading, reading->transients.count, sizeof(bool));
    size_t count = 0;
    for (uint32_t i = 0; !reading->snapshot->out_of_memory && i < reading->transients.count; i++)
        if (nmt_reading_is_open(reading, NMT_MAX_CATEGORIES + i))
            open[count++] = i;
    if (count > 1)
        qsort_r(open, count, sizeof *open, compare_names, reading);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&open[i - 1], &open[i], reading) == 0)
            has_namesake[open[i - 1]] = has_namesake[open[i]] = true;
    free(open);
    return has_namesake;
}

/* A name that is not unique gets the handle after it. Returns the new row, or else the parent's. */
static uint32_t add_transient(struct nmt_reading *reading, const struct nmt_category_record *record,
                              uint32_t parent)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    char path[4 * NMT_MAX_PATH_BYTES];
    const int length = snprintf(path, sizeof path, "%.*s%s%.*s", 2 * NMT_MAX_PATH_BYTES,
                                snapshot->categories.at[parent].path, parent != 0 ? "/" : "",
                                NMT_MAX_PATH_BYTES, name_of(reading, record));
    const uint32_t row = (uint32_t)snapshot->categories.count;
    if (reading->has_namesake[record - reading->transients.at] ||
        nmt_snapshot_category(snapshot, path, parent) != row) {
        snprintf(path + length, sizeof path - (size_t)length, " #%u", (unsigned)record->handle);
        if (nmt_snapshot_category(snapshot, path, parent) != row)
            return parent;
    }
    snapshot->categories.at[row].is_transient = true;
    struct nmt_sum sum = nmt_transient_sum(record);
    sum.at_peak_bytes = record->peak_mark >= reading->header.peak_mark
                            ? record->own.at_peak_bytes
                            : (int64_t)(sum.allocated_bytes - sum.freed_bytes);
    set_figures(reading, row, record, &sum);
    return row;
}

/* Parents first. rows has each row plus one meanwhile, so that 0 is one that has none yet. */
static uint32_t row_of(struct nmt_reading *reading, uint32_t *rows, uint32_t number, unsigned below)
{
    const uint32_t index = number - NMT_MAX_CATEGORIES;
    if (index >= reading->transients.count || reading->transients.at[index].depth >= below)
        return nmt_reading_category(reading, number);
    struct nmt_category_record *record = &reading->transients.at[index];
    if (rows[index] == 0) {
        uint32_t parent = row_of(reading, rows, record->parent, record->depth);
        if (!nmt_reading_is_open(reading, record->parent)) { /* its copy may be of another life */
            parent = nmt_reading_category(reading, record->named);
            record->handle = 0;
        }
        rows[index] =
            1 + (nmt_reading_is_open(reading, number) ? add_transient(reading, record, parent)
                                                      : parent);
    }
    return rows[index] - 1;
}

static void read_transients(struct nmt_reading *reading)
{
    const size_t count = reading->transients.count =
        NMT_MIN(reading->transients.count, NMT_CATEGORY_NUMBERS - NMT_MAX_CATEGORIES);
    reading->named_rows = reading->snapshot->categories.count;
    uint32_t *rows = nmt_reading_allocate(reading, count, sizeof *rows);
    reading->has_namesake = find_namesakes(reading);
    if (rows == NULL || reading->snapshot->out_of_memory)
        return free(rows);
    for (uint32_t i = 0; i < count; i++)
        row_of(reading, rows, NMT_MAX_CATEGORIES + i, UINT_MAX);
    for (uint32_t i = 0; i < count; i++)
        rows[i]--;
    reading->transient_rows = rows;
}

static void read_categories(struct nmt_reading *reading)
{
    uint32_t count = (uint32_t)NMT_MIN(NMT_MAX(reading->categories.count, 1), NMT_MAX_CATEGORIES);
    struct nmt_sum *sums = nmt_reading_allocate(reading, count, sizeof *sums);
    if (sums == NULL)
        return;
    NMT_EACH (account, reading->accounts) {
        /* A category that is newer than our copy, or than a truncated file, still counts in the
         * root. */
        uint32_t number = account->owner % NMT_MAX_CATEGORIES;
        if (account->owner != 0)
            nmt_sum_account(&sums[number < count ? number : NMT_ALL], account,
                            reading->header.peak_mark);
    }
    for (uint32_t number = count - 1; number > 0; number--) {
        uint32_t parent = reading->categories.at[number].parent;
        nmt_sum_descendant(&sums[parent < number ? parent : NMT_ALL], &sums[number]);
    }
    nmt_sum_tally(&sums[NMT_ALL], &reading->header.unassigned, false);
    for (uint32_t number = 0; number < count; number++)
        add_category(reading, number, &sums[number]);
    free(sums);
}

/* shard is the sum of the thread's shard, if it runs. */
static void add_thread(struct nmt_reading *reading, const struct nmt_thread_record *thread,
                       const struct nmt_sum *shard)
{
    struct nmt_sum own = {0};
    nmt_sum_tally(&own, &thread->tally, false);
    bool running = shard != NULL;
    nmt_thread_totals totals = running
                                   ? nmt_totals_minus(nmt_sum_totals(shard), nmt_sum_totals(&own))
                                   : nmt_sum_totals(&own);
    char name[NMT_THREAD_NAME_BYTES + 1] = "";
    memcpy(name, (const uint64_t[]){thread->name[0], thread->name[1]}, NMT_THREAD_NAME_BYTES);
    /* Threads tend to be named after their first allocation. */
    if (running && nmt_reading_may_probe(reading, reading->threads.count))
        nmt_proc_thread_name(reading->request->live_pid, thread->tid, name);
    nmt_snapshot_push(reading->snapshot, threads,
                      (struct nmt_thread_row){
                          .name = nmt_snapshot_text(reading->snapshot, name),
                          .tid = running ? thread->tid : 0,
                          .exited_count = running ? 0 : thread->exited_count,
                          .allocated_bytes = nmt_clamp(totals.allocated_bytes),
                          .allocated_blocks = nmt_clamp(totals.allocated_blocks),
                          .freed_bytes = nmt_clamp(totals.freed_bytes),
                          .freed_blocks = nmt_clamp(totals.freed_blocks),
                      });
}

static void read_threads(struct nmt_reading *reading)
{
    size_t count = reading->accounts.count + 1; /* each shard has an account */
    struct nmt_sum *shards = nmt_reading_allocate(reading, count, sizeof *shards);
    if (shards == NULL)
        return;
    NMT_EACH (account, reading->accounts) {
        if (account->owner / NMT_MAX_CATEGORIES < count)
            nmt_sum_tally(&shards[account->owner / NMT_MAX_CATEGORIES], &account->tally, false);
    }
    NMT_EACH (thread, reading->threads) {
        if (thread->state == NMT_THREAD_RUNNING && thread->shard < count)
            add_thread(reading, thread, &shards[thread->shard]);
        else if (thread->state == NMT_THREAD_EXITED)
            add_thread(reading, thread, NULL);
    }
    free(shards);
}

void nmt_read_summary(struct nmt_reading *reading)
{
    read_process(reading);
    read_categories(reading);
    read_transients(reading);
    read_threads(reading);
}
