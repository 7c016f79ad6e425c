#include "region/region.h"

#include "region/context.h"
#include "region/space.h"
#include "region/thread_stack.h"
#include "region/totals.h"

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

void nmt_regions_after_fork(void)
{
    /* A root is always whole, but its writer may not have reached the totals. */
    if (nmt_contexts_after_fork())
        recount();
    nmt_thread_stacks_after_fork();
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
