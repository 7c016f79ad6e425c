/* The kernel says how much private memory the process holds. Against that stands the most that all
 * known memory could take if every page of it were resident, so the excess is a lower bound. Most
 * processes are cleared by the snapshot's totals, and only the rest have their mappings listed. */
#include "report/live/unseen.h"

#include "report/format/units.h"
#include "report/live/landmarks.h"
#include "report/proc.h"

enum {
    LEAST_UNSEEN_BYTES = 32 << 20,
    LEAST_MEASURED_BYTES = 1 << 20,
    MOST_MEASURED_BYTES = 1 << 30, /* more would slow a summary */
    BLOCK_OVERHEAD_BYTES = 32,     /* the most that glibc adds to a small block */
    MOST_PEAKS_KEPT = 8,           /* by one of its arenas, through overhead and fragmentation */
};

/* Figures from the process may have any value, so sums of them are floating. */
static double heap_value(const struct nmt_snapshot *snapshot, enum nmt_metric metric)
{
    return (double)snapshot->categories.at[NMT_ALL].values[metric];
}

/* By the peaks, since memory is counted out before the kernel has taken it back. */
static double most_counted_bytes(const struct nmt_snapshot *snapshot)
{
    const struct nmt_category_row *all = &snapshot->categories.at[NMT_ALL];
    const double heap = (double)all->peak_bytes +
                        heap_value(snapshot, NMT_METRIC_LIVE_BLOCKS) * BLOCK_OVERHEAD_BYTES;
    return NMT_MAX(heap, (double)snapshot->allocator_committed_bytes) +
           (double)all->peak_committed_bytes +
           (double)(snapshot->has_touched_bytes ? snapshot->stack_touched_bytes
                                                : snapshot->stack_reserved_bytes);
}

/* The most that the blocks which nmt has seen could have left in so many heaps of glibc's. */
static double most_kept_bytes(const struct nmt_snapshot *snapshot, unsigned heaps)
{
    const double ever = heap_value(snapshot, NMT_METRIC_TOTAL_BYTES) +
                        heap_value(snapshot, NMT_METRIC_TOTAL_BLOCKS) * BLOCK_OVERHEAD_BYTES;
    const double peaks =
        (double)snapshot->categories.at[NMT_ALL].peak_bytes * MOST_PEAKS_KEPT * heaps;
    return NMT_MIN(ever, peaks);
}

/* Programs declare tables that they hardly use, and those would hide as much that is unseen. */
static uint64_t most_bytes_in(const struct nmt_landmark *landmark, struct nmt_pages *pages)
{
    const uint64_t bytes = landmark->end - landmark->start;
    if (landmark->kind != NMT_LANDMARK_STATIC_DATA || bytes < LEAST_MEASURED_BYTES ||
        bytes > MOST_MEASURED_BYTES)
        return bytes;
    return nmt_pages_bytes(pages, (struct nmt_range){landmark->start, landmark->end},
                           NMT_PAGE_TOUCHED);
}

static double most_landmark_bytes(const struct nmt_snapshot *snapshot,
                                  const nmt_landmarks *landmarks, struct nmt_pages *pages)
{
    double bytes[NMT_LANDMARK_KINDS] = {0};
    unsigned heaps = 0;
    NMT_EACH (landmark, *landmarks) {
        bytes[landmark->kind] += (double)most_bytes_in(landmark, pages);
        heaps += landmark->kind == NMT_LANDMARK_BRK_HEAP || landmark->kind == NMT_LANDMARK_ARENA;
    }
    const double in_heaps = bytes[NMT_LANDMARK_BRK_HEAP] + bytes[NMT_LANDMARK_ARENA];
    const double fixed =
        bytes[NMT_LANDMARK_STATIC_DATA] + bytes[NMT_LANDMARK_OWN] + bytes[NMT_LANDMARK_MAIN_STACK];
    /* A child's figures start from what was live, but it also inherits the free blocks, and the
     * stacks of threads that it does not have. */
    if (snapshot->process.flags & NMT_LEDGER_FORKED)
        return fixed + in_heaps + bytes[NMT_LANDMARK_THREAD_STACK];
    return fixed + NMT_MIN(in_heaps, most_kept_bytes(snapshot, heaps));
}

/* False if the mappings cannot be read. */
static bool add_landmarks(const struct nmt_snapshot *snapshot, pid_t live_thread, double *known)
{
    struct nmt_pages pages;
    struct nmt_mappings mappings = {0};
    nmt_landmarks landmarks = {0};
    const bool is_read =
        nmt_pages_open(&pages, live_thread) &&
        nmt_mappings_read(&mappings, live_thread, NMT_MAPPINGS_LISTED) &&
        nmt_landmarks_find(&landmarks, &mappings, &pages, snapshot->header_address);
    *known += most_landmark_bytes(snapshot, &landmarks, &pages);
    free(landmarks.at);
    nmt_mappings_free(&mappings);
    nmt_pages_close(&pages);
    return is_read;
}

static bool is_far_above(int64_t held, double known)
{
    return (double)held - known >= (double)NMT_MAX(LEAST_UNSEEN_BYTES, held / 4);
}

void nmt_warn_of_unseen_memory(struct nmt_snapshot *snapshot, pid_t pid, int64_t held)
{
    /* Each of these has a note of its own. */
    if (snapshot->process.level == NMT_LEVEL_OFF ||
        snapshot->process.flags & (NMT_LEDGER_ATTACHED | NMT_LEDGER_HEAP_HIDDEN))
        return;
    double known = most_counted_bytes(snapshot);
    if (known < 0 || !is_far_above(held, known + (double)snapshot->own_bytes))
        return;
    const pid_t live_thread = nmt_proc_live_thread(pid);
    if (!add_landmarks(snapshot, live_thread, &known))
        return;
    const int64_t held_now = nmt_proc_private_bytes(live_thread);
    held = NMT_MIN(held, held_now); /* its heaps may have shrunk meanwhile */
    if (!is_far_above(held, known))
        return;
    nmt_snapshot_warn(
        snapshot,
        "At %s the process held %s of private memory, and at least %s of that is in no figure "
        "here. %s `nmt rss %d` measures it, and `nmt map %d` gives the addresses.",
        nmt_date(snapshot->taken_unix_ns).text, nmt_bytes(held, NMT_SCALE_AUTO).text,
        nmt_bytes(held - (int64_t)known, NMT_SCALE_AUTO).text,
        snapshot->process.flags & NMT_LEDGER_PRELOADED
            ? "It came by raw system calls, as a Go runtime's does, or by calls to an allocator "
              "that pass nmt's hooks by."
            : "A linked program counts only what it reports, or what follows nmt_track_process(); "
              "`nmt run` tracks it all.",
        pid, pid);
}
