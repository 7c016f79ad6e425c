#include "region/region.h"

#include "region/change.h"
#include "region/context.h"
#include "region/query.h"
#include "region/space.h"
#include "region/thread_stack.h"
#include "region/totals.h"
#include "thread/transient.h"

static void recount(void)
{
    nmt_totals_clear();
    for (nmt_space space = 0; space < nmt_space_count(); space++) {
        struct nmt_tree_cursor cursor;
        nmt_tree_seek(&cursor, nmt_load(&nmt_space_at(space)->root), 1);
        for (struct nmt_piece piece; nmt_tree_next_region(&cursor, &piece);)
            nmt_totals_add_region(space, piece.state, piece.end - piece.start);
    }
}

atomic_bool nmt_fork_drops_mappings;

/* context is the end of the last mapping. Regions that the program recorded itself need none. */
static bool release_gap_before(void *context, struct nmt_range mapping, bool is_accessible)
{
    (void)is_accessible;
    uint64_t *at = context;
    for (struct nmt_piece piece;
         *at < mapping.start && nmt_tree_find(nmt_load(&nmt_process_space->root), *at, &piece);
         *at = piece.end) {
        if (piece.state & NMT_STATE_FROM_SHIM)
            nmt_regions_change(
                &(void *){NULL},
                &(struct nmt_change){.start = *at,
                                     .end = NMT_MIN(piece.end, mapping.start),
                                     .rule = nmt_overwrite_rule(NMT_STATE_FREE, NMT_NO_ANOMALY)});
    }
    *at = mapping.end;
    return true;
}

void nmt_regions_after_fork(void)
{
    /* A root is always whole, but its writer may not have reached the totals. */
    if (nmt_contexts_after_fork())
        recount();
    nmt_thread_stacks_after_fork();
    if (nmt_load(&nmt_fork_drops_mappings) && atomic_load(&nmt_process_space) != NULL)
        nmt_os_visit_mappings(release_gap_before, &(uint64_t){0});
}

void nmt_regions_visit_stacks(void (*visit)(nmt_ticket stack))
{
    for (nmt_space space = 0; space < nmt_space_count(); space++) {
        struct nmt_tree_cursor cursor;
        nmt_tree_seek(&cursor, nmt_load(&nmt_space_at(space)->root), 1);
        for (struct nmt_piece piece; nmt_tree_next_region(&cursor, &piece);) {
            nmt_region region = nmt_region_from_state(piece.start, piece.end, piece.state);
            visit(region.reserved_by);
            visit(region.committed_by);
        }
    }
    NMT_EACH_RECORD (struct nmt_stack_record, record, NMT_TABLE_THREAD_STACKS)
        visit(nmt_state_stack(record->facts.owner));
}

void nmt_regions_pass_to_parent(const struct nmt_category_record *transient)
{
    enum { BATCH = 16 };
    nmt_region regions[BATCH];
    void *hint = NULL;
    size_t count = BATCH;
    for (uint64_t from = 0;
         count == BATCH &&
         nmt_totals_read(NMT_PROCESS_SPACE, transient->number).reserved_bytes != 0;) {
        nmt_regions_list(&hint, NMT_PROCESS_SPACE, from, regions, BATCH, &count);
        for (const nmt_region *region = regions; region < regions + count; region++) {
            from = region->base + region->bytes;
            if (region->category == transient->number)
                nmt_regions_change(&hint,
                                   &(struct nmt_change){NMT_CHANGE_PASS_ON, .start = region->base,
                                                        .end = from, .transient = transient,
                                                        .is_forced = true});
        }
    }
}

/* The number is that transient's only if the region still has it while the record is held. */
void nmt_region_name_category(void **hint, nmt_region *region)
{
    for (nmt_region now = *region; region->category >= NMT_MAX_CATEGORIES;) {
        struct nmt_category_record *record = nmt_category_record(region->category);
        const bool is_held = nmt_category_try_hold(record);
        const nmt_category handle = is_held ? nmt_category_handle(record) : NMT_ALL;
        const bool is_gone =
            nmt_regions_find(hint, NMT_PROCESS_SPACE, region->base, &now) != NMT_OK;
        if (is_held)
            nmt_transient_release(record);
        if (is_gone || (is_held && now.category == region->category)) {
            region->category = is_gone ? NMT_ALL : handle;
            return;
        }
        region->category = now.category;
    }
}
