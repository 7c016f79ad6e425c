#include "books.h"

#include "heap.h"
#include "region/change.h"
#include "region/query.h"

#define EACH_RECORD(type, record, table)                                                           \
    for (uint32_t index_ = 0; index_ < nmt_table_used_bytes(table) / sizeof(type); index_++)       \
        for (__typeof__(type) *record = NMT_RECORD(table, type, index_); record != NULL;           \
             record = NULL)

static bool forget_block(void *unused, uintptr_t address, struct nmt_block block)
{
    (void)unused, (void)block;
    nmt_blocks_take(&nmt_heap_blocks, address);
    return true;
}

static void clear_tally(struct nmt_tally *tally)
{
    *tally = (struct nmt_tally){0};
    nmt_publish_bytes(tally, sizeof *tally);
}

static void clear_sites(void)
{
    EACH_RECORD(struct nmt_cell, site, NMT_TABLE_SITES)
    clear_tally(&site->tally);
    EACH_RECORD(struct nmt_cell, cell, NMT_TABLE_CELLS)
    clear_tally(&cell->tally);
}

static void clear_categories(void)
{
    EACH_RECORD(struct nmt_account, account, NMT_TABLE_ACCOUNTS)
    {
        clear_tally(&account->tally);
        nmt_publish_store(&account->rise_bytes, 0);
        account->settled_bytes = account->most_rise_bytes = account->least_bytes = 0;
    }
    EACH_RECORD(struct nmt_category_record, category, NMT_TABLE_CATEGORIES)
    {
        nmt_publish_store(&category->settled_bytes, 0);
        nmt_publish_store(&category->peak_bytes, 0);
    }
    nmt_peak_marks_restart();
}

static void clear_threads(void)
{
    EACH_RECORD(struct nmt_thread_record, thread, NMT_TABLE_THREADS)
    {
        clear_tally(&thread->tally);
        nmt_publish_store(&thread->exited_count, 0);
        if (nmt_load(&thread->state) == NMT_THREAD_EXITED)
            nmt_publish_store(&thread->state, NMT_THREAD_UNUSED);
    }
}

/* The stack of a thread that began during an earlier attachment stays on record until the thread
 * ends, so its region stays too. */
static void clear_regions(void)
{
    void *hint = NULL;
    nmt_region region = {0};
    size_t count;
    while (
        nmt_regions_list(&hint, NMT_PROCESS_SPACE, region.base + region.bytes, &region, 1, &count),
        count == 1) {
        struct nmt_change release = {.start = region.base,
                                     .end = region.base + region.bytes,
                                     .rule =
                                         nmt_overwrite_rule(NMT_STATE_FREE, NMT_EXPECT_ANYTHING)};
        if (region.use != NMT_REGION_THREAD_STACK)
            nmt_regions_change(&hint, &release);
    }
    EACH_RECORD(struct nmt_region_tally, tally, NMT_TABLE_REGION_TALLIES)
    nmt_publish_store(&tally->peak_committed_bytes, 0);
}

void nmt_books_clear(void)
{
    nmt_blocks_visit(&nmt_heap_blocks, forget_block, NULL);
    nmt_shortcuts_forget();
    clear_sites();
    clear_categories();
    clear_threads();
    clear_regions();

    struct nmt_ledger_header *header = nmt_header();
    clear_tally(&header->unassigned);
    for (unsigned loss = 0; loss < NMT_LOSS_KINDS; loss++)
        nmt_publish_store(&header->losses[loss], 0);
    atomic_fetch_and(&header->flags, ~(uint32_t)(NMT_LEDGER_STACKLESS | NMT_LEDGER_FORKED));
    nmt_publish_shared(&header->flags);
}
