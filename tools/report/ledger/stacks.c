/* Turns the ledger's stacks into nodes of the snapshot. One pass collects the distinct return
 * addresses, so that they can be named in bulk, and a second builds the tree. Each pass stops at
 * the first frame that an earlier stack has dealt with. */
#include "report/ledger/reading.h"
#include "report/progress.h"
#include "report/symbols/tail_calls.h"

/* For a word of the frame table. A cut stack has another root than a longer one through the same
 * word, so a node holds only for its depth. */
struct memo {
    uint32_t node;
    uint16_t node_depth, collected_depth;
    uint32_t return_row : 31;
    uint32_t follows_gap : 1; /* a tail call lies between it and the next frame outwards */
};

struct builder {
    struct nmt_reading *reading;
    struct nmt_naming naming;
    struct nmt_row_index return_index;
    struct nmt_gaps gaps;
    struct memo *memos;
    uint32_t path[NMT_MAX_DEPTH];
};

/* 0 for a site that has its stack already. */
static uint16_t depth_of(const struct nmt_reading *reading, const struct nmt_cell *site)
{
    const bool is_built = reading->site_stacks[site - reading->sites.at] != NMT_EMPTY_STACK;
    return is_built ? 0 : nmt_site_depth(site);
}

static uint32_t find_return(const struct builder *builder, uint32_t code)
{
    NMT_EACH_MATCH (row, &builder->return_index, nmt_hash_word(0, code)) {
        if (builder->naming.returns.at[row].code == code)
            return row;
    }
    return NMT_NO_ROW;
}

static bool index_return(struct builder *builder, size_t row)
{
    return nmt_row_index_add(&builder->return_index,
                             nmt_hash_word(0, builder->naming.returns.at[row].code), row);
}

static bool collect_returns(struct builder *builder, const struct nmt_cell *site)
{
    const struct nmt_reading *reading = builder->reading;
    uint16_t depth = depth_of(reading, site);
    for (uint32_t index = nmt_reading_innermost(reading, site);
         nmt_reading_is_frame(reading, index) && builder->memos[index].collected_depth < depth;
         index = nmt_reading_outwards(reading, index), depth--) {
        bool seen = builder->memos[index].collected_depth > 0;
        builder->memos[index].collected_depth = depth;
        uint32_t code = reading->frames.at[index];
        if (seen || find_return(builder, code) != NMT_NO_ROW)
            continue;
        if (!nmt_array_push(&builder->naming.returns, (struct nmt_return){.code = code}) ||
            !index_return(builder, builder->naming.returns.count - 1))
            return false;
    }
    return true;
}

static int compare_modules(const void *a, const void *b)
{
    return NMT_ORDER(((const struct nmt_named_module *)a)->record->first_code,
                     ((const struct nmt_named_module *)b)->record->first_code);
}

static const struct nmt_return *return_at(const struct builder *builder, uint32_t index)
{
    return &builder->naming.returns.at[builder->memos[index].return_row];
}

/* Also notes each word's return, in time for the words that lead to it, which come later. */
static void name_tail_calls(struct builder *builder)
{
    const struct nmt_reading *reading = builder->reading;
    nmt_gaps_open(&builder->gaps, reading->request->symbols, &builder->naming);
    for (uint32_t index = 0; index < reading->frames.count; index++) {
        struct memo *memo = &builder->memos[index];
        if (memo->collected_depth > 0)
            memo->return_row = find_return(builder, reading->frames.at[index]);
        if (memo->collected_depth > 1 &&
            nmt_reading_is_frame(reading, nmt_reading_outwards(reading, index)))
            memo->follows_gap = nmt_gaps_note(
                &builder->gaps, return_at(builder, nmt_reading_outwards(reading, index)),
                return_at(builder, index));
    }
    NMT_EACH (site, reading->sites) {
        if (depth_of(reading, site) > 0 &&
            nmt_reading_is_frame(reading, nmt_reading_innermost(reading, site)))
            nmt_gaps_note(&builder->gaps, return_at(builder, nmt_reading_innermost(reading, site)),
                          NULL);
    }
    nmt_gaps_name(&builder->gaps);
}

