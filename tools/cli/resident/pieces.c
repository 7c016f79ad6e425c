#include "resident/pieces.h"

#include "base/compiler.h"
#include "report/files.h"
#include "report/format/names.h"
#include "report/format/text.h"
#include "report_options.h"

#include <stdlib.h>

enum {
    GLIBC_ARENA_BYTES = 64 << 20, /* the size and alignment of a further arena's heaps */
    MAX_GUARD_BYTES = 64 << 10,
};

static const char *format;

const struct cli_option cli_survey_options[] = {
    {"format", 'f', "FORMAT", "text (default) or json", &format, NULL},
    {0},
};

static bool is_shared_memory(const char *name)
{
    return nmt_has_prefix(name, "/dev/zero") || nmt_has_prefix(name, "/memfd:") ||
           nmt_has_prefix(name, "/SYSV") || nmt_has_prefix(name, "/dev/shm/") ||
           nmt_has_prefix(name, "/anon_hugepage");
}

static bool is_file(const struct cli_mapping *mapping)
{
    return mapping->name[0] == '/' && !is_shared_memory(mapping->name);
}

static bool is_nmt_file(const char *name)
{
    return nmt_has_prefix(basename(name), "libnmt") || strstr(name, NMT_LEDGER_SUFFIX) != NULL;
}

/* The mapping that ends where this one starts, or NULL. */
static const struct cli_mapping *just_below(const struct cli_survey *survey,
                                            const struct cli_mapping *mapping)
{
    bool adjacent = mapping > survey->mappings.all.at && mapping[-1].end == mapping->start;
    return adjacent ? mapping - 1 : NULL;
}

static bool is_inaccessible(const struct cli_mapping *mapping)
{
    return mapping->name[0] == '\0' && strcmp(mapping->permissions, "---p") == 0;
}

/* A heap of glibc's is an accessible part and then an inaccessible one, unless it is full. */
static bool is_glibc_arena(const struct cli_survey *survey, const struct cli_mapping *mapping)
{
    const struct cli_mapping *below = just_below(survey, mapping);
    if (is_inaccessible(mapping) && below != NULL && mapping->end % GLIBC_ARENA_BYTES == 0)
        mapping = below;
    return mapping->no_reserve && mapping->start % GLIBC_ARENA_BYTES == 0;
}

/* glibc keeps the stacks of ended threads, each above its guard. */
static bool is_cached_stack(const struct cli_survey *survey, const struct cli_mapping *mapping)
{
    const struct cli_mapping *below = just_below(survey, mapping);
    return below != NULL && is_inaccessible(below) &&
           below->end - below->start <= MAX_GUARD_BYTES && !below->no_reserve &&
           !mapping->no_reserve &&
           survey->pieces.at[survey->pieces.count - 1].owner == CLI_OWNER_UNKNOWN;
}

static struct cli_piece owned(enum cli_owner owner, const char *name)
{
    return (struct cli_piece){.owner = owner, .name = name};
}

/* Whose a mapping is, where no region says. */
static struct cli_piece owner_by_kernel(struct cli_survey *survey,
                                        const struct cli_mapping *mapping)
{
    const char *name = nmt_name_printable(&survey->page, mapping->name);
    if (name[0] == '/')
        return owned(is_nmt_file(name) ? CLI_OWNER_NMT : CLI_OWNER_FILE, name);
    if (strcmp(name, "[heap]") == 0)
        return owned(CLI_OWNER_ALLOCATOR, "malloc (brk heap)");
    if (strcmp(name, "[stack]") == 0)
        return owned(CLI_OWNER_STACK, "thread stack (main)");
    if (name[0] != '\0')
        return owned(nmt_has_prefix(name, "[anon") ? CLI_OWNER_UNKNOWN : CLI_OWNER_FILE, name);
    if (mapping->no_reserve && mapping->no_huge_pages) /* as nmt_os_map() leaves them */
        return owned(CLI_OWNER_NMT, "nmt");
    if (is_glibc_arena(survey, mapping))
        return owned(CLI_OWNER_ALLOCATOR, "malloc (arena)");
    if (is_cached_stack(survey, mapping))
        return owned(CLI_OWNER_STACK, "thread stack (ended or unseen)");
    return owned(CLI_OWNER_UNKNOWN,
                 is_inaccessible(mapping) ? "anonymous" : "anonymous (large blocks, or unseen)");
}

static struct cli_piece owner_by_region(struct cli_survey *survey,
                                        const struct cli_mapping *mapping,
                                        const struct nmt_region_row *region)
{
    static const enum cli_owner owners[] = {[NMT_REGION_PROGRAM] = CLI_OWNER_REGION,
                                            [NMT_REGION_ALLOCATOR] = CLI_OWNER_ALLOCATOR,
                                            [NMT_REGION_THREAD_STACK] = CLI_OWNER_STACK};
    if (is_file(mapping))
        return owned(CLI_OWNER_FILE, nmt_name_printable(&survey->page, mapping->name));
    return owned(owners[region->use], nmt_text_region_owner(&survey->page, region));
}

