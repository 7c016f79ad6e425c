#include "api/reset.h"

#include "heap/heap.h"
#include "ledger/mirror.h"
#include "ledger/notes.h"
#include "region/change.h"
#include "region/query.h"
#include "region/region.h"
#include "stack/inherit.h"
#include "thread/thread_records.h"

static bool forget_block(void *unused, uintptr_t address, struct nmt_block block)
{
    (void)unused, (void)block;
    nmt_blocks_take(&nmt_heap_blocks, address);
    return true;
}

static void clear_tally(struct nmt_tally *tally)
{
    *tally = (struct nmt_tally){0};
    nmt_mirror_bytes(tally, sizeof *tally);
}

/* Each peak becomes what is live. */
static void restart_peaks(void)
{
    nmt_accounts_rebuild(false);
    NMT_EACH_RECORD (struct nmt_category_record, category, NMT_TABLE_CATEGORIES)
        nmt_mirror_store(&category->arena_peak_bytes, nmt_load(&category->arena_bytes));
    NMT_EACH_RECORD (struct nmt_category_record, transient, NMT_TABLE_TRANSIENTS) {
        if (nmt_load(&transient->handle) != 0)
            nmt_transient_restart(transient); /* in a child, which has no mirror yet */
    }
    NMT_EACH_RECORD (struct nmt_region_total, total, NMT_TABLE_REGION_TOTALS)
        nmt_mirror_store(&total->peak_committed_bytes, nmt_load(&total->committed_bytes));
}

static void clear_accounts(void)
{
    NMT_EACH_RECORD (struct nmt_account_record, account, NMT_TABLE_ACCOUNTS)
        clear_tally(&account->tally);
    clear_tally(&nmt_header()->unassigned);
}

static void inherit_accounts(void)
{
    NMT_EACH_RECORD (struct nmt_account_record, account, NMT_TABLE_ACCOUNTS)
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
                                     .rule = nmt_overwrite_rule(NMT_STATE_FREE, NMT_NO_ANOMALY)};
        if (region.use != NMT_REGION_THREAD_STACK)
            nmt_regions_change(&hint, &release);
    }
}

static void reset_all(void)
{
    nmt_blocks_visit(&nmt_heap_blocks, forget_block, NULL);
    nmt_stack_cache_forget();
    NMT_EACH_RECORD (struct nmt_site_record, site, NMT_TABLE_SITES) {
        nmt_mirror_store(&site->allocated, 0);
        nmt_mirror_store(&site->freed, 0);
    }
    NMT_EACH_RECORD (struct nmt_cell, cell, NMT_TABLE_CELLS) {
        clear_tally(&cell->tally);
        nmt_mirror_store(&cell->facts.word, nmt_cell_bare_facts(cell));
    }
    nmt_threads_restart(clear_accounts);
    clear_regions();
    restart_peaks();
    for (unsigned loss = 0; loss < NMT_LOSS_KINDS; loss++)
        nmt_mirror_store(&nmt_header()->losses[loss], 0);
    nmt_clear_flag(NMT_LEDGER_STACKLESS | NMT_LEDGER_FORKED | NMT_LEDGER_COUNTS_INHERITED |
                   NMT_LEDGER_CAPPED | NMT_LEDGER_SAMPLED);
}

bool nmt_reset_if_idle(void)
{
    struct nmt_state_page *page = atomic_load(&nmt_state_page);
    if (!atomic_compare_exchange_strong(&page->phase, &(uint32_t){NMT_PHASE_RUNNING},
                                        NMT_PHASE_STARTING))
        return false;
    bool is_idle = atomic_load(&page->ending_threads) == 0;
    if (is_idle)
        reset_all();
    atomic_store(&page->phase, NMT_PHASE_RUNNING);
    return is_idle;
}

void nmt_reset_for_child(void)
{
    const nmt_ticket first_own_site = nmt_sites_inherit(nmt_regions_visit_stacks);
    nmt_threads_restart(inherit_accounts);
    restart_peaks();
    if (first_own_site != NMT_NO_TICKET)
        nmt_tickets_inherit(first_own_site);
}
