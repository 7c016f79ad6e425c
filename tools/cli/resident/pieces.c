/* An address belongs to its region if it has one, else to its landmark, else to whatever the name
 * of its mapping suggests. */
#include "resident/pieces.h"

#include "base/compiler.h"
#include "ledger/linux/folder.h"
#include "ledger/linux/quota.h"
#include "report/files.h"
#include "report/format/names.h"
#include "report/format/text.h"
#include "report/live/landmarks.h"

#include <inttypes.h>
#include <unistd.h>

struct cutter {
    struct cli_survey *survey;
    nmt_landmarks landmarks;
    size_t region, landmark; /* the first of each that is not yet behind us */
    uint64_t region_end;     /* of the last piece that was a region's */
};

static _Noreturn void fail_for_memory(void)
{
    cli_fail("not enough memory to list the mappings");
}

static bool is_shared_memory(const char *name)
{
    return nmt_has_prefix(name, "/dev/zero") || nmt_has_prefix(name, "/memfd:") ||
           nmt_has_prefix(name, "/SYSV") || nmt_has_prefix(name, "/dev/shm/") ||
           nmt_has_prefix(name, "/anon_hugepage") || nmt_has_prefix(name, "[anon_shmem:");
}

static bool is_file(const struct nmt_mapping *mapping)
{
    return mapping->name[0] == '/' && !is_shared_memory(mapping->name);
}

static struct cli_piece owned(enum cli_owner owner, const char *name)
{
    return (struct cli_piece){.owner = owner, .name = name};
}

static bool is_nmt_file(const char *name)
{
    return nmt_has_prefix(basename(name), "libnmt") || nmt_has_prefix(name, "/memfd:libnmt") ||
           nmt_has_suffix(name, NMT_LEDGER_SUFFIX) ||
           nmt_has_suffix(name, NMT_LEDGER_SUFFIX " (deleted)") ||
           nmt_has_suffix(name, NMT_ALLOWANCE_SUFFIX) ||
           (nmt_has_prefix(name, NMT_FOLDER_PREFIX) && strstr(name, NMT_COUNT_PREFIX) != NULL);
}

static struct cli_piece owner_by_name(struct nmt_page *page, const struct nmt_mapping *mapping)
{
    const char *name = nmt_name_printable(page, mapping->name);
    if (is_nmt_file(name))
        return owned(CLI_OWNER_NMT, name);
    if (nmt_has_prefix(name, "/SYSV"))
        return owned(CLI_OWNER_REGION,
                     nmt_page_text(page, "System V segment %" PRIu64, mapping->inode));
    if (is_shared_memory(name))
        return owned(CLI_OWNER_REGION,
                     nmt_has_prefix(name, "/dev/zero") ? "shared anonymous memory" : name);
    if (!nmt_mapping_is_anonymous(mapping))
        return owned(CLI_OWNER_FILE, name);
    if (name[0] == '\0')
        name =
            nmt_mapping_allows(mapping, 'r') ? "anonymous (large blocks, or unseen)" : "anonymous";
    return owned(CLI_OWNER_UNKNOWN, name);
}

static struct cli_piece owner_by_landmark(struct nmt_page *page,
                                          const struct nmt_landmark *landmark)
{
    static const struct cli_piece owners[NMT_LANDMARK_KINDS] = {
        [NMT_LANDMARK_OWN] = {.owner = CLI_OWNER_NMT, .name = "nmt"},
        [NMT_LANDMARK_BRK_HEAP] = {.owner = CLI_OWNER_ALLOCATOR, .name = "malloc (brk heap)"},
        [NMT_LANDMARK_ARENA] = {.owner = CLI_OWNER_ALLOCATOR, .name = "malloc (arena)"},
        [NMT_LANDMARK_ARENA_RESERVE] = {.owner = CLI_OWNER_ALLOCATOR, .name = "malloc (arena)"},
        [NMT_LANDMARK_MAIN_STACK] = {.owner = CLI_OWNER_STACK, .name = "thread stack (main)"},
        [NMT_LANDMARK_THREAD_STACK] = {.owner = CLI_OWNER_STACK,
                                       .name = "thread stack (ended or unseen)"},
    };
    if (landmark->kind != NMT_LANDMARK_STATIC_DATA)
        return owners[landmark->kind];
    return (struct cli_piece){.owner =
                                  is_nmt_file(landmark->module) ? CLI_OWNER_NMT : CLI_OWNER_FILE,
                              .name = nmt_name_printable(page, landmark->module),
                              .is_static_data = true};
}

