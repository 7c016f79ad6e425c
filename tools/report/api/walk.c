/* The model's rows, in the public types. */
#include "report/snapshot.h"

static nmt_figures figures_of(const int64_t values[NMT_METRICS], int64_t peak_committed_bytes)
{
    return (nmt_figures){
        .live_bytes = values[NMT_METRIC_LIVE_BYTES],
        .live_blocks = values[NMT_METRIC_LIVE_BLOCKS],
        .total_bytes = values[NMT_METRIC_TOTAL_BYTES],
        .total_blocks = values[NMT_METRIC_TOTAL_BLOCKS],
        .at_peak_bytes = values[NMT_METRIC_AT_PEAK],
        .reserved_bytes = values[NMT_METRIC_RESERVED],
        .committed_bytes = values[NMT_METRIC_COMMITTED],
        .peak_committed_bytes = peak_committed_bytes,
    };
}

bool nmt_snapshot_category_at(const nmt_snapshot *snapshot, size_t index, nmt_category_info *out)
{
    if (snapshot == NULL || out == NULL || index >= snapshot->categories.count)
        return false;
    const struct nmt_category_row *row = &snapshot->categories.at[index];
    *out = (nmt_category_info){
        .path = row->path,
        .figures = figures_of(row->values, row->peak_committed_bytes),
        .peak_bytes = row->peak_bytes,
        .arenas = row->arenas,
        .arena_bytes = row->arena_bytes,
        .arena_peak_bytes = row->arena_peak_bytes,
    };
    return true;
}

bool nmt_snapshot_site_at(const nmt_snapshot *snapshot, size_t index, nmt_site_info *out)
{
    if (snapshot == NULL || out == NULL || index >= snapshot->sites.count)
        return false;
    const struct nmt_site *site = &snapshot->sites.at[index];
    *out = (nmt_site_info){
        .category = snapshot->categories.at[site->category].path,
        .stack = site->stack,
        .is_cut = site->end != NMT_STACK_WHOLE,
        .figures = figures_of(site->values, site->peak_committed_bytes),
    };
    return true;
}

bool nmt_snapshot_region_at(const nmt_snapshot *snapshot, size_t index, nmt_region_info *out)
{
    if (snapshot == NULL || out == NULL || index >= snapshot->regions.count)
        return false;
    const struct nmt_region_row *row = &snapshot->regions.at[index];
    *out = (nmt_region_info){
        .space = snapshot->spaces.at[row->space].name,
        .base = row->base,
        .bytes = row->bytes,
        .category = snapshot->categories.at[row->category].path,
        .use = row->use,
        .is_committed = row->committed,
        .reserved_by = row->reserve_stack,
        .committed_by = row->commit_stack,
    };
    return true;
}

bool nmt_snapshot_thread_at(const nmt_snapshot *snapshot, size_t index, nmt_thread_info *out)
{
    if (snapshot == NULL || out == NULL || index >= snapshot->threads.count)
        return false;
    const struct nmt_thread_row *row = &snapshot->threads.at[index];
    *out = (nmt_thread_info){
        .name = row->name,
        .tid = row->tid,
        .exited_count = row->exited_count,
        .allocated_bytes = row->allocated_bytes,
        .allocated_blocks = row->allocated_blocks,
        .freed_bytes = row->freed_bytes,
        .freed_blocks = row->freed_blocks,
    };
    return true;
}

bool nmt_snapshot_next_frame(const nmt_snapshot *snapshot, nmt_stack_id *stack, nmt_frame_info *out)
{
    if (snapshot == NULL || stack == NULL || out == NULL || *stack == NMT_EMPTY_STACK ||
        *stack >= snapshot->nodes.count)
        return false;
    const struct nmt_node *node = &snapshot->nodes.at[*stack];
    const struct nmt_frame *frame = &snapshot->frames.at[node->frame];
    *out = (nmt_frame_info){
        .function = frame->function,
        .file = frame->file,
        .module = frame->module,
        .offset = frame->offset,
        .line = frame->line,
        .is_inlined = frame->inlined,
    };
    *stack = node->parent;
    return true;
}
