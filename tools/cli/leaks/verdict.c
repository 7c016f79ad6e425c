/* From the graph to the snapshot: the metric lost, the table of leaks, the holders and the notes.
 */
#include "leaks/root_names.h"
#include "leaks/search.h"
#include "leaks/suppressions.h"
#include "report/files.h"
#include "report/format/units.h"
#include "report/progress.h"

#include <math.h>

struct sum {
    int64_t bytes, blocks;
    nmt_ticket ticket; /* of one of them, if they are lost */
};

struct root {
    const char *name;
    uint32_t chain;
};

struct judge {
    struct leak_scan *scan;
    struct nmt_snapshot *snapshot;
    struct leak_search search;
    NMT_ARRAY(struct root) roots; /* by chain */
    struct nmt_row_index root_index, leak_index;
    uint32_t first_spared_chain;
    struct sum suppressed, inherited;
};

static void *allocate(struct judge *judge, size_t count, size_t item_bytes)
{
    void *items = calloc(count + 1, item_bytes);
    judge->snapshot->out_of_memory |= items == NULL;
    return items;
}

/* Tickets that mean the same have one index, which is at most the count of origins. */
static size_t index_of(const struct judge *judge, nmt_ticket ticket)
{
    return NMT_MIN(nmt_origin_index(ticket), judge->snapshot->origins.count);
}

/* A block that has no stack gets the site of its category, which may be new. */
static uint32_t site_of(struct judge *judge, nmt_ticket ticket)
{
    const struct nmt_origin origin = nmt_snapshot_origin(judge->snapshot, ticket);
    return origin.site != NMT_NO_ROW
               ? origin.site
               : nmt_snapshot_add_site(judge->snapshot,
                                       &(struct nmt_site){.category = origin.category});
}

static uint32_t root_named(struct judge *judge, const char *name)
{
    const uint64_t hash = nmt_hash_word(0, (uintptr_t)name);
    NMT_EACH_MATCH (row, &judge->root_index, hash) {
        if (judge->roots.at[row].name == name)
            return judge->roots.at[row].chain;
    }
    const struct root root = {name, leak_search_add_root(&judge->search)};
    judge->snapshot->out_of_memory |=
        !nmt_array_push(&judge->roots, root) ||
        !nmt_row_index_add(&judge->root_index, hash, judge->roots.count - 1);
    return root.chain;
}

/* A variable tells more than a frame that happens to have a pointer, and that more than the rest.
 */
static int rank_of(enum leak_root_kind kind)
{
    return (kind > LEAK_ROOT_THREAD_LOCAL) + (kind > LEAK_ROOT_REGION);
}

static void reach_from_roots(struct judge *judge)
{
    const struct leak_seed *last = NULL;
    uint64_t end = 0;
    uint32_t root = 0;
    NMT_EACH (seed, judge->scan->seeds) {
        if (last != NULL && rank_of(seed->kind) != rank_of(last->kind))
            leak_search_run(&judge->search);
        if (last == NULL || seed->kind != last->kind || seed->owner != last->owner ||
            seed->address >= end)
            root = root_named(judge, leak_root_name(judge->scan, judge->snapshot, seed, &end));
        leak_search_seed(&judge->search, root, seed->block);
        last = seed;
    }
    leak_search_run(&judge->search);
}

typedef bool frame_test(const struct nmt_snapshot *snapshot, const struct nmt_frame *frame);

/* Such a library may free through its own entry points, which nmt does not count. */
static bool is_in_allocator(const struct nmt_snapshot *snapshot, const struct nmt_frame *frame)
{
    return strcmp(frame->module, snapshot->process.allocator) == 0;
}

static bool is_suppressed(const struct nmt_snapshot *snapshot, const struct nmt_frame *frame)
{
    (void)snapshot;
    return leak_is_suppressed(frame);
}

static struct sum sum_lost(const struct leak_graph *graph)
{
    struct sum sum = {0};
    for (size_t block = 0; block < graph->index.blocks.count; block++) {
        if (!leak_is_reached(graph, block)) {
            sum.bytes += (int64_t)leak_block(&graph->index, block).bytes;
            sum.blocks++;
        }
    }
    return sum;
}

typedef bool ticket_test(const struct judge *judge, nmt_ticket ticket, const void *context);

