/* nmt starts in a fork child at its first operation. Until then its tables are its parent's as
 * of the fork, and a reader does to its copies what the child will do to them. */
#include "report/ledger/reading.h"
#include "report/proc.h"

static void restart_totals(struct nmt_reading *reading)
{
    NMT_EACH (site, reading->sites)
        nmt_tally_restart(&site->tally);
    NMT_EACH (cell, reading->cells)
        nmt_tally_restart(&cell->tally);
    NMT_EACH (account, reading->accounts) {
        nmt_tally_restart(&account->tally);
        nmt_store(&account->rise_bytes, 0);
        nmt_store(&account->least_room_bytes, NMT_NO_FREE_YET);
    }
    nmt_tally_restart(&reading->header.unassigned);
    NMT_EACH (category, reading->categories) {
        nmt_store(&category->peak_bytes, 0);
        nmt_store(&category->settled_bytes, 0);
        nmt_store(&category->arena_peak_bytes, nmt_load(&category->arena_bytes));
    }
    NMT_EACH (transient, reading->transients)
        nmt_transient_restart(transient);
    NMT_EACH (tally, reading->regions.totals)
        tally->totals.peak_committed_bytes = tally->totals.committed_bytes;
}

/* Only the thread that forked lives on. If it cannot be told, it is taken to be the main one. */
static void keep_one_thread(struct nmt_reading *reading)
{
    uint64_t pointer = nmt_proc_stack_pointer(reading->request->live_pid);
    uint32_t forker = reading->header.pid;
    NMT_EACH (stack, reading->regions.stacks) {
        if (stack->tid != 0 && pointer - stack->base < stack->bytes)
            forker = stack->tid;
    }
    size_t kept = 0;
    NMT_EACH (stack, reading->regions.stacks) {
        if (stack->tid == 0 || stack->tid == forker)
            reading->regions.stacks.at[kept++] = *stack;
    }
    reading->regions.stacks.count = kept;
    reading->threads.count = 0; /* none has allocated yet */
}

void nmt_start_as_child(struct nmt_reading *reading)
{
    if (reading->header.publishing != 0)
        restart_totals(reading);
    keep_one_thread(reading);
}
