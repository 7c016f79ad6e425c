/* The verdict of a scan in the text report: what is lost, and what holds the rest. */
#include "base/compiler.h"
#include "report/format/grid.h"
#include "report/format/names.h"
#include "report/format/text.h"

enum {
    FIGURES_COLUMNS = 36, /* with the start of a holder's line */
    MOST_LINKS = 6,       /* of a chain, without --detail */
};

/* Sums rows that would look alike. A sum's source is the first of its rows. */
struct merger {
    struct nmt_ranking ranking;
    uint64_t *keys;
    struct nmt_row_index index;
};

static struct merger new_merger(struct nmt_page *page, size_t most)
{
    struct merger merger = {nmt_ranking_new(page, most),
                            .keys = nmt_page_zeroed(page, most, sizeof *merger.keys)};
    merger.ranking.count = 0;
    return merger;
}

static size_t merge(struct nmt_page *page, struct merger *merger, uint64_t key, size_t source,
                    int64_t bytes, int64_t blocks)
{
    struct nmt_ranking *ranking = &merger->ranking;
    size_t found = ranking->count;
    NMT_EACH_MATCH (row, &merger->index, key)
        found = merger->keys[row] == key ? row : found;
    if (found == ranking->count) {
        page->out_of_memory |= !nmt_row_index_add(&merger->index, key, ranking->count++);
        merger->keys[found] = key;
        ranking->at[found].source = source;
    }
    ranking->at[found].value += bytes;
    ranking->at[found].tie += blocks;
    ranking->total += bytes;
    return ranking->at[found].source;
}

/* Leaves only the ranks to show. */
static struct nmt_grid start_grid(struct nmt_page *page, struct merger *merger, const char *figure,
                                  const char *title, size_t usual)
{
    struct nmt_ranking *ranking = &merger->ranking;
    free(merger->index.slots);
    nmt_ranking_sort(*ranking);
    const size_t shown = nmt_page_limit(page, ranking->count, usual);
    if (shown < ranking->count)
        title = nmt_page_text(page, "%s: top %zu of %s", title, shown,
                              nmt_count((int64_t)ranking->count).text);
    ranking->count = shown;
    return (struct nmt_grid){page, .whole = ranking->total,
                             .columns = {{figure, NMT_COLUMN_BYTES, false},
                                         {"", NMT_COLUMN_SHARE, true},
                                         {"Blocks", NMT_COLUMN_COUNT, false},
                                         {title, NMT_COLUMN_NAME, false},
                                         {"", NMT_COLUMN_ASIDE, true}}};
}

/* rank is NULL for a further line. */
static void add_line(struct nmt_grid *grid, const struct nmt_rank *rank, const char *text,
                     const char *place)
{
    nmt_grid_number(grid, rank != NULL ? rank->value : NMT_BLANK);
    nmt_grid_number(grid, rank != NULL ? rank->value : NMT_BLANK);
    nmt_grid_number(grid, rank != NULL ? rank->tie : NMT_BLANK);
    nmt_grid_text(grid, text);
    nmt_grid_text(grid, place);
}

static void add_leak(struct nmt_grid *grid, const struct nmt_rank *rank,
                     const struct nmt_leak *leak)
{
    struct nmt_page *page = grid->page;
    const struct nmt_gist_lines lines =
        nmt_text_gist_lines(page, &page->snapshot->sites.at[leak->site]);
    for (size_t i = 0; i < lines.count; i++)
        add_line(grid, i == 0 ? rank : NULL, lines.at[i].text, lines.at[i].place);
    if (leak->indirect_blocks == 0)
        return;
    add_line(grid, NULL,
             nmt_page_text(page, "  = %s directly, in %s%s",
                           nmt_page_bytes(page, leak->direct_bytes).text,
                           nmt_page_counted(page, leak->direct_blocks, "block").text,
                           leak->cycles != 0
                               ? nmt_page_text(page, " (%s)",
                                               nmt_page_counted(page, leak->cycles, "cycle").text)
                               : ""),
             "");
    add_line(grid, NULL,
             nmt_page_text(page, "  + %s indirectly, in %s",
                           nmt_page_bytes(page, leak->indirect_bytes).text,
                           nmt_page_counted(page, leak->indirect_blocks, "block").text),
             "");
}

