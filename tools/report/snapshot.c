#include "report/snapshot.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_WARNINGS = 20,
    MAX_NODES = 100000000,
};

struct nmt_snapshot *nmt_snapshot_new(void)
{
    struct nmt_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (snapshot == NULL)
        return NULL;
    const char *empty = nmt_snapshot_text(snapshot, "");
    snapshot->process = (struct nmt_process){.executable = empty,
                                             .command = empty,
                                             .title = empty,
                                             .allocator = empty,
                                             .exit_status = NMT_UNKNOWN,
                                             .signal = NMT_UNKNOWN};
    nmt_snapshot_push(snapshot, categories, (struct nmt_category_row){.path = empty});
    nmt_snapshot_push(snapshot, nodes, (struct nmt_node){0});
    if (!snapshot->out_of_memory)
        return snapshot;
    nmt_snapshot_destroy(snapshot);
    return NULL;
}

static void free_stacks(struct nmt_snapshot *snapshot)
{
    if (snapshot->stack_owner != NULL)
        return;
    free(snapshot->frames.at);
    free(snapshot->nodes.at);
}

void nmt_snapshot_borrow_stacks(struct nmt_snapshot *snapshot, const struct nmt_snapshot *owner)
{
    free_stacks(snapshot);
    snapshot->stack_owner = owner;
    snapshot->frames = owner->frames;
    snapshot->nodes = owner->nodes;
}

void nmt_snapshot_drop_detail(struct nmt_snapshot *snapshot)
{
    snapshot->has_detail = snapshot->has_temporary = snapshot->has_sizes = false;
    snapshot->nodes.count = 1;
    snapshot->frames.count = snapshot->sites.count = snapshot->origins.count = 0;
    snapshot->thread_stacks.count = snapshot->regions.count = 0;
    snapshot->leaks.count = snapshot->holders.count = snapshot->sizes.count = 0;
    snapshot->inherited_parts.count = 0;
    snapshot->growth.count = snapshot->histories.count = 0;
}

void nmt_snapshot_destroy(struct nmt_snapshot *snapshot)
{
    if (snapshot == NULL)
        return;
    free(snapshot->warnings.at);
    free(snapshot->categories.at);
    free(snapshot->threads.at);
    free(snapshot->spaces.at);
    free_stacks(snapshot);
    free(snapshot->sites.at);
    free(snapshot->sizes.at);
    free(snapshot->inherited_parts.at);
    free(snapshot->shared_ranges.at);
    free(snapshot->members.at);
    free(snapshot->thread_stacks.at);
    free(snapshot->leaks.at);
    free(snapshot->holders.at);
    free(snapshot->regions.at);
    free(snapshot->origins.at);
    free(snapshot->timeline.at);
    free(snapshot->growth.at);
    free(snapshot->histories.at);
    free(snapshot->others.at);
    free(snapshot->categories_before.at);
    free(snapshot->sites_before.at);
    free(snapshot->category_index.slots);
    free(snapshot->frame_index.slots);
    free(snapshot->node_index.slots);
    free(snapshot->site_index.slots);
    free(snapshot->thread_stacks_index.slots);
    nmt_texts_free(&snapshot->texts);
    free(snapshot);
}

const char *nmt_snapshot_text(struct nmt_snapshot *snapshot, const char *text)
{
    const char *stored = nmt_texts_intern(&snapshot->texts, text);
    snapshot->out_of_memory |= stored == NULL;
    return stored != NULL ? stored : "";
}

/* Indexes the row that was just pushed onto an array that now has count rows. */
static uint32_t index_last(struct nmt_snapshot *snapshot, struct nmt_row_index *index,
                           uint64_t hash, size_t count)
{
    if (snapshot->out_of_memory || !nmt_row_index_add(index, hash, count - 1)) {
        snapshot->out_of_memory = true;
        return 0;
    }
    return (uint32_t)count - 1;
}

static bool same_frame(const struct nmt_frame *a, const struct nmt_frame *b)
{
    return a->function == b->function && a->file == b->file && a->module == b->module &&
           a->build_id == b->build_id && a->offset == b->offset && a->line == b->line &&
           a->named == b->named && a->inlined == b->inlined;
}

uint32_t nmt_snapshot_frame(struct nmt_snapshot *snapshot, const struct nmt_frame *frame)
{
    struct nmt_frame own = *frame;
    own.function = nmt_snapshot_text(snapshot, frame->function);
    own.file = nmt_snapshot_text(snapshot, frame->file);
    own.module = nmt_snapshot_text(snapshot, frame->module);
    own.build_id = nmt_snapshot_text(snapshot, frame->build_id);
    uint64_t hash = nmt_hash_word(own.offset, (uint64_t)own.line << 32);
    hash = nmt_hash_word(nmt_hash_word(hash, (uintptr_t)own.function), (uintptr_t)own.module);
    NMT_EACH_MATCH (row, &snapshot->frame_index, hash) {
        if (same_frame(&snapshot->frames.at[row], &own))
            return row;
    }
    nmt_snapshot_push(snapshot, frames, own);
    return index_last(snapshot, &snapshot->frame_index, hash, snapshot->frames.count);
}

