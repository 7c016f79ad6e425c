#include "stack/inherit.h"

#include "stack/cache.h"
#include "stack/cap.h"
#include "stack/cell.h"

struct part {
    uint32_t first, end;
};

static struct part own_part_of(unsigned table)
{
    return (struct part){nmt_table_first_byte(table), nmt_table_used_bytes(table)};
}

/* A few stacks are quicker to copy. */
static bool has_few_stacks(void)
{
    enum { FEW_BYTES = 24 << 10 };
    uint64_t own_bytes = 0;
    for (unsigned table = NMT_TABLE_SITES; table <= NMT_TABLE_FRAMES; table++)
        own_bytes += own_part_of(table).end - own_part_of(table).first;
    return own_bytes <= FEW_BYTES;
}

/* Records that are left behind are never freed, so a long line of forks stops leaving them once
 * they reach the cap. */
static bool may_leave_stacks(void)
{
    uint64_t left_bytes = 0;
    for (unsigned table = NMT_TABLE_SITES; table <= NMT_TABLE_FRAMES; table++)
        left_bytes += own_part_of(table).first;
    return left_bytes < nmt_cap_bytes();
}

/* Too much for a hook's stack. */
static struct {
    struct nmt_batch cells, frames;
    struct nmt_trail trail;
} copier;

static void store_code(void *unused, uint32_t position, uint32_t code)
{
    (void)unused;
    copier.trail.frames[copier.trail.count - position].code = code;
}

static uint32_t copy_frames(const union nmt_site_facts *facts)
{
    struct nmt_trail *trail = &copier.trail;
    trail->count = facts->depth;
    nmt_frames_visit(facts->stack, facts->depth, store_code, NULL);
    for (struct nmt_trail_frame *frame = trail->frames; frame < trail->frames + trail->count;
         frame++)
        nmt_frame_follow(frame, 0, frame[1].code);
    return nmt_frames_store(&copier.frames, trail, trail->count);
}

/* The site keeps its ticket, which blocks and regions carry. A cell gets its facts, and what is
 * live in sum. */
static void copy_site(nmt_ticket ticket, const struct nmt_sum *sum)
{
    union nmt_site_facts facts = nmt_site_record(ticket)->facts;
    const uint32_t stack = copy_frames(&facts);
    struct nmt_cell *cell = stack != NMT_TABLE_FULL ? nmt_cell_add(&copier.cells, ticket) : NULL;
    if (cell == NULL) {
        nmt_site_drop(facts.category);
        return;
    }
    facts.stack = stack;
    facts.is_full = true;
    cell->facts = facts;
    cell->tally = (struct nmt_tally){.allocated_bytes = sum->allocated_bytes - sum->freed_bytes,
                                     .allocated_blocks = sum->allocated_blocks - sum->freed_blocks};
}

/* The narrow tally of a site that an ancestor left behind is already in a cell. */
static void copy_if_live(nmt_ticket ticket, struct part sites, const struct nmt_site_extra *extra)
{
    struct nmt_sum sum = {0};
    if ((ticket - NMT_FIRST_SITE) * sizeof(struct nmt_site_record) >= sites.first)
        nmt_sum_site(&sum, nmt_site_record(ticket));
    nmt_sum_cells(&sum, extra);
    if (sum.allocated_bytes != sum.freed_bytes || sum.allocated_blocks != sum.freed_blocks)
        copy_site(ticket, &sum);
}

static void copy_live_sites(struct part sites, struct part cells, struct nmt_hash_map *extras)
{
    for (uint32_t at = sites.first, end; at < sites.end; at = end) {
        end = NMT_MIN(nmt_segment_end(at), sites.end);
        const struct nmt_site_record *site = nmt_table_at(NMT_TABLE_SITES, at);
        for (; at < end; at += sizeof *site, site++) {
            __builtin_prefetch(site + 128); /* hardware does not look past the end of a page */
            nmt_ticket ticket = NMT_FIRST_SITE + at / sizeof *site;
            if (nmt_site_live_word(site) == 0)
                continue;
            const struct nmt_site_extra *extra = nmt_site_extra_in(extras, ticket);
            if (extra == NULL || nmt_load(&extra->newest_cell) == 0)
                copy_if_live(ticket, sites, NULL);
        }
    }
    /* A site that has cells is met at its newest. */
    for (uint32_t at = cells.first; at < cells.end; at += sizeof(struct nmt_cell)) {
        nmt_ticket ticket =
            nmt_load(&((struct nmt_cell *)nmt_table_at(NMT_TABLE_CELLS, at))->ticket);
        const struct nmt_site_extra *extra = nmt_site_extra_in(extras, ticket);
        if (extra != NULL && nmt_load(&extra->newest_cell) == at / sizeof(struct nmt_cell) + 1)
            copy_if_live(ticket, sites, extra);
    }
}

static void copy_named_site(nmt_ticket ticket)
{
    if (nmt_ticket_is_site(ticket) && nmt_site_extra_in(&nmt_site_extras, ticket) == NULL)
        copy_site(ticket, &(struct nmt_sum){0});
}

static void restart_cell(struct nmt_cell *cell)
{
    nmt_tally_restart(&cell->tally);
    nmt_store(&cell->facts.word, nmt_cell_bare_facts(cell));
}

/* A tally that is left below zero gets no further writer, which keeps it within its bits. */
static void restart_narrow_tally(struct nmt_site_record *site)
{
    uint64_t live = nmt_site_live_word(site);
    nmt_store(&site->allocated, live);
    nmt_store(&site->freed, 0);
    if ((int32_t)live < 0 || (int64_t)live >> 32 < (int32_t)live)
        nmt_store(&site->mark_and_owner, 0);
}

nmt_ticket nmt_sites_inherit(void (*visit_named)(void (*visit)(nmt_ticket)))
{
    struct part sites = own_part_of(NMT_TABLE_SITES), cells = own_part_of(NMT_TABLE_CELLS);
    const bool are_few = has_few_stacks();
    const bool are_left = !are_few && may_leave_stacks() && nmt_tables_restart_stacks();
    if (are_few || are_left) {
        nmt_sites_restart();
        nmt_stack_cache_restart();
    }
    if (are_left) {
        struct nmt_hash_map old_extras = nmt_site_extras;
        nmt_site_extras = NMT_EMPTY_HASH_MAP;
        nmt_cap_restart();
        copier.cells = copier.frames = (struct nmt_batch){0};
        copy_live_sites(sites, cells, &old_extras);
        visit_named(copy_named_site);
    } else {
        NMT_EACH_RECORD (struct nmt_site_record, site, NMT_TABLE_SITES)
            restart_narrow_tally(site);
        NMT_EACH_RECORD (struct nmt_cell, cell, NMT_TABLE_CELLS)
            restart_cell(cell);
    }
    const uint32_t count = nmt_table_used_bytes(NMT_TABLE_SITES) / sizeof(struct nmt_site_record);
    return are_few || are_left ? NMT_FIRST_SITE + count : NMT_NO_TICKET;
}