void nmt_text_leaks(struct nmt_page *page, const bool *kept, size_t usual)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct merger merger = new_merger(page, snapshot->leaks.count);
    struct nmt_leak *sums = nmt_page_zeroed(page, snapshot->leaks.count, sizeof *sums);
    for (size_t i = 0; i < snapshot->leaks.count && !page->out_of_memory; i++) {
        const struct nmt_leak *leak = &snapshot->leaks.at[i];
        if (!kept[leak->site])
            continue;
        struct nmt_leak *sum = &sums[merge(
            page, &merger, nmt_site_key(page, &snapshot->sites.at[leak->site], NMT_BY_GIST), i,
            leak->direct_bytes + leak->indirect_bytes,
            leak->direct_blocks + leak->indirect_blocks)];
        *sum = (struct nmt_leak){leak->site,
                                 sum->direct_bytes + leak->direct_bytes,
                                 sum->direct_blocks + leak->direct_blocks,
                                 sum->indirect_bytes + leak->indirect_bytes,
                                 sum->indirect_blocks + leak->indirect_blocks,
                                 sum->cycles + leak->cycles};
    }
    struct nmt_grid grid = start_grid(page, &merger, "Lost", "Leaks", usual);
    NMT_EACH (rank, merger.ranking)
        add_leak(&grid, rank, &sums[rank->source]);
    nmt_grid_print(&grid);
}

static const struct nmt_holder_row *parent_of(const struct nmt_snapshot *snapshot,
                                              const struct nmt_holder_row *holder)
{
    return holder->root[0] == '\0' ? &snapshot->holders.at[holder->parent] : NULL;
}

static const char *outline_of(struct nmt_page *page, const struct nmt_holder_row *holder)
{
    return nmt_text_outline(page, page->snapshot->sites.at[holder->site].stack,
                            nmt_page_columns(page) - FIGURES_COLUMNS);
}

/* A long chain loses its middle. */
static void add_chain(struct nmt_grid *grid, const struct nmt_rank *rank)
{
    struct nmt_page *page = grid->page;
    const struct nmt_holder_row *holder = &page->snapshot->holders.at[rank->source];
    size_t links = 0;
    for (const struct nmt_holder_row *link = holder;
         (link = parent_of(page->snapshot, link)) != NULL;)
        links++;
    add_line(grid, rank, outline_of(page, holder), "");
    for (size_t i = 0; i < links; i++) {
        holder = parent_of(page->snapshot, holder);
        if (page->options->detail || links <= MOST_LINKS || i < MOST_LINKS / 2 ||
            i > links - MOST_LINKS / 2)
            add_line(grid, NULL, nmt_page_text(page, "  held by %s", outline_of(page, holder)), "");
        else if (i == MOST_LINKS / 2)
            add_line(grid, NULL, nmt_page_text(page, "  ... %zu more", links - MOST_LINKS + 1), "");
    }
    add_line(grid, NULL,
             nmt_page_text(page, "  held by %s", nmt_name_printable(page, holder->root)), "");
}

const uint32_t *nmt_holder_groups(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct merger merger = new_merger(page, snapshot->holders.count);
    uint32_t *groups = nmt_page_zeroed(page, snapshot->holders.count, sizeof *groups);
    for (size_t i = 0; i < snapshot->holders.count && !page->out_of_memory; i++) {
        const struct nmt_holder_row *holder = &snapshot->holders.at[i];
        const uint64_t key = nmt_hash_word(
            parent_of(snapshot, holder) != NULL ? groups[holder->parent] : (uintptr_t)holder->root,
            nmt_site_key(page, &snapshot->sites.at[holder->site], NMT_BY_OUTLINE));
        groups[i] = (uint32_t)merge(page, &merger, key, i, 0, 0);
    }
    free(merger.index.slots);
    return groups;
}

void nmt_text_holders(struct nmt_page *page, const bool *kept, size_t usual)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct merger merger = new_merger(page, snapshot->holders.count);
    const uint32_t *groups = nmt_holder_groups(page);
    for (size_t i = 0; i < snapshot->holders.count && !page->out_of_memory; i++) {
        const struct nmt_holder_row *holder = &snapshot->holders.at[i];
        if (kept[holder->site])
            merge(page, &merger, nmt_hash_word(0, groups[i]), i, holder->bytes, holder->blocks);
    }
    struct nmt_grid grid = start_grid(page, &merger, "Held", "Not lost, and why", usual);
    NMT_EACH (rank, merger.ranking)
        add_chain(&grid, rank);
    nmt_grid_print(&grid);
}