/* Spares the lost blocks that pass the test and, as LeakSanitizer does, all that they point to. */
static struct sum spare(struct judge *judge, ticket_test *test, const void *context)
{
    const struct leak_graph *graph = &judge->scan->graph;
    const struct sum before = sum_lost(graph);
    for (uint32_t block = 0; block < graph->index.blocks.count; block++) {
        if (!leak_is_reached(graph, block) &&
            test(judge, leak_block_ticket(&graph->index, block), context))
            leak_search_seed(&judge->search, judge->first_spared_chain, block);
    }
    leak_search_run(&judge->search);
    const struct sum after = sum_lost(graph);
    return (struct sum){.bytes = before.bytes - after.bytes,
                        .blocks = before.blocks - after.blocks};
}

static bool is_inherited(const struct judge *judge, nmt_ticket ticket, const void *unused)
{
    (void)unused;
    return nmt_ticket_is_inherited(&judge->scan->header, ticket);
}

static bool has_marked_stack(const struct judge *judge, nmt_ticket ticket, const void *marks)
{
    const uint32_t site = nmt_snapshot_origin(judge->snapshot, ticket).site;
    return site != NMT_NO_ROW && ((const bool *)marks)[judge->snapshot->sites.at[site].stack];
}

static struct sum spare_by_frame(struct judge *judge, frame_test *test)
{
    const struct nmt_snapshot *snapshot = judge->snapshot;
    bool *stacks = allocate(judge, snapshot->nodes.count + snapshot->frames.count, sizeof *stacks);
    if (stacks == NULL)
        return (struct sum){0};
    bool *frames = stacks + snapshot->nodes.count;
    for (size_t i = 0; i < snapshot->frames.count; i++)
        frames[i] = test(snapshot, &snapshot->frames.at[i]);
    for (size_t i = 1; i < snapshot->nodes.count; i++)
        stacks[i] = stacks[snapshot->nodes.at[i].parent] || frames[snapshot->nodes.at[i].frame];
    const struct sum spared = spare(judge, has_marked_stack, stacks);
    free(stacks);
    return spared;
}

static void reach_from_spared(struct judge *judge)
{
    const struct nmt_process *process = &judge->snapshot->process;
    judge->first_spared_chain = leak_search_add_root(&judge->search);
    if (process->allocator[0] != '\0' && strcmp(process->allocator, process->executable) != 0 &&
        !nmt_has_prefix(basename(process->allocator), "libc.so") &&
        !nmt_has_prefix(basename(process->allocator), "ld-musl-"))
        spare_by_frame(judge, is_in_allocator);
    if (leak_has_suppressions())
        judge->suppressed = spare_by_frame(judge, is_suppressed);
    if (judge->scan->request.spares_inherited &&
        judge->scan->header.flags & NMT_LEDGER_COUNTS_INHERITED)
        judge->inherited = spare(judge, is_inherited, NULL);
}

/* At the sampled level the blocks that have a stack stand for those that have none, as they do for
 * the other metrics. */
static void add_lost(struct judge *judge, struct sum sum)
{
    struct nmt_snapshot *snapshot = judge->snapshot;
    const struct nmt_origin origin = nmt_snapshot_origin(snapshot, sum.ticket);
    for (uint32_t row = origin.category;; row = snapshot->categories.at[row].parent) {
        snapshot->categories.at[row].values[NMT_METRIC_LOST_BYTES] += sum.bytes;
        snapshot->categories.at[row].values[NMT_METRIC_LOST_BLOCKS] += sum.blocks;
        if (row == NMT_ALL)
            break;
    }
    if (sum.ticket < NMT_FIRST_SITE && snapshot->process.level == NMT_LEVEL_SAMPLED)
        return;
    struct nmt_site site = {.category = origin.category};
    if (origin.site != NMT_NO_ROW) {
        site.stack = snapshot->sites.at[origin.site].stack;
        site.end = snapshot->sites.at[origin.site].end;
    }
    const double weight = origin.weight, bytes = (double)sum.bytes, blocks = (double)sum.blocks;
    site.values[NMT_METRIC_LOST_BYTES] = llround(bytes * weight);
    site.values[NMT_METRIC_LOST_BLOCKS] = llround(blocks * weight);
    site.variances[NMT_METRIC_LOST_BYTES] = (float)(bytes * bytes / blocks * weight * (weight - 1));
    site.variances[NMT_METRIC_LOST_BLOCKS] = (float)(blocks * weight * (weight - 1));
    nmt_snapshot_add_site(snapshot, &site);
}

