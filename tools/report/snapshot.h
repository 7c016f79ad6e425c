/* The snapshot: one process's memory at one moment, symbolised. Every format renders this model,
 * whether it came from a ledger, a recording or a diff.
 *
 * - Text is never NULL, and is interned: within a snapshot, equal text has one address. It is
 *   untrusted: any bytes but NUL, not always UTF-8.
 * - Every index is in range, and every parent's index is below its child's.
 * - Values are signed, since a diff holds changes. Damaged input can give any value, but the sum
 *   of one metric's magnitudes over all sites fits in 63 bits. */
#ifndef NMT_REPORT_SNAPSHOT_H
#define NMT_REPORT_SNAPSHOT_H

#include "ledger/layout.h"
#include "report/collections.h"
#include "report/process_id.h"
#include "stack.h"

#include <nmt/snapshot.h>
#include <sys/types.h>

enum nmt_metric {
    NMT_METRIC_LIVE_BYTES,
    NMT_METRIC_LIVE_BLOCKS,
    NMT_METRIC_TOTAL_BYTES, /* ever allocated */
    NMT_METRIC_TOTAL_BLOCKS,
    NMT_METRIC_AT_PEAK, /* the live bytes when the whole heap was at its peak */
    /* Not every snapshot has these three: see nmt_snapshot_has_metric(). */
    NMT_METRIC_LOST_BYTES, /* live, and out of the program's reach */
    NMT_METRIC_LOST_BLOCKS,
    NMT_METRIC_TEMPORARY, /* blocks whose free was their thread's next use of the heap */
    NMT_METRIC_RESERVED,
    NMT_METRIC_COMMITTED,
    NMT_METRICS,
    NMT_HEAP_METRICS = NMT_METRIC_RESERVED,
    NMT_INHERITED_METRICS = NMT_METRIC_AT_PEAK + 1, /* those that a fork child takes over */
};

static inline bool nmt_metric_is_count(enum nmt_metric metric)
{
    return metric == NMT_METRIC_LIVE_BLOCKS || metric == NMT_METRIC_TOTAL_BLOCKS ||
           metric == NMT_METRIC_LOST_BLOCKS || metric == NMT_METRIC_TEMPORARY;
}

static inline bool nmt_metric_is_lost(enum nmt_metric metric)
{
    return metric == NMT_METRIC_LOST_BYTES || metric == NMT_METRIC_LOST_BLOCKS;
}

static inline bool nmt_metric_is_mapped(enum nmt_metric metric)
{
    return metric == NMT_METRIC_RESERVED || metric == NMT_METRIC_COMMITTED;
}

enum nmt_process_state {
    NMT_PROCESS_RUNNING,
    NMT_PROCESS_EXITED,
    NMT_PROCESS_KILLED, /* or, unless its signal is known, exited by a raw system call */
};

#define NMT_UNKNOWN (-1)

struct nmt_process {
    nmt_process_id id;        /* what users see, and give to --process */
    uint32_t pid, parent_pid; /* each in its own PID namespace; parent_pid is 0 if unknown */
    uint64_t pid_namespace, parent_namespace, start_ticks;
    int64_t started_unix_ns;
    uint64_t family; /* as in the ledger's header; 0 if unknown */
    const char *executable, *command;
    const char *title;     /* what it has since made of its command, as ps shows it; or "" */
    const char *allocator; /* the path of the module that implements malloc */
    nmt_level level;
    uint32_t depth;
    uint32_t sample_bytes; /* the mean gap between samples; 0 if no site is an estimate */
    uint32_t flags;        /* enum nmt_ledger_flag */
    enum nmt_process_state state;
    int exit_status, signal; /* NMT_UNKNOWN, unless `nmt run` saw it end in that way */
};

static inline const char *nmt_process_title(const struct nmt_process *process)
{
    return *process->title != '\0' ? process->title : process->command;
}

/* One source-level frame. A return address in inlined code yields several. */
struct nmt_frame {
    const char *function; /* bare and qualified; "module+0xoffset" if it has no name */
    const char *file;     /* "" if unknown */
    const char *module;   /* a path */
    const char *build_id; /* hexadecimal, or "" */
    uint64_t offset;      /* the return address, as a virtual address in the module's file */
    uint32_t line;        /* 0 if unknown */
    bool named;
    bool inlined; /* into the next frame outwards */
};

#define NMT_GENERATED_MODULE "[generated]" /* code that no file holds */

/* A stack is the index of its innermost node; parents lead outwards. Node 0 is the empty stack,
 * and has no frame. No two nodes have the same parent and frame. */
struct nmt_node {
    uint32_t parent, frame;
};
#define NMT_EMPTY_STACK 0