static struct cli_piece owner_by_region(struct nmt_page *page, const struct nmt_region_row *region)
{
    static const enum cli_owner owners[] = {[NMT_REGION_PROGRAM] = CLI_OWNER_REGION,
                                            [NMT_REGION_ALLOCATOR] = CLI_OWNER_ALLOCATOR,
                                            [NMT_REGION_THREAD_STACK] = CLI_OWNER_STACK};
    return owned(owners[region->use], nmt_text_region_owner(page, region));
}

/* Whether a range that ends above at holds it. Lowers *change to where the answer changes. */
static bool holds(uint64_t start, uint64_t end, uint64_t at, uint64_t *change)
{
    *change = NMT_MIN(*change, start <= at ? end : start);
    return start <= at;
}

/* These two are asked about ever higher addresses. */

static const struct nmt_region_row *region_at(struct cutter *cutter, uint64_t at, uint64_t *change)
{
    const struct nmt_snapshot *snapshot = cutter->survey->snapshot;
    for (; cutter->region < snapshot->regions.count; cutter->region++) {
        const struct nmt_region_row *region = &snapshot->regions.at[cutter->region];
        if (region->space == 0 && region->base + region->bytes > at)
            return holds(region->base, region->base + region->bytes, at, change) ? region : NULL;
    }
    return NULL;
}

static const struct nmt_landmark *landmark_at(struct cutter *cutter, uint64_t at, uint64_t *change)
{
    for (; cutter->landmark < cutter->landmarks.count; cutter->landmark++) {
        const struct nmt_landmark *landmark = &cutter->landmarks.at[cutter->landmark];
        if (landmark->end > at)
            return holds(landmark->start, landmark->end, at, change) ? landmark : NULL;
    }
    return NULL;
}

/* If a region lies on or above a guard, the guard is explained, and the rest of the mapping is a
 * neighbour that was merged with it. From Linux 6.7 a flag keeps stacks apart from those. */
static bool is_false_stack(const struct cutter *cutter, const struct nmt_mapping *mapping,
                           const struct nmt_landmark *landmark)
{
    return landmark->kind == NMT_LANDMARK_THREAD_STACK && cutter->region_end >= landmark->start &&
           !mapping->no_huge_pages;
}

static struct cli_piece piece_at(struct cutter *cutter, const struct nmt_mapping *mapping,
                                 uint64_t at)
{
    struct nmt_page *page = &cutter->survey->page;
    uint64_t end = mapping->end;
    const struct nmt_region_row *region = is_file(mapping) ? NULL : region_at(cutter, at, &end);
    const struct nmt_landmark *landmark = region != NULL ? NULL : landmark_at(cutter, at, &end);
    if (region != NULL)
        cutter->region_end = end;
    else if (landmark != NULL && is_false_stack(cutter, mapping, landmark))
        landmark = NULL;
    struct cli_piece piece = region != NULL     ? owner_by_region(page, region)
                             : landmark != NULL ? owner_by_landmark(page, landmark)
                                                : owner_by_name(page, mapping);
    piece.start = at;
    piece.end = end;
    piece.mapping = mapping;
    return piece;
}

static void cut_mapping(struct cutter *cutter, const struct nmt_mapping *mapping)
{
    struct cli_survey *survey = cutter->survey;
    for (uint64_t at = mapping->start; at < mapping->end;) {
        const struct cli_piece piece = piece_at(cutter, mapping, at);
        struct cli_piece *last =
            at > mapping->start ? &survey->pieces.at[survey->pieces.count - 1] : NULL;
        if (last != NULL && last->owner == piece.owner &&
            last->is_static_data == piece.is_static_data && strcmp(last->name, piece.name) == 0)
            last->end = piece.end;
        else if (!nmt_array_push(&survey->pieces, piece))
            fail_for_memory();
        at = piece.end;
    }
}

