#include "stack/inherit.h"

#include "stack/cache.h"
#include "stack/cap.h"
#include "stack/cell.h"

/* In the peak_mark of a site that is left behind: a region or a thread's stack names it. */
#define IS_NAMED UINT32_MAX

struct part {
    uint32_t first, end;
};

static struct part own_part_of(unsigned table)
{
    return (struct part){nmt_table_first_byte(table), nmt_table_used_bytes(table)};
}

/* A few stacks are quicker to copy. And what is left behind is never freed, so a long line of forks
 * must come to an end of leaving things. */
static bool is_worth_restarting(void)
{
    enum { FEW_BYTES = 24 << 10 };
    uint64_t own_bytes = 0, left_bytes = 0;
    for (unsigned table = NMT_TABLE_SITES; table <= NMT_TABLE_FRAMES; table++) {
        struct part part = own_part_of(table);
        own_bytes += part.end - part.first;
        left_bytes += part.first;
    }
    return own_bytes > FEW_BYTES && left_bytes < nmt_cap_bytes();
}

static void add_tally(struct nmt_tally *sum, const struct nmt_tally *tally)
{
    nmt_store(&sum->allocated_bytes, nmt_load(&sum->allocated_bytes) + nmt_tally_live_bytes(tally));
    nmt_store(&sum->allocated_blocks,
              nmt_load(&sum->allocated_blocks) + nmt_tally_live_blocks(tally));
}

static bool is_live(const struct nmt_tally *tally)
{
    return (nmt_tally_live_bytes(tally) | nmt_tally_live_blocks(tally)) != 0;
}

/* Leaves each site's live memory in the record that its ticket names. */
static void gather_cells(struct part sites, struct part cells)
{
    for (uint32_t at = sites.first; sites.first != 0 && at < sites.end;
         at += sizeof(struct nmt_cell)) {
        struct nmt_cell *copy = nmt_table_at(NMT_TABLE_SITES, at);
        nmt_ticket ticket = nmt_load(&copy->ticket);
        if (ticket != NMT_NO_TICKET && nmt_site_record(ticket) != copy) {
            nmt_site_record(ticket)->tally = copy->tally;
            nmt_store(&nmt_site_record(ticket)->peak_mark, 0);
        }
    }
    for (uint32_t at = cells.first; at < cells.end; at += sizeof(struct nmt_cell)) {
        const struct nmt_cell *cell = nmt_table_at(NMT_TABLE_CELLS, at);
        if (nmt_load(&cell->ticket) != NMT_NO_TICKET && is_live(&cell->tally))
            add_tally(&nmt_site_record(nmt_load(&cell->ticket))->tally, &cell->tally);
    }
}

static void mark_named(nmt_ticket ticket)
{
    if (nmt_ticket_is_site(ticket) && nmt_load(&nmt_site_record(ticket)->peak_mark) != IS_NAMED)
        nmt_store(&nmt_site_record(ticket)->peak_mark, IS_NAMED);
}

/* Too much for a hook's stack. */
static struct {
    struct nmt_batch sites;
    struct nmt_frame_writer frames;
    struct nmt_trail_frame stack[NMT_MAX_DEPTH];
} copier;

static void store_code(void *end, uint32_t position, uint32_t code)
{
    ((struct nmt_trail_frame *)end - 1 - position)->code = code;
}

/* The copy keeps the ticket, which blocks and regions carry. Nobody counts in it. */
static void copy_site(const struct nmt_cell *site)
{
    nmt_frames_visit(site->stack, site->depth, store_code, &copier.stack[site->depth]);
    uint32_t stack = nmt_frames_store(&copier.frames, copier.stack, site->depth);
    uint32_t offset =
        nmt_batch_take(&copier.sites, NMT_TABLE_SITES, sizeof *site, 16 * sizeof *site);
    if (stack == NMT_TABLE_FULL || offset == NMT_TABLE_FULL) {
        nmt_site_drop(site->category);
        return;
    }
    struct nmt_cell *copy = nmt_table_at(NMT_TABLE_SITES, offset);
    *copy = (struct nmt_cell){.ticket = nmt_load(&site->ticket),
                              .stack = stack,
                              .depth = site->depth,
                              .category = site->category,
                              .end = site->end};
    add_tally(&copy->tally, &site->tally);
}

static void copy_sites_in_use(struct part sites)
{
    copier.sites = copier.frames.batch = (struct nmt_batch){0};
    copier.frames.stored_count = 0;
    for (uint32_t at = sites.first, end; at < sites.end; at = end) {
        end = NMT_MIN(nmt_segment_end(at), sites.end);
        const struct nmt_cell *record = nmt_table_at(NMT_TABLE_SITES, at);
        for (; at < end; at += sizeof *record, record++) {
            __builtin_prefetch(record + 64); /* hardware does not look past the end of a page */
            nmt_ticket ticket = nmt_load(&record->ticket);
            const struct nmt_cell *site =
                sites.first == 0 || ticket == NMT_NO_TICKET ? record : nmt_site_record(ticket);
            if (is_live(&site->tally) || nmt_load(&site->peak_mark) == IS_NAMED)
                copy_site(site);
        }
    }
}

void nmt_sites_inherit(void (*visit_named)(void (*visit)(nmt_ticket)))
{
    struct part sites = own_part_of(NMT_TABLE_SITES), cells = own_part_of(NMT_TABLE_CELLS);
    if (!is_worth_restarting() || !nmt_tables_restart_stacks()) {
        for (unsigned table = NMT_TABLE_SITES; table <= NMT_TABLE_CELLS; table++)
            NMT_EACH_RECORD (struct nmt_cell, cell, table)
                nmt_tally_restart(&cell->tally);
        return;
    }
    nmt_sites_restart();
    nmt_cells_restart();
    nmt_stack_cache_restart();
    nmt_cap_restart();
    gather_cells(sites, cells);
    visit_named(mark_named);
    copy_sites_in_use(sites);
}