/* Index 0 is the root, whose path is "". Every figure includes the descendants'. */
struct nmt_category_row {
    const char *path;
    uint32_t parent;
    bool is_transient; /* known only of a ledger */
    int64_t values[NMT_METRICS];
    int64_t peak_bytes, peak_committed_bytes;
    int64_t arenas, arena_bytes, arena_peak_bytes; /* lie inside blocks or regions */
    /* With NMT_LEDGER_COUNTS_INHERITED, the part of the above that came by a fork. A summary has it
     * only for a member of a tree. */
    int64_t inherited[NMT_INHERITED_METRICS], inherited_arena_bytes;
};

/* No two sites have the same category, stack and end. Memory that has no stack is in a site with
 * NMT_EMPTY_STACK, so with has_detail the sites add up to the root category, unless they are
 * estimates. */
struct nmt_site {
    uint32_t category, stack;
    enum nmt_stack_end end;
    int64_t values[NMT_METRICS];
    int64_t peak_committed_bytes;
    float variances[NMT_HEAP_METRICS]; /* 0 where a value is exact. They add up as values do. */
};

/* What tells a site from the others, in one register: making and copying whole sites would double
 * the time of a loop over all of them. */
struct nmt_site_key {
    uint64_t category : 29, stack : 32, end : 3;
};

/* A part of a site's figures that came by a fork. A site may have several. */
struct nmt_inherited_part {
    uint32_t site;
    int64_t values[NMT_INHERITED_METRICS];
};

/* The true value lies within this much of an estimate 95 times in 100. */
int64_t nmt_error_of(const float variances[NMT_HEAP_METRICS], enum nmt_metric metric);
void nmt_add_variances(float sums[NMT_HEAP_METRICS], const float variances[NMT_HEAP_METRICS]);

/* The live blocks of a site that are of one size range: see sizes.h. A pair may come twice. */
struct nmt_size_row {
    uint32_t site, range;
    int64_t live_bytes, live_blocks;
    bool is_inherited; /* they came by a fork */
};
typedef NMT_ARRAY(struct nmt_size_row) nmt_size_rows;

/* Where the blocks that have one ticket are counted. */
struct nmt_origin {
    uint32_t site; /* or NMT_NO_ROW */
    float weight;  /* how many blocks each stands for: above 1 in a sample */
    uint32_t category;
};

struct nmt_thread_row {
    const char *name;
    uint32_t tid;          /* 0 in a row that sums ended threads */
    uint32_t exited_count; /* how many it sums */
    int64_t allocated_bytes, allocated_blocks, freed_bytes, freed_blocks;
};

/* The stacks of the live threads that one call stack created. */
struct nmt_thread_stacks {
    uint32_t category, stack;
    int64_t threads, reserved_bytes;
    int64_t touched_bytes; /* meaningful only if has_touched_bytes */
};

struct nmt_region_row {
    uint64_t base, bytes;
    uint32_t space, category;
    uint32_t reserve_stack, commit_stack;
    enum nmt_region_use use;
    bool committed;
    bool is_inherited, is_commit_inherited; /* reserved, and committed, before a fork */
};

/* Addresses whose pages are the same in every process that maps them: shared memory, or a file. */
struct nmt_shared_range {
    uint64_t base, bytes;
    uint64_t object, offset; /* a hash of what is mapped, and where in it base lies */
};

/* Index 0, if there is any, is the process's address space, whose name is "". Only that one counts
 * in categories and sites. */
struct nmt_space_row {
    const char *name;
    int64_t reserved_bytes, committed_bytes, peak_committed_bytes;
};

struct nmt_timeline_point {
    int64_t unix_ns;
    int64_t live_bytes, live_blocks, reserved_bytes, committed_bytes;
};

#define NMT_MAX_TIMELINE_POINTS 128

/* A site whose live and committed bytes together grew steadily over the timeline. */
struct nmt_growth {
    uint32_t site;
    int64_t grown_bytes, bytes_per_second;
    int64_t bytes[NMT_MAX_TIMELINE_POINTS]; /* at each point */
};

/* The live and committed bytes, at each point of the timeline, of a site that made it move. */
struct nmt_history {
    uint32_t site;
    int64_t bytes[NMT_MAX_TIMELINE_POINTS];
};

/* The blocks of a site that are lost directly, and those of any site that are lost through them. Of
 * a cycle that nothing else points to, one block counts as lost directly. These are never
 * estimates: blocks that were not sampled are in a site with NMT_EMPTY_STACK. */
struct nmt_leak {
    uint32_t site;
    int64_t direct_bytes, direct_blocks, indirect_bytes, indirect_blocks;
    int64_t cycles;
};