static uint32_t push_node(struct nmt_snapshot *snapshot, uint32_t parent, uint32_t frame)
{
    snapshot->out_of_memory |= snapshot->nodes.count == MAX_NODES;
    if (!snapshot->out_of_memory)
        nmt_snapshot_push(snapshot, nodes, (struct nmt_node){parent, frame});
    return snapshot->out_of_memory ? NMT_EMPTY_STACK : (uint32_t)snapshot->nodes.count - 1;
}

/* Most nodes lie in chains, right after their parents. Those need no entry in the index, and so
 * cost no cache miss. */
uint32_t nmt_snapshot_node(struct nmt_snapshot *snapshot, uint32_t parent, uint32_t frame)
{
    const struct nmt_node *next = &snapshot->nodes.at[parent + 1];
    if (parent + 1 == snapshot->nodes.count)
        return push_node(snapshot, parent, frame);
    if (next->parent == parent && next->frame == frame)
        return parent + 1;
    uint64_t hash = nmt_hash_word(0, (uint64_t)parent << 32 | frame);
    NMT_EACH_MATCH (row, &snapshot->node_index, hash) {
        if (snapshot->nodes.at[row].parent == parent && snapshot->nodes.at[row].frame == frame)
            return row;
    }
    push_node(snapshot, parent, frame);
    return index_last(snapshot, &snapshot->node_index, hash, snapshot->nodes.count);
}

uint32_t nmt_snapshot_category(struct nmt_snapshot *snapshot, const char *path, uint32_t parent)
{
    path = nmt_snapshot_text(snapshot, path);
    if (path[0] == '\0')
        return 0;
    uint64_t hash = nmt_hash_word(0, (uintptr_t)path);
    NMT_EACH_MATCH (row, &snapshot->category_index, hash) {
        if (snapshot->categories.at[row].path == path)
            return row;
    }
    nmt_snapshot_push(snapshot, categories,
                      (struct nmt_category_row){.path = path, .parent = parent});
    return index_last(snapshot, &snapshot->category_index, hash, snapshot->categories.count);
}

static uint64_t hash_site(struct nmt_site_key key)
{
    return nmt_hash_word((uint64_t)key.end << 60 | (uint64_t)key.category << 32, key.stack);
}

static bool has_key(const struct nmt_site *site, struct nmt_site_key key)
{
    return site->stack == key.stack && site->category == key.category && site->end == key.end;
}

uint32_t nmt_snapshot_find_site(const struct nmt_snapshot *snapshot, struct nmt_site_key key)
{
    NMT_EACH_MATCH (row, &snapshot->site_index, hash_site(key)) {
        if (has_key(&snapshot->sites.at[row], key))
            return row;
    }
    return NMT_NO_ROW;
}

void nmt_snapshot_prefetch_site(const struct nmt_snapshot *snapshot, struct nmt_site_key key)
{
    nmt_row_index_prefetch(&snapshot->site_index, hash_site(key));
}

static uint32_t push_site(struct nmt_snapshot *snapshot, struct nmt_site_key key)
{
    static const struct nmt_site blank; /* quicker to copy than a site is to clear */
    nmt_snapshot_push(snapshot, sites, blank);
    if (snapshot->out_of_memory)
        return 0;
    struct nmt_site *site = &snapshot->sites.at[snapshot->sites.count - 1];
    site->category = key.category;
    site->stack = key.stack;
    site->end = key.end;
    return index_last(snapshot, &snapshot->site_index, hash_site(key), snapshot->sites.count);
}

uint32_t nmt_snapshot_site(struct nmt_snapshot *snapshot, struct nmt_site_key key)
{
    uint32_t row = snapshot->next_site;
    if (row >= snapshot->sites.count || !has_key(&snapshot->sites.at[row], key))
        row = nmt_snapshot_find_site(snapshot, key);
    if (row == NMT_NO_ROW)
        row = push_site(snapshot, key);
    snapshot->next_site = row + 1;
    return row;
}

int64_t nmt_error_of(const float variances[NMT_HEAP_METRICS], enum nmt_metric metric)
{
    bool is_estimate = metric < NMT_HEAP_METRICS && variances[metric] > 0;
    return is_estimate ? llround(fmin(1.96 * sqrtf(variances[metric]), 1e18)) : 0;
}

void nmt_add_variances(float sums[NMT_HEAP_METRICS], const float variances[NMT_HEAP_METRICS])
{
    for (int metric = 0; metric < NMT_HEAP_METRICS; metric++)
        sums[metric] += variances[metric];
}