/* Returns the sums of the chains, or NULL. */
static struct sum *add_up(struct judge *judge)
{
    const struct leak_graph *graph = &judge->scan->graph;
    const size_t tickets = judge->snapshot->origins.count;
    struct sum *held = allocate(judge, judge->search.chains.count, sizeof *held);
    struct sum *lost = allocate(judge, tickets, sizeof *lost);
    const size_t count = held != NULL && lost != NULL ? graph->index.blocks.count : 0;
    for (size_t i = 0; i < count;) { /* neighbours often have the same mark, and so the same sum */
        const uint32_t mark = graph->index.nodes.at[i].mark;
        const nmt_ticket ticket = leak_block_ticket(&graph->index, i);
        struct sum *sum = leak_is_reached(graph, i) ? &held[mark] : &lost[index_of(judge, ticket)];
        struct sum run = {sum->bytes, sum->blocks, ticket};
        for (; i < count && graph->index.nodes.at[i].mark == mark; i++, run.blocks++)
            run.bytes += (int64_t)leak_block(&graph->index, i).bytes;
        *sum = run;
    }
    for (size_t i = 0; lost != NULL && i <= tickets; i++)
        if (lost[i].blocks != 0)
            add_lost(judge, lost[i]);
    free(lost);
    return held;
}

static void add_group(void *context, const struct leak_group *group)
{
    struct judge *judge = context;
    struct nmt_snapshot *snapshot = judge->snapshot;
    const struct leak_block leader = leak_block(&judge->scan->graph.index, group->leader);
    const uint32_t site =
        site_of(judge, leak_block_ticket(&judge->scan->graph.index, group->leader));
    const uint64_t hash = nmt_hash_word(0, site);
    size_t found = snapshot->leaks.count;
    NMT_EACH_MATCH (row, &judge->leak_index, hash)
        found = snapshot->leaks.at[row].site == site ? row : found;
    if (found == snapshot->leaks.count) {
        nmt_snapshot_push(snapshot, leaks, (struct nmt_leak){.site = site});
        snapshot->out_of_memory =
            snapshot->out_of_memory || !nmt_row_index_add(&judge->leak_index, hash, found);
    }
    if (snapshot->out_of_memory)
        return;
    struct nmt_leak *leak = &snapshot->leaks.at[found];
    leak->direct_bytes += (int64_t)leader.bytes;
    leak->direct_blocks++;
    leak->indirect_bytes += group->indirect_bytes;
    leak->indirect_blocks += group->indirect_blocks;
    leak->cycles += group->is_cycle;
}

/* Keeps for each ticket the chain that holds the most of it, and the chains on the way there. */
static void add_holders(struct judge *judge, const struct sum *held)
{
    struct nmt_snapshot *snapshot = judge->snapshot;
    const struct leak_chain *chains = judge->search.chains.at;
    const uint32_t count = judge->first_spared_chain;
    const size_t tickets = snapshot->origins.count;
    uint32_t *heaviest = allocate(judge, tickets, sizeof *heaviest); /* chain 0 is a root */
    uint32_t *rows = allocate(judge, count, sizeof *rows);           /* or a root's index */
    bool *kept = allocate(judge, count, sizeof *kept);
    for (uint32_t chain = 0; !snapshot->out_of_memory && chain < count; chain++) {
        uint32_t *best = &heaviest[index_of(judge, chains[chain].ticket)];
        if (held[chain].blocks > 0 && (*best == 0 || held[chain].bytes > held[*best].bytes))
            *best = chain;
    }
    for (size_t ticket = 0; !snapshot->out_of_memory && ticket <= tickets; ticket++)
        for (uint32_t chain = heaviest[ticket]; count > 0 && !kept[chain];
             chain = chains[chain].parent)
            kept[chain] = true;
    for (uint32_t chain = 0, roots = 0; !snapshot->out_of_memory && chain < count; chain++) {
        const uint32_t parent = chains[chain].parent;
        rows[chain] = parent == chain ? roots++ : (uint32_t)snapshot->holders.count;
        if (parent == chain || !kept[chain])
            continue;
        const bool is_first = chains[parent].parent == parent;
        nmt_snapshot_push(snapshot, holders,
                          (struct nmt_holder_row){is_first ? judge->roots.at[rows[parent]].name
                                                           : nmt_snapshot_text(snapshot, ""),
                                                  is_first ? 0 : rows[parent],
                                                  site_of(judge, chains[chain].ticket),
                                                  held[chain].bytes, held[chain].blocks});
    }
    free(kept);
    free(rows);
    free(heaviest);
}