/* Gives the mapping from *at up to end to an owner. */
static void cut(struct cli_survey *survey, const struct cli_mapping *mapping, uint64_t *at,
                uint64_t end, struct cli_piece piece)
{
    piece.start = *at;
    piece.end = NMT_MIN(end, mapping->end);
    piece.mapping = mapping;
    if (piece.end <= piece.start)
        return;
    *at = piece.end;
    if (piece.start > mapping->start) {
        struct cli_piece *last = &survey->pieces.at[survey->pieces.count - 1];
        if (last->owner == piece.owner && strcmp(last->name, piece.name) == 0) {
            last->end = piece.end;
            return;
        }
    }
    if (!nmt_array_push(&survey->pieces, piece))
        cli_fail("not enough memory to list the mappings");
}

static void cut_bss(struct cli_survey *survey, const struct cli_mapping *mapping, uint64_t *at)
{
    const struct cli_mapping *data = just_below(survey, mapping);
    if (data == NULL || !is_file(data) || strcmp(data->permissions, "rw-p") != 0 ||
        mapping->name[0] == '/')
        return;
    uint64_t bytes = cli_bss_bytes(&survey->mappings, data);
    cut(survey, mapping, at, mapping->start + bytes, owner_by_kernel(survey, data));
}

/* Asks the kernel about all but the longest piece, which may span terabytes. */
static void share_out(struct cli_survey *survey, const struct cli_mapping *mapping, size_t first)
{
    struct cli_piece *longest = NULL;
    for (size_t i = first; i < survey->pieces.count; i++) {
        struct cli_piece *piece = &survey->pieces.at[i];
        if (longest == NULL || piece->end - piece->start > longest->end - longest->start)
            longest = piece;
    }
    if (longest == NULL)
        return;
    longest->resident_bytes = mapping->resident_bytes;
    for (size_t i = first; i < survey->pieces.count && longest->resident_bytes > 0; i++) {
        struct cli_piece *piece = &survey->pieces.at[i];
        if (piece == longest)
            continue;
        int64_t present = cli_present_bytes(&survey->mappings, piece->start, piece->end);
        piece->resident_bytes = NMT_MIN(present, longest->resident_bytes);
        longest->resident_bytes -= piece->resident_bytes;
    }
}

static void cut_all(struct cli_survey *survey)
{
    const struct nmt_snapshot *snapshot = survey->snapshot;
    size_t next = 0;
    NMT_EACH (mapping, survey->mappings.all) {
        struct cli_piece rest = owner_by_kernel(survey, mapping);
        size_t first = survey->pieces.count;
        uint64_t at = mapping->start;
        cut_bss(survey, mapping, &at);
        for (; next < snapshot->regions.count; next++) {
            const struct nmt_region_row *region = &snapshot->regions.at[next];
            uint64_t end = region->base + region->bytes;
            if (region->space != 0 || region->base >= mapping->end)
                break;
            cut(survey, mapping, &at, region->base, rest);
            cut(survey, mapping, &at, end, owner_by_region(survey, mapping, region));
            if (end > mapping->end)
                break;
        }
        cut(survey, mapping, &at, mapping->end, rest);
        share_out(survey, mapping, first);
    }
}

void cli_survey_begin(struct cli_survey *survey, const char *pid)
{
    static const char *const formats[] = {"text", "json"};
    *survey = (struct cli_survey){.options = cli_render_options(stdout)};
    if (format != NULL && cli_parse_choice("--format", format, formats, NMT_COUNT_OF(formats)) != 0)
        survey->options.format = NMT_FORMAT_JSON;
    struct nmt_target *target = cli_open_target(pid);
    pid_t live_pid = nmt_target_live_pid(target);
    if (live_pid == 0)
        cli_fail("%s is not a running process, and only those have resident memory; "
                 "`nmt report %s --detail` shows what it had mapped",
                 pid, pid);
    survey->snapshot = cli_read_target(target, NMT_READ_DETAIL);
    nmt_target_close(target);
    cli_mappings_read(&survey->mappings, nmt_proc_live_thread(live_pid));
    survey->page =
        (struct nmt_page){.out = stdout, .snapshot = survey->snapshot, .options = &survey->options};
    cut_all(survey);
}

void cli_survey_print_json(struct cli_survey *survey, json_t *object)
{
    struct nmt_page *page = &survey->page;
    nmt_json_set(page, object, "pid", json_integer(survey->mappings.pid));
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
    cli_mappings_free(&survey->mappings);
    nmt_snapshot_destroy(survey->snapshot);
}
