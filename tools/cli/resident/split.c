#include "resident/split.h"

#include "base/compiler.h"
#include "report/format/names.h"
#include "report/format/text.h"

#include <inttypes.h>
#include <math.h>

enum { STACK_COLUMNS = 80 };

static int64_t *item(struct cli_split *split, enum cli_list list, const char *name)
{
    struct cli_items *items = &split->lists[list];
    name = nmt_texts_intern(&split->names, name);
    const uint64_t hash = nmt_hash_word(0, (uintptr_t)name);
    NMT_EACH_MATCH (row, &items->index, hash) {
        if (items->rows.at[row].name == name)
            return items->rows.at[row].values;
    }
    if (name == NULL || !nmt_array_push(&items->rows, (struct nmt_row){.name = name}) ||
        !nmt_row_index_add(&items->index, hash, items->rows.count - 1))
        cli_fail("not enough memory to list the mappings");
    return items->rows.at[items->rows.count - 1].values;
}

static void add_file(struct cli_split *split, struct nmt_page *page, const struct cli_piece *piece)
{
    const int64_t bytes = piece->resident_bytes;
    *item(split, CLI_LIST_FILES, piece->name) += bytes;
    *item(split, CLI_LIST_FILES_APART,
          piece->is_static_data ? cli_static_data_name(page, piece->name) : piece->name) += bytes;
    if (piece->is_static_data) {
        *item(split, CLI_LIST_STATIC_DATA, piece->name) += bytes;
        split->static_data += bytes;
    }
}

static void add_pinners(struct cli_split *split, struct nmt_page *page, const struct cli_heap *heap)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    for (size_t i = 0; i < snapshot->sites.count; i++) {
        const struct nmt_site *site = &snapshot->sites.at[i];
        if (heap->pinned_by_site[i] > 0)
            *item(split, CLI_LIST_PINNERS,
                  site->stack == NMT_EMPTY_STACK && site->category != NMT_ALL
                      ? nmt_name_printable(page, snapshot->categories.at[site->category].path)
                      : nmt_text_outline(page, site->stack, STACK_COLUMNS)) +=
                llround(heap->pinned_by_site[i]);
    }
}

/* The kernel does not divide huge pages, so a shared mapping counts where it has the most. */
static void add_hugetlb(struct cli_split *split, struct cli_survey *survey,
                        const struct nmt_mapping *mapping)
{
    int64_t counted = 0, *most = &counted;
    if (survey->is_proportional && nmt_mapping_allows(mapping, 's'))
        most = item(split, CLI_LIST_HUGETLB,
                    nmt_page_text(&survey->page, "%" PRIu64 " %" PRIu64 " %" PRIu64,
                                  mapping->device, mapping->inode, mapping->file_offset));
    split->hugetlb += NMT_MAX(mapping->hugetlb_bytes - *most, 0);
    *most = NMT_MAX(*most, mapping->hugetlb_bytes);
}

void cli_split_add(struct cli_split *split, struct cli_survey *survey)
{
    const struct cli_heap heap =
        survey->is_tracked ? cli_take_out_heap(survey) : (struct cli_heap){0};
    NMT_EACH (piece, survey->pieces) {
        split->resident[piece->owner] += piece->resident_bytes;
        if (piece->owner == CLI_OWNER_ALLOCATOR && heap.is_measured)
            split->empty_page_bytes += piece->resident_bytes;
        else if (piece->owner == CLI_OWNER_REGION)
            *item(split, CLI_LIST_REGIONS, piece->name) += piece->resident_bytes;
        else if (piece->owner == CLI_OWNER_FILE)
            add_file(split, &survey->page, piece);
    }
    split->resident[CLI_OWNER_ALLOCATOR] += heap.pinned_bytes + heap.slack_bytes;
    split->resident[CLI_LIVE_HEAP] += heap.live_bytes;
    split->pinned_bytes += heap.pinned_bytes;
    split->slack_bytes += heap.slack_bytes;
    split->absent_bytes += heap.absent_bytes;
    split->is_measured |= heap.is_measured;
    if (heap.is_measured)
        add_pinners(split, &survey->page, &heap);
    NMT_EACH (mapping, survey->mappings.all) {
        split->total +=
            survey->is_proportional ? mapping->proportional_bytes : mapping->resident_bytes;
        split->swapped +=
            survey->is_proportional ? mapping->proportional_swapped_bytes : mapping->swapped_bytes;
        if (mapping->hugetlb_bytes != 0)
            add_hugetlb(split, survey, mapping);
    }
}

struct nmt_ranking cli_split_rank(const struct cli_split *split, struct nmt_page *page,
                                  enum cli_list list)
{
    const struct cli_items *items = &split->lists[list];
    return nmt_rank(page, (struct nmt_rows){.at = items->rows.at, .count = items->rows.count}, 0,
                    NMT_BY_METRIC);
}

void cli_split_free(struct cli_split *split)
{
    for (enum cli_list list = 0; list < CLI_LISTS; list++) {
        free(split->lists[list].rows.at);
        free(split->lists[list].index.slots);
    }
    nmt_texts_free(&split->names);
}