/* Blocks of a site that the program can reach, and the shortest way to them. */
struct nmt_holder_row {
    const char *root; /* that points to them; or "", and the blocks of parent do */
    uint32_t parent, site;
    int64_t bytes, blocks;
};

/* Another process in the same recording. `--process PID` selects it. */
struct nmt_other_process {
    nmt_process_id id;
    uint32_t pid, parent_pid;
    const char *command;
    int64_t live_bytes, peak_bytes;
};

/* One process of a tree. Its figures are those that the tree counts under it. */
struct nmt_member {
    nmt_process_id id;
    uint32_t parent_pid; /* of one that runs, as the reader saw it */
    uint64_t start_ticks;
    enum nmt_process_state state;
    const char *title;
    int64_t live_bytes, peak_bytes, total_bytes, committed_bytes;
    int64_t inherited_bytes; /* live in it too, but not counted under it */
    int64_t shared_bytes;    /* committed in it too, likewise */
};

/* What a row of a diff held in the earlier snapshot. Add the change to get the later value. */
struct nmt_before {
    int64_t values[NMT_METRICS];
};

struct nmt_snapshot {
    struct nmt_process process;
    int64_t taken_unix_ns;
    int64_t losses[NMT_LOSS_KINDS];
    int64_t own_bytes, ledger_bytes; /* nmt's cost: private memory, and the shared file */
    int64_t inherited_own_bytes;     /* the part of the first that came by a fork */
    int64_t allocator_reserved_bytes, allocator_committed_bytes;      /* malloc's own mappings */
    int64_t stack_threads, stack_reserved_bytes, stack_touched_bytes; /* of all threads */
    bool has_touched_bytes;                                           /* the process was alive */
    bool has_lost;                                                    /* it was scanned for leaks */
    bool has_temporary;               /* it was tracked at detail level */
    bool is_only_in_memory;           /* the live process had no whole ledger file */
    NMT_ARRAY(const char *) warnings; /* sentences for every report, such as a changed binary */

    NMT_ARRAY(struct nmt_category_row) categories; /* never empty */
    NMT_ARRAY(struct nmt_thread_row) threads;
    NMT_ARRAY(struct nmt_space_row) spaces;

    bool has_detail; /* these were read; otherwise they are empty, but for node 0 */
    NMT_ARRAY(struct nmt_frame) frames;
    NMT_ARRAY(struct nmt_node) nodes;
    NMT_ARRAY(struct nmt_site) sites; /* in no order */
    bool has_sizes;                   /* all live blocks were counted by size */
    nmt_size_rows sizes;
    NMT_ARRAY(struct nmt_thread_stacks) thread_stacks;
    NMT_ARRAY(struct nmt_leak) leaks;         /* these two with has_lost, but not in a diff */
    NMT_ARRAY(struct nmt_holder_row) holders; /* each site's largest, and those on the way there */
    NMT_ARRAY(struct nmt_inherited_part) inherited_parts;
    /* A member of a tree has these two in a summary as well. */
    NMT_ARRAY(struct nmt_region_row) regions;         /* by space, then base */
    NMT_ARRAY(struct nmt_shared_range) shared_ranges; /* by base; only if the process ran */
    /* Unless NULL, frames and nodes are that snapshot's, and last until it next changes. */
    const struct nmt_snapshot *stack_owner;

    /* For looking into a live process; no recording or diff has them. */
    uint64_t header_address;              /* of its tables */
    NMT_ARRAY(struct nmt_origin) origins; /* with has_detail: see nmt_snapshot_origin() */

    NMT_ARRAY(struct nmt_timeline_point) timeline; /* oldest first */
    NMT_ARRAY(struct nmt_growth) growth;           /* fastest first */
    NMT_ARRAY(struct nmt_history) histories;
    NMT_ARRAY(struct nmt_other_process) others;
    /* Unless empty, this is a tree: the sum of these processes, with no regions. process is the
     * first of them, and each peak is an upper bound. */
    NMT_ARRAY(struct nmt_member) members;
    bool is_partial; /* a tracked member could not be read, or does not count all of its memory */

    bool is_diff; /* figures are changes since baseline_unix_ns; there are no regions */
    int64_t baseline_unix_ns;
    NMT_ARRAY(struct nmt_before) categories_before, sites_before; /* parallel to those arrays */

    /* For the functions below. */
    struct nmt_texts texts;
    struct nmt_row_index category_index, frame_index, node_index, site_index, thread_stacks_index;
    uint32_t next_site; /* a guess: those that are added again tend to come in the same order */
    uint64_t site_magnitudes[NMT_METRICS];
    bool out_of_memory;
};