void nmt_snapshot_add_to_site(struct nmt_snapshot *snapshot, uint32_t row,
                              const int64_t values[NMT_METRICS], const float *variances)
{
    if (snapshot->out_of_memory)
        return;
    struct nmt_site *sum = &snapshot->sites.at[row];
#pragma GCC unroll 16
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        const int64_t value = values[metric];
        const uint64_t magnitudes =
            snapshot->site_magnitudes[metric] + (value < 0 ? -(uint64_t)value : (uint64_t)value);
        if (magnitudes > INT64_MAX)
            continue; /* only damaged input comes to exabytes */
        snapshot->site_magnitudes[metric] = magnitudes;
        sum->values[metric] += value;
    }
    if (variances != NULL)
        nmt_add_variances(sum->variances, variances);
}

uint32_t nmt_snapshot_add_site(struct nmt_snapshot *snapshot, const struct nmt_site *site)
{
    const uint32_t row =
        nmt_snapshot_site(snapshot, (struct nmt_site_key){site->category, site->stack, site->end});
    if (snapshot->out_of_memory)
        return 0;
    nmt_snapshot_add_to_site(snapshot, row, site->values, site->variances);
    snapshot->sites.at[row].peak_committed_bytes += site->peak_committed_bytes;
    return row;
}

void nmt_snapshot_add_thread_stacks(struct nmt_snapshot *snapshot,
                                    const struct nmt_thread_stacks *stacks)
{
    uint64_t hash = nmt_hash_word((uint64_t)stacks->category << 32, stacks->stack);
    NMT_EACH_MATCH (row, &snapshot->thread_stacks_index, hash) {
        struct nmt_thread_stacks *sum = &snapshot->thread_stacks.at[row];
        if (sum->category == stacks->category && sum->stack == stacks->stack) {
            sum->threads += stacks->threads;
            sum->reserved_bytes += stacks->reserved_bytes;
            sum->touched_bytes += stacks->touched_bytes;
            return;
        }
    }
    nmt_snapshot_push(snapshot, thread_stacks, *stacks);
    index_last(snapshot, &snapshot->thread_stacks_index, hash, snapshot->thread_stacks.count);
}

void nmt_snapshot_warn(struct nmt_snapshot *snapshot, const char *format, ...)
{
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);

    if (snapshot->warnings.count > MAX_WARNINGS)
        return;
    const char *text = nmt_snapshot_text(snapshot, snapshot->warnings.count < MAX_WARNINGS
                                                       ? sentence
                                                       : "More warnings are left out.");
    NMT_EACH (known, snapshot->warnings) {
        if (*known == text)
            return;
    }
    nmt_snapshot_push(snapshot, warnings, text);
}

static bool start_copier(struct nmt_stack_copier *copier)
{
    if (copier->nodes == NULL && !copier->to->out_of_memory) {
        copier->nodes = calloc(copier->from->nodes.count, sizeof *copier->nodes);
        copier->frames = calloc(copier->from->frames.count + 1, sizeof *copier->frames);
        copier->to->out_of_memory = copier->nodes == NULL || copier->frames == NULL;
    }
    return !copier->to->out_of_memory;
}

uint32_t nmt_copy_frame(struct nmt_stack_copier *copier, uint32_t frame)
{
    if (!start_copier(copier))
        return 0;
    if (copier->frames[frame] == 0) {
        struct nmt_frame copy = copier->from->frames.at[frame];
        if (copier->adapt != NULL)
            copier->adapt(&copy, copier->context);
        copier->frames[frame] = nmt_snapshot_frame(copier->to, &copy) + 1;
    }
    return copier->frames[frame] - 1;
}

uint32_t nmt_copy_stack(struct nmt_stack_copier *copier, uint32_t stack)
{
    if (copier->from->stack_owner == copier->to)
        return stack;
    if (!start_copier(copier))
        return NMT_EMPTY_STACK;
    const struct nmt_node *nodes = copier->from->nodes.at;
    for (; stack != NMT_EMPTY_STACK && copier->nodes[stack] == 0; stack = nodes[stack].parent)
        copier->to->out_of_memory |= !nmt_array_push(&copier->pending, stack);
    uint32_t copy = stack != NMT_EMPTY_STACK ? copier->nodes[stack] - 1 : NMT_EMPTY_STACK;
    while (copier->pending.count > 0) {
        stack = copier->pending.at[--copier->pending.count];
        copy = nmt_snapshot_node(copier->to, copy, nmt_copy_frame(copier, nodes[stack].frame));
        copier->nodes[stack] = copy + 1;
    }
    return copy;
}

void nmt_stack_copier_free(struct nmt_stack_copier *copier)
{
    free(copier->nodes);
    free(copier->frames);
    free(copier->pending.at);
}
