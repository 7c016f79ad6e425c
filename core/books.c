#include "books.h"

#include "heap.h"
#include "inherit.h"
#include "region/change.h"
#include "region/query.h"
#include "thread_records.h"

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

/* Each peak becomes what is live, at a new mark. */
static void restart_peaks(void)
{
    NMT_EACH_RECORD (struct nmt_category_record, category, NMT_TABLE_CATEGORIES) {
        nmt_publish_store(&category->settled_bytes, 0);
        nmt_publish_store(&category->peak_bytes, 0);
        nmt_publish_store(&category->arena_peak_bytes, nmt_load(&category->arena_bytes));
    }
    NMT_EACH_RECORD (struct nmt_account, account, NMT_TABLE_ACCOUNTS) {
        struct nmt_category_record *category = nmt_category_record(account->category);
        int64_t live = nmt_tally_live_bytes(&account->tally);
        account->settled_bytes = account->least_bytes = live;
        account->most_rise_bytes = 0;
        nmt_publish_store(&account->rise_bytes, 0);
        nmt_publish_store(&category->settled_bytes, nmt_load(&category->settled_bytes) + live);
        nmt_publish_store(&category->peak_bytes, nmt_load(&category->settled_bytes));
    }
    nmt_publish_store(&nmt_header()->peak_bytes, 0);
    nmt_peak_marks_restart();
    NMT_EACH_RECORD (struct nmt_region_tally, tally, NMT_TABLE_REGION_TALLIES)
        nmt_publish_store(&tally->peak_committed_bytes, nmt_load(&tally->committed_bytes));
}

static void clear_accounts(void)
{
    NMT_EACH_RECORD (struct nmt_account, account, NMT_TABLE_ACCOUNTS)
        clear_tally(&account->tally);
    clear_tally(&nmt_header()->unassigned);
}

static void inherit_accounts(void)
{
    NMT_EACH_RECORD (struct nmt_account, account, NMT_TABLE_ACCOUNTS)
        nmt_tally_restart(&account->tally);
    nmt_tally_restart(&nmt_header()->unassigned);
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
}

void nmt_books_clear(void)
{
    nmt_blocks_visit(&nmt_heap_blocks, forget_block, NULL);
    nmt_shortcuts_forget();
    for (unsigned table = NMT_TABLE_SITES; table <= NMT_TABLE_CELLS; table++)
        NMT_EACH_RECORD (struct nmt_cell, cell, table)
            clear_tally(&cell->tally);
    nmt_threads_restart(clear_accounts);
    clear_regions();
    restart_peaks();
    for (unsigned loss = 0; loss < NMT_LOSS_KINDS; loss++)
        nmt_publish_store(&nmt_header()->losses[loss], 0);
    nmt_clear_flag(NMT_LEDGER_STACKLESS | NMT_LEDGER_FORKED | NMT_LEDGER_CAPPED);
}

void nmt_books_inherit(void)
{
    nmt_sites_inherit();
    nmt_threads_restart(inherit_accounts);
    restart_peaks();
}
