#include "report/files.h"
#include "report/ledger/reading.h"
#include "report/progress.h"

#include <errno.h>
#include <string.h>

bool nmt_ledger_read_header(const struct nmt_ledger_request *request,
                            struct nmt_ledger_header *header, struct nmt_error *error)
{
    const struct nmt_ledger_source *source = &request->source;
    const char *name = request->name;
    uint64_t magic; /* which vouches only for what is read after it */
    if (!nmt_source_read(source, NMT_TABLE_HEADER, 0, &magic, sizeof magic) ||
        !nmt_source_read(source, NMT_TABLE_HEADER, 0, header, sizeof *header))
        return nmt_fail(error, "cannot read %s: %m", name);
    if (magic != NMT_LEDGER_MAGIC)
        return nmt_fail(error, "%s is not a ledger, or is damaged", name);
    if (header->version != NMT_LEDGER_VERSION)
        return nmt_fail(error, "%s is a ledger of version %u, and this nmt reads version %d", name,
                        header->version, NMT_LEDGER_VERSION);
    uint64_t bytes = NMT_HEAD_BYTES;
    for (int table = 0; table < NMT_LEDGER_TABLES; table++) {
        uint32_t end = header->tables[table].used_bytes;
        if (end > NMT_TABLE_MAX_BYTES)
            return nmt_fail(error, "%s is damaged: a table is out of bounds", name);
        bytes += nmt_live(end, header->tables[table].first_byte);
    }
    if (bytes > source->most_bytes)
        return nmt_fail(error, "%s is damaged: it ends before its tables do", name);
    return true;
}

void *nmt_reading_allocate(struct nmt_reading *reading, size_t count, size_t item_bytes)
{
    void *items = calloc(count + 1, item_bytes);
    reading->snapshot->out_of_memory |= items == NULL;
    return items;
}

#define COPY(member, table) NMT_COPY_TABLE(&reading->member, source, NMT_TABLE_##table)
#define COPY_MARKED(member, table, mark)                                                           \
    NMT_COPY_MARKED_TABLE(&reading->member, source, NMT_TABLE_##table, mark)

static bool wants_regions(const struct nmt_reading *reading)
{
    return reading->snapshot->has_detail || reading->request->known_stacks != NULL;
}

/* Referrers come before what they refer to, and categories before accounts, or a peak could count
 * twice. The transients come first and last, to show whose the rest is. False with errno set. */
static bool copy_tables(struct nmt_reading *reading)
{
    const struct nmt_ledger_source *source = &reading->request->source;
    const bool has_detail = reading->snapshot->has_detail;
    const bool wants_cells =
        has_detail || (reading->request->known_stacks != NULL &&
                       (reading->header.flags & NMT_LEDGER_COUNTS_INHERITED) != 0);
    return COPY_MARKED(transients, TRANSIENTS, handle) &&
           nmt_region_copies_read_totals(&reading->regions, source) &&
           (!wants_regions(reading) || nmt_region_copies_read_regions(&reading->regions, source)) &&
           (!wants_cells || COPY(cells, CELLS)) && (!has_detail || COPY(site_records, SITES)) &&
           COPY_MARKED(threads, THREADS, state) && COPY_MARKED(categories, CATEGORIES, path) &&
           COPY(accounts, ACCOUNTS) &&
           (!has_detail || (COPY(frames, FRAMES) && COPY_MARKED(modules, MODULES, kind))) &&
           COPY(text, TEXT) && COPY(transients_after, TRANSIENTS);
}

static void free_reading(struct nmt_reading *reading)
{
    nmt_region_copies_free(&reading->regions);
    free(reading->cells.at);
    free(reading->site_records.at);
    free(reading->sites.at);
    free(reading->frames.at);
    free(reading->modules.at);
    free(reading->threads.at);
    free(reading->accounts.at);
    free(reading->categories.at);
    free(reading->transients.at);
    free(reading->transients_after.at);
    free(reading->transient_rows);
    free(reading->has_namesake);
    free(reading->text.at);
    free(reading->census.at);
    free(reading->site_stacks);
    free(reading->inherited_rows);
    free(reading);
}

const char *nmt_reading_text(const struct nmt_reading *reading, uint32_t offset)
{
    return offset < reading->text.count ? reading->text.at + offset : "";
}

void nmt_ledger_hold_modules(const struct nmt_ledger_request *request)
{
    const struct nmt_ledger_source *source = &request->source;
    struct nmt_reading *reading = calloc(1, sizeof *reading);
    if (reading == NULL)
        return;
    if (nmt_ledger_read_header(request, &reading->header, &(struct nmt_error){0}) &&
        COPY_MARKED(modules, MODULES, kind) && COPY(text, TEXT)) {
        NMT_EACH (record, reading->modules)
            nmt_symbols_hold(
                request->symbols,
                &(struct nmt_named_module){record, nmt_reading_text(reading, record->path)},
                request->live_pid);
    }
    free_reading(reading);
}

static void interpret_tables(struct nmt_reading *reading)
{
    const bool has_detail = reading->snapshot->has_detail;
    if (has_detail)
        nmt_list_sites(reading);
    if (reading->request->is_inherited)
        nmt_start_as_child(reading);
    nmt_read_summary(reading);
    nmt_read_region_totals(reading);
    if (wants_regions(reading))
        nmt_read_inherited_totals(reading);
    if (has_detail)
        (reading->request->known_stacks != NULL ? nmt_read_known_stacks : nmt_read_stacks)(reading);
    if (reading->snapshot->out_of_memory)
        return;
    nmt_read_thread_stacks(reading);
    if (wants_regions(reading))
        nmt_read_address_map(reading);
    if (!has_detail)
        return;
    nmt_begin_sizes(reading);
    nmt_read_sites(reading);
    nmt_read_region_sites(reading);
    nmt_add_stackless_sites(reading);
    nmt_end_sizes(reading);
}

static bool fill_snapshot(struct nmt_reading *reading, struct nmt_error *error)
{
    const struct nmt_ledger_request *request = reading->request;
    struct nmt_snapshot *snapshot = reading->snapshot;
    if (!nmt_ledger_read_header(request, &reading->header, error))
        return false;
    snapshot->taken_unix_ns = nmt_clock_ns(CLOCK_REALTIME);
    snapshot->header_address = reading->header.address;
    snapshot->has_detail = request->symbols != NULL;
    if (snapshot->has_detail)
        nmt_symbols_trim(request->symbols);
    nmt_progress("reading", request->name);
    errno = ENOMEM;
    if (copy_tables(reading))
        interpret_tables(reading);
    else if (errno != ENOMEM)
        return nmt_fail(error, "cannot read %s: %m", request->name);
    else
        snapshot->out_of_memory = true;
    return !snapshot->out_of_memory ||
           nmt_fail(error, "not enough memory to read %s", request->name);
}

struct nmt_snapshot *nmt_ledger_snapshot(const struct nmt_ledger_request *request,
                                         struct nmt_error *error)
{
    struct nmt_reading *reading = calloc(1, sizeof *reading);
    struct nmt_snapshot *snapshot = reading != NULL ? nmt_snapshot_new() : NULL;
    if (snapshot == NULL) {
        free(reading);
        nmt_fail(error, "not enough memory to read %s", request->name);
        return NULL;
    }
    reading->request = request;
    reading->snapshot = snapshot;
    bool filled = fill_snapshot(reading, error);
    free_reading(reading);
    if (filled)
        return snapshot;
    nmt_snapshot_destroy(snapshot);
    return NULL;
}