struct measurer {
    struct cli_survey *survey;
    size_t piece;
    uint64_t missing_bytes; /* of the mapping's resident ones */
    /* The kernel says which pages are shared, but only for a whole mapping among how many. */
    double shared_weight;
    bool is_mixed;
    uint64_t done_end;
};

static void add_run(struct measurer *measurer, struct nmt_range run, double weight)
{
    struct cli_survey *survey = measurer->survey;
    measurer->done_end = run.end;
    for (uint64_t end; run.start < run.end; run.start = end) {
        while (survey->pieces.at[measurer->piece].end <= run.start)
            measurer->piece++;
        struct cli_piece *piece = &survey->pieces.at[measurer->piece];
        end = NMT_MIN(run.end, NMT_ROUND_UP(piece->end, (uint64_t)getpagesize()));
        piece->resident_bytes += (int64_t)((double)(end - run.start) * weight);
        if (!nmt_array_push(&survey->runs,
                            (struct cli_run){run.start, end, measurer->piece, weight}))
            fail_for_memory();
    }
}

static bool take_exclusive_run(void *context, struct nmt_range run)
{
    struct measurer *measurer = context;
    add_run(measurer, (struct nmt_range){measurer->done_end, run.start}, measurer->shared_weight);
    add_run(measurer, run, 1);
    return true;
}

/* Stops once it has all, since a mapping may span terabytes. */
static bool take_run(void *context, struct nmt_range run)
{
    struct measurer *measurer = context;
    run.end = run.start + NMT_MIN(run.end - run.start, measurer->missing_bytes);
    measurer->missing_bytes -= run.end - run.start;
    measurer->done_end = run.start;
    if (measurer->is_mixed)
        nmt_pages_visit(&measurer->survey->pages, run, NMT_PAGE_EXCLUSIVE, take_exclusive_run,
                        measurer);
    add_run(measurer, (struct nmt_range){measurer->done_end, run.end}, measurer->shared_weight);
    return measurer->missing_bytes > 0;
}

/* The mapping's pieces are the last, from first on. */
static void measure(struct cli_survey *survey, const struct nmt_mapping *mapping, size_t first)
{
    const struct nmt_range whole = {mapping->start, mapping->end};
    const int64_t private_bytes = mapping->resident_bytes - mapping->shared_bytes;
    int64_t unplaced =
        survey->is_proportional ? mapping->proportional_bytes : mapping->resident_bytes;
    struct measurer measurer = {survey, first, (uint64_t)mapping->resident_bytes,
                                .shared_weight = 1};
    if (survey->is_proportional && mapping->shared_bytes > 0) {
        measurer.shared_weight = (double)(unplaced - private_bytes) / (double)mapping->shared_bytes;
        measurer.is_mixed = private_bytes > 0;
    }
    if (measurer.missing_bytes == whole.end - whole.start)
        take_run(&measurer, whole);
    else if (measurer.missing_bytes > 0)
        nmt_pages_visit(&survey->pages, whole,
                        mapping->shared_bytes == 0 ? NMT_PAGE_RESIDENT_UNSHARED : NMT_PAGE_RESIDENT,
                        take_run, &measurer);
    /* What has gone since the kernel counted it was most likely where the most is left. */
    struct cli_piece *fullest = &survey->pieces.at[first];
    for (size_t i = first; i < survey->pieces.count; i++) {
        unplaced -= survey->pieces.at[i].resident_bytes;
        if (survey->pieces.at[i].resident_bytes > fullest->resident_bytes)
            fullest = &survey->pieces.at[i];
    }
    fullest->resident_bytes += unplaced;
}

void cli_cut_pieces(struct cli_survey *survey)
{
    struct cutter cutter = {.survey = survey};
    if (!nmt_landmarks_find(&cutter.landmarks, &survey->mappings, &survey->pages,
                            survey->snapshot->header_address))
        fail_for_memory();
    NMT_EACH (mapping, survey->mappings.all) {
        const size_t first = survey->pieces.count;
        cut_mapping(&cutter, mapping);
        measure(survey, mapping, first);
    }
    free(cutter.landmarks.at);
}