static void warn_of_doubts(const struct leak_scan *scan, struct nmt_snapshot *snapshot)
{
    const uint64_t unreadable_bytes = atomic_load(&scan->memory.unreadable_bytes);
    if (scan->modules.hiding_runtime != NULL)
        nmt_snapshot_warn(snapshot,
                          "The verdict is unsure: the process runs %s, which can keep a pointer in "
                          "a form that no scan recognises. Trust the leaks that grow from one scan "
                          "to the next.",
                          scan->modules.hiding_runtime);
    if (scan->async_io != NULL)
        nmt_snapshot_warn(snapshot,
                          "The verdict is unsure: the process uses %s, so the kernel may have the "
                          "only pointer to the block of a request that is under way.",
                          scan->async_io);
    if (scan->memory.running_bytes != 0)
        nmt_snapshot_warn(snapshot,
                          "The verdict is unsure if the process moves pointers out of its shared "
                          "memory: %s of that was read while it ran. --no-fork reads it all during "
                          "the stop.",
                          nmt_bytes((int64_t)scan->memory.running_bytes, NMT_SCALE_AUTO).text);
    if (unreadable_bytes != 0)
        nmt_snapshot_warn(snapshot,
                          "The verdict is unsure: %s of the process's memory could not be read.",
                          nmt_bytes((int64_t)unreadable_bytes, NMT_SCALE_AUTO).text);
    if (scan->header.losses[NMT_LOSS_UNSEEN_FREES] != 0)
        nmt_snapshot_warn(snapshot, "The verdict is unsure: the process frees some blocks past "
                                    "nmt, and those count as lost.");
    if (leak_has_suppressions() && snapshot->process.level != NMT_LEVEL_DETAIL)
        nmt_snapshot_warn(snapshot, "A block that has no stack cannot be suppressed.");
}

static void note_spared(struct nmt_snapshot *snapshot, const char *why, struct sum sum)
{
    if (sum.blocks != 0)
        nmt_snapshot_warn(snapshot, "%s, and not counted as lost: %s in %s block%s.", why,
                          nmt_bytes(sum.bytes, NMT_SCALE_AUTO).text, nmt_count(sum.blocks).text,
                          sum.blocks == 1 ? "" : "s");
}

static void add_notes(const struct judge *judge)
{
    struct nmt_snapshot *snapshot = judge->snapshot;
    if (snapshot->categories.at[NMT_ALL].values[NMT_METRIC_LOST_BLOCKS] != 0)
        warn_of_doubts(judge->scan, snapshot);
    if (judge->scan->has_unseen_blocks)
        nmt_snapshot_warn(snapshot, "The process has blocks that nmt never saw. They count as "
                                    "roots, so no leak among them or behind them is found.");
    note_spared(snapshot, "Suppressed", judge->suppressed);
    note_spared(snapshot, "Out of reach, but inherited from its parent", judge->inherited);
}

static bool give_verdict(struct judge *judge)
{
    struct nmt_snapshot *snapshot = judge->snapshot;
    nmt_progress("following", "the pointers");
    if (!leak_search_begin(&judge->search))
        return false;
    reach_from_roots(judge);
    reach_from_spared(judge);
    if (judge->search.out_of_memory || snapshot->out_of_memory)
        return false;
    struct sum *held = add_up(judge);
    leak_search_group(&judge->search, add_group, judge);
    add_holders(judge, held);
    free(held);
    add_notes(judge);
    snapshot->has_lost = true;
    return !judge->search.out_of_memory && !snapshot->out_of_memory;
}

bool leak_scan_judge(struct leak_scan *scan, struct nmt_snapshot *snapshot, struct nmt_error *error)
{
    struct judge judge = {scan, snapshot, .search.graph = &scan->graph};
    const bool is_judged =
        snapshot->header_address != scan->header.address
            ? nmt_fail(error, "it has run another program meanwhile")
            : give_verdict(&judge) || nmt_fail(error, "there is not enough memory");
    leak_search_end(&judge.search);
    free(judge.roots.at);
    free(judge.root_index.slots);
    free(judge.leak_index.slots);
    leak_scan_free(scan);
    return is_judged;
}