static bool name_returns(struct builder *builder)
{
    struct nmt_reading *reading = builder->reading;
    struct nmt_naming *naming = &builder->naming;
    NMT_EACH (site, reading->sites) {
        if (!collect_returns(builder, site))
            return false;
    }
    NMT_EACH (record, reading->modules) {
        struct nmt_named_module module = {record, nmt_reading_text(reading, record->path)};
        if (record->kind != 0 && !nmt_array_push(&naming->modules, module))
            return false;
    }
    nmt_array_sort(&naming->modules, compare_modules);
    nmt_array_sort(&naming->returns, nmt_compare_returns);

    free(builder->return_index.slots);
    builder->return_index = (struct nmt_row_index){0};
    for (size_t row = 0; row < naming->returns.count; row++) {
        if (!index_return(builder, row))
            return false;
    }
    nmt_symbols_name(reading->request->symbols, naming);
    name_tail_calls(builder);
    return !reading->snapshot->out_of_memory;
}

static uint32_t add_call(struct builder *builder, uint32_t node, uint32_t index)
{
    const struct nmt_naming *naming = &builder->naming;
    const struct nmt_return *entry = return_at(builder, index);
    if (node != NMT_EMPTY_STACK && builder->memos[index].follows_gap) {
        uint32_t outer_code =
            builder->reading->frames.at[nmt_reading_outwards(builder->reading, index)];
        node = nmt_gaps_fill(&builder->gaps, node, outer_code, entry);
    }
    for (uint32_t i = 0; i < entry->frame_count; i++)
        node = nmt_snapshot_node(naming->snapshot, node, naming->frames.at[entry->first_frame + i]);
    return node;
}

static uint32_t build_stack(struct builder *builder, const struct nmt_cell *site)
{
    const struct nmt_reading *reading = builder->reading;
    uint32_t node = NMT_EMPTY_STACK;
    uint16_t depth = depth_of(reading, site), fresh = 0;
    for (uint32_t index = nmt_reading_innermost(reading, site);
         fresh < depth && nmt_reading_is_frame(reading, index);
         index = nmt_reading_outwards(reading, index)) {
        if (builder->memos[index].node_depth == depth - fresh) {
            node = builder->memos[index].node;
            break;
        }
        builder->path[fresh++] = index;
    }
    while (fresh-- > 0) {
        uint32_t index = builder->path[fresh];
        node = add_call(builder, node, index);
        builder->memos[index].node = node;
        builder->memos[index].node_depth = (uint16_t)(depth - fresh);
    }
    if (node == NMT_EMPTY_STACK)
        return node;
    return nmt_gaps_fill(&builder->gaps, node,
                         reading->frames.at[nmt_reading_innermost(reading, site)], NULL);
}

void nmt_read_stacks(struct nmt_reading *reading)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    struct builder *builder = nmt_reading_allocate(reading, 0, sizeof *builder);
    if (builder == NULL)
        return;
    builder->reading = reading;
    builder->naming.snapshot = snapshot;
    builder->naming.live_pid = reading->request->live_pid;
    builder->memos = nmt_reading_allocate(reading, reading->frames.count, sizeof(struct memo));
    if (reading->site_stacks == NULL)
        reading->site_stacks =
            nmt_reading_allocate(reading, reading->sites.count, sizeof(uint32_t));

    snapshot->out_of_memory = snapshot->out_of_memory || !name_returns(builder);
    nmt_progress("collecting the stacks of", reading->request->name);
    for (size_t i = 0; i < reading->sites.count && !snapshot->out_of_memory; i++)
        if (reading->site_stacks[i] == NMT_EMPTY_STACK)
            reading->site_stacks[i] = build_stack(builder, &reading->sites.at[i]);

    nmt_gaps_free(&builder->gaps);
    free(builder->naming.modules.at);
    free(builder->naming.returns.at);
    free(builder->naming.frames.at);
    free(builder->return_index.slots);
    free(builder->memos);
    free(builder);
}
