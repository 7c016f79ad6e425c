/* The kernel says how much private memory the process holds, and how much it has mapped. Against
 * each stands the most that all known memory could take, so an excess is a lower bound. The second
 * test finds what known memory that was never touched would hide from the first.
 *
 * Most processes are cleared by the snapshot's totals, and only the rest have their mappings
 * listed. Figures from the process may have any value, so sums of them are floating. */
#include "report/live/unseen.h"

#include "report/format/units.h"
#include "report/live/landmarks.h"

#include <math.h>

enum {
    LEAST_UNSEEN_BYTES = 32 << 20,
    LEAST_MEASURED_BYTES = 1 << 20,
    MOST_MEASURED_BYTES = 1 << 30, /* more would slow a summary */

    /* What glibc takes beyond the blocks and the stacks that are in use. */
    BLOCK_OVERHEAD_BYTES = 32,
    MOST_ALIGNMENT_BYTES = 2 << 20, /* mapped beside a block, and never touched */
    MOST_PEAKS_KEPT = 8,            /* by one arena, through overhead and fragmentation */
    STACK_CACHE_BYTES = 40 << 20,   /* mapped, and given back to the kernel */
};

struct bound {
    double held, mapped;
};

static double heap_value(const struct nmt_snapshot *snapshot, enum nmt_metric metric)
{
    return (double)snapshot->categories.at[NMT_ALL].values[metric];
}

/* By the peaks, since memory is counted out before the kernel has taken it back. */
static struct bound most_counted(const struct nmt_snapshot *snapshot)
{
    const struct nmt_category_row *all = &snapshot->categories.at[NMT_ALL];
    const double peak = (double)all->peak_bytes,
                 blocks = heap_value(snapshot, NMT_METRIC_LIVE_BLOCKS);
    const double heap = peak + blocks * BLOCK_OVERHEAD_BYTES;
    const double padding = fmin(peak, (blocks + 1) * MOST_ALIGNMENT_BYTES);
    const double allocator = (double)snapshot->allocator_committed_bytes;
    const double others = (double)all->peak_committed_bytes + (double)snapshot->own_bytes;
    const double stacks = (double)snapshot->stack_reserved_bytes;
    return (struct bound){
        fmax(heap, allocator) + others +
            (snapshot->has_touched_bytes ? (double)snapshot->stack_touched_bytes : stacks),
        fmax(heap + padding, allocator) + others + stacks + STACK_CACHE_BYTES};
}

/* The most that the blocks which nmt has seen could have left in so many heaps of glibc's. */
static double most_kept_bytes(const struct nmt_snapshot *snapshot, unsigned heaps)
{
    return fmin(heap_value(snapshot, NMT_METRIC_TOTAL_BYTES) +
                    heap_value(snapshot, NMT_METRIC_TOTAL_BLOCKS) * BLOCK_OVERHEAD_BYTES,
                (double)snapshot->categories.at[NMT_ALL].peak_bytes * MOST_PEAKS_KEPT * heaps);
}

static void add_landmarks(struct bound *known, const struct nmt_snapshot *snapshot,
                          const nmt_landmarks *landmarks, struct nmt_pages *pages)
{
    /* A child's figures start from what was live, but it also inherits the free blocks, and the
     * stacks of threads that it does not have. */
    const bool is_child = snapshot->process.flags & NMT_LEDGER_FORKED;
    double in_heaps = 0;
    unsigned heaps = 0;
    NMT_EACH (landmark, *landmarks) {
        const struct nmt_range range = {landmark->start, landmark->end};
        const double bytes = (double)(range.end - range.start);
        if (landmark->kind == NMT_LANDMARK_ARENA_RESERVE ||
            (landmark->kind == NMT_LANDMARK_THREAD_STACK && !is_child))
            continue;
        known->mapped += bytes;
        if (landmark->kind == NMT_LANDMARK_BRK_HEAP || landmark->kind == NMT_LANDMARK_ARENA) {
            in_heaps += bytes;
            heaps++;
        } else if (landmark->kind == NMT_LANDMARK_STATIC_DATA && bytes >= LEAST_MEASURED_BYTES &&
                   bytes <= MOST_MEASURED_BYTES) {
            /* Programs declare tables that they hardly use. */
            known->held += (double)nmt_pages_bytes(pages, range, NMT_PAGE_TOUCHED);
        } else {
            known->held += bytes;
        }
    }
    known->held += is_child ? in_heaps : fmin(in_heaps, most_kept_bytes(snapshot, heaps));
}