/* Whether it is a tree whose live and mapped bytes may never have been held at one time. */
static inline bool nmt_snapshot_sums_ended(const struct nmt_snapshot *snapshot)
{
    const struct nmt_category_row *all = &snapshot->categories.at[0];
    return snapshot->members.count > 1 && !snapshot->is_diff &&
           (all->values[NMT_METRIC_LIVE_BYTES] > all->peak_bytes ||
            all->values[NMT_METRIC_COMMITTED] > all->peak_committed_bytes);
}

/* A metric that was not measured is 0 in every row, and no format shows it. */
static inline bool nmt_snapshot_has_metric(const struct nmt_snapshot *snapshot,
                                           enum nmt_metric metric)
{
    if (nmt_metric_is_lost(metric))
        return snapshot->has_lost;
    return metric != NMT_METRIC_TEMPORARY || snapshot->has_temporary;
}

/* A snapshot with the root category and the empty stack, or NULL. */
struct nmt_snapshot *nmt_snapshot_new(void);
void nmt_snapshot_destroy(struct nmt_snapshot *snapshot);
/* Leaves what a summary has. Nothing may be added to it afterwards. */
void nmt_snapshot_drop_detail(struct nmt_snapshot *snapshot);

/* These find or add. When memory runs out they set out_of_memory and return something harmless,
 * so a builder checks once, at its end. */
const char *nmt_snapshot_text(struct nmt_snapshot *snapshot, const char *text);
uint32_t nmt_snapshot_frame(struct nmt_snapshot *snapshot, const struct nmt_frame *frame);
uint32_t nmt_snapshot_node(struct nmt_snapshot *snapshot, uint32_t parent, uint32_t frame);
/* The category with this path; a new one goes under parent. */
uint32_t nmt_snapshot_category(struct nmt_snapshot *snapshot, const char *path, uint32_t parent);
uint32_t nmt_snapshot_site(struct nmt_snapshot *snapshot, struct nmt_site_key key);
/* NMT_NO_ROW if there is none. */
uint32_t nmt_snapshot_find_site(const struct nmt_snapshot *snapshot, struct nmt_site_key key);
void nmt_snapshot_prefetch_site(const struct nmt_snapshot *snapshot, struct nmt_site_key key);
/* variances is NULL for exact values. */
void nmt_snapshot_add_to_site(struct nmt_snapshot *snapshot, uint32_t row,
                              const int64_t values[NMT_METRICS], const float *variances);
/* Adds site's figures to the site with the same key, and returns the index of that. */
uint32_t nmt_snapshot_add_site(struct nmt_snapshot *snapshot, const struct nmt_site *site);
void nmt_snapshot_add_thread_stacks(struct nmt_snapshot *snapshot,
                                    const struct nmt_thread_stacks *stacks);
void nmt_snapshot_warn(struct nmt_snapshot *snapshot, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Shows the owner's frames and nodes, as they are now, in place of the snapshot's own. */
void nmt_snapshot_borrow_stacks(struct nmt_snapshot *snapshot, const struct nmt_snapshot *owner);

/* The categories come first, whatever the bank of their tickets. */
static inline uint32_t nmt_origin_index(nmt_ticket ticket)
{
    return ticket < NMT_FIRST_SITE ? nmt_category_of_ticket(ticket)
                                   : ticket - NMT_FIRST_SITE + NMT_BANK_TICKETS;
}

static inline struct nmt_origin nmt_snapshot_origin(const struct nmt_snapshot *snapshot,
                                                    nmt_ticket ticket)
{
    const uint32_t index = nmt_origin_index(ticket);
    return index < snapshot->origins.count ? snapshot->origins.at[index]
                                           : (struct nmt_origin){NMT_NO_ROW, 1, NMT_ALL};
}

/* Copies stacks from one snapshot into another, each shared part once. Set from, to and perhaps
 * adapt, and zero the rest. */
struct nmt_stack_copier {
    const struct nmt_snapshot *from;
    struct nmt_snapshot *to;
    void (*adapt)(struct nmt_frame *frame, void *context);
    void *context;
    uint32_t *nodes, *frames; /* the copy's index plus one */
    NMT_ARRAY(uint32_t) pending;
};
uint32_t nmt_copy_frame(struct nmt_stack_copier *copier, uint32_t frame);
uint32_t nmt_copy_stack(struct nmt_stack_copier *copier, uint32_t stack);
void nmt_stack_copier_free(struct nmt_stack_copier *copier);

/* Appends a row to one of the snapshot's arrays. */
#define nmt_snapshot_push(snapshot, array, ...)                                                    \
    ((void)((snapshot)->out_of_memory |= !nmt_array_push(&(snapshot)->array, __VA_ARGS__)))

#endif
