#include "report/snapshot.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_WARNINGS = 20
};

struct nmt_snapshot *nmt_snapshot_new(void)
{
    struct nmt_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (snapshot == NULL)
        return NULL;
    const char *empty = nmt_snapshot_text(snapshot, "");
    snapshot->process = (struct nmt_process){.executable = empty,
                                             .command = empty,
                                             .allocator = empty,
                                             .exit_status = NMT_UNKNOWN,
                                             .signal = NMT_UNKNOWN};
    nmt_snapshot_push(snapshot, categories, (struct nmt_category_row){.path = empty});
    nmt_snapshot_push(snapshot, nodes, (struct nmt_node){0});
    if (!snapshot->out_of_memory)
        return snapshot;
    nmt_snapshot_free(snapshot);
    return NULL;
}

void nmt_snapshot_free(struct nmt_snapshot *snapshot)
{
    if (snapshot == NULL)
        return;
    free(snapshot->warnings.at);
    free(snapshot->categories.at);
    free(snapshot->threads.at);
    free(snapshot->spaces.at);
    free(snapshot->frames.at);
    free(snapshot->nodes.at);
    free(snapshot->sites.at);
    free(snapshot->thread_stacks.at);
    free(snapshot->regions.at);
    free(snapshot->timeline.at);
    free(snapshot->growth.at);
    free(snapshot->others.at);
    free(snapshot->categories_before.at);
    free(snapshot->sites_before.at);
    free(snapshot->frame_index.slots);
    free(snapshot->node_index.slots);
    free(snapshot->site_index.slots);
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
static uint32_t index_last(struct nmt_snapshot *snapshot, struct nmt_index *index, uint64_t hash,
                           size_t count)
{
    if (snapshot->out_of_memory || !nmt_index_add(index, hash, count - 1)) {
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

uint32_t nmt_snapshot_node(struct nmt_snapshot *snapshot, uint32_t parent, uint32_t frame)
{
    uint64_t hash = nmt_hash_word(0, (uint64_t)parent << 32 | frame);
    NMT_EACH_MATCH (row, &snapshot->node_index, hash) {
        if (snapshot->nodes.at[row].parent == parent && snapshot->nodes.at[row].frame == frame)
            return row;
    }
    nmt_snapshot_push(snapshot, nodes, (struct nmt_node){parent, frame});
    return index_last(snapshot, &snapshot->node_index, hash, snapshot->nodes.count);
}

uint32_t nmt_snapshot_add_site(struct nmt_snapshot *snapshot, const struct nmt_site *site)
{
    uint64_t hash =
        nmt_hash_word((uint64_t)site->end << 60 | (uint64_t)site->category << 32, site->stack);
    NMT_EACH_MATCH (row, &snapshot->site_index, hash) {
        struct nmt_site *known = &snapshot->sites.at[row];
        if (known->stack != site->stack || known->category != site->category ||
            known->end != site->end)
            continue;
        for (int metric = 0; metric < NMT_METRICS; metric++)
            known->values[metric] += site->values[metric];
        known->peak_committed_bytes += site->peak_committed_bytes;
        return row;
    }
    nmt_snapshot_push(snapshot, sites, *site);
    return index_last(snapshot, &snapshot->site_index, hash, snapshot->sites.count);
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