/* False if the mappings cannot be read. */
static bool add_uncounted(struct bound *known, const struct nmt_snapshot *snapshot,
                          pid_t live_thread)
{
    struct nmt_pages pages;
    struct nmt_mappings mappings = {0};
    nmt_landmarks landmarks = {0};
    const bool is_read =
        nmt_pages_open(&pages, live_thread) &&
        nmt_mappings_read(&mappings, live_thread, NMT_MAPPINGS_LISTED) &&
        nmt_landmarks_find(&landmarks, &mappings, &pages, snapshot->header_address);
    add_landmarks(known, snapshot, &landmarks, &pages);
    free(landmarks.at);
    nmt_mappings_free(&mappings);
    nmt_pages_close(&pages);
    return is_read;
}

/* 0 unless it is large, in itself and beside all that is held. */
static int64_t excess(struct nmt_proc_memory memory, int64_t bytes, double known)
{
    const double unseen = (double)bytes - fmax(known, 0);
    return memory.held_bytes >= LEAST_UNSEEN_BYTES &&
                   unseen >= fmax(LEAST_UNSEEN_BYTES, (double)memory.held_bytes / 4)
               ? (int64_t)unseen
               : 0;
}

static const char *advice_for(const struct nmt_snapshot *snapshot)
{
    if (snapshot->process.flags & NMT_LEDGER_PRELOADED)
        return "It came by raw system calls, or by calls of an allocator that bypass nmt; the "
               "program can report it with nmt_region_reserve_and_commit().";
    return "A linked program counts only what it reports, or what follows nmt_track_process(); "
           "`nmt run` tracks it from the start.";
}

void nmt_warn_of_unseen_memory(struct nmt_snapshot *snapshot, pid_t pid,
                               struct nmt_proc_memory before)
{
    /* Each of these has a note of its own. */
    if (snapshot->process.level == NMT_LEVEL_OFF ||
        snapshot->process.flags & (NMT_LEDGER_ATTACHED | NMT_LEDGER_HEAP_HIDDEN))
        return;
    struct bound known = most_counted(snapshot);
    if (excess(before, before.held_bytes, known.held) == 0 &&
        excess(before, before.mapped_bytes, known.mapped) == 0)
        return;
    const pid_t live_thread = nmt_proc_live_thread(pid);
    if (!add_uncounted(&known, snapshot, live_thread))
        return;
    struct nmt_proc_memory least = nmt_proc_memory(live_thread); /* it may have shrunk meanwhile */
    least.held_bytes = NMT_MIN(least.held_bytes, before.held_bytes);
    least.mapped_bytes = NMT_MIN(least.mapped_bytes, before.mapped_bytes);
    const int64_t held = excess(least, least.held_bytes, known.held);
    const int64_t unseen = held != 0 ? held : excess(least, least.mapped_bytes, known.mapped);
    if (unseen != 0)
        nmt_snapshot_warn(snapshot,
                          "At %s the process held %s of private memory, and at least %s of %s is "
                          "in no figure of nmt's. %s In `nmt rss %d` it is the remainder, or the "
                          "allocator's pages with no live block; `nmt map` has the addresses.",
                          nmt_date(snapshot->taken_unix_ns).text,
                          nmt_bytes(least.held_bytes, NMT_SCALE_AUTO).text,
                          nmt_bytes(unseen, NMT_SCALE_AUTO).text,
                          held != 0 ? "that" : "what it had mapped", advice_for(snapshot), pid);
}
