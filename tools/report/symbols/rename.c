#include "report/symbols/rename.h"

#include "report/files.h"

#include <stdio.h>

/* An old frame's replacements, outermost first. */
struct span {
    uint32_t first, count;
};

struct renaming {
    struct nmt_symbols *symbols;
    struct nmt_snapshot *snapshot;
    struct nmt_naming naming; /* into a snapshot of its own */
    struct span *spans;       /* by old frame, in naming.frames */
    bool has_any;
};

static int compare_frames(const void *a, const void *b, void *frames)
{
    const struct nmt_frame *one = (const struct nmt_frame *)frames + *(const uint32_t *)a,
                           *other = (const struct nmt_frame *)frames + *(const uint32_t *)b;
    return NMT_ORDER((uintptr_t)one->module, (uintptr_t)other->module)
               ?: NMT_ORDER((uintptr_t)one->build_id, (uintptr_t)other->build_id)
               ?: NMT_ORDER(one->offset, other->offset);
}

static struct nmt_module module_of(const struct nmt_frame *frame)
{
    struct nmt_module module = {
        .kind = NMT_MODULE_ELF, .code_bytes = UINT32_MAX, .file_address = frame->offset};
    for (const char *at = frame->build_id;
         module.build_id_bytes < sizeof module.build_id && at[0] != '\0' && at[1] != '\0'; at += 2)
        module.build_id[module.build_id_bytes++] =
            (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16);
    return module;
}

static void drop_nameless_note(struct nmt_snapshot *snapshot, const char *module)
{
    size_t kept = 0;
    NMT_EACH (note, snapshot->warnings) {
        if (!nmt_has_prefix(*note, NMT_PATH("%s ", module)) ||
            !nmt_has_suffix(*note, NMT_NAMELESS_NOTE_END))
            snapshot->warnings.at[kept++] = *note;
    }
    snapshot->warnings.count = kept;
}

/* Takes the frames of the first one's module from a sorted list, and returns how many. */
static size_t name_module(struct renaming *renaming, const uint32_t *rows, size_t count)
{
    struct nmt_naming *naming = &renaming->naming;
    const struct nmt_frame *frames = renaming->snapshot->frames.at, *first = &frames[rows[0]];
    const struct nmt_module module = module_of(first);
    naming->modules.count = naming->returns.count = 0;
    bool has_room =
        nmt_array_push(&naming->modules, (struct nmt_named_module){&module, first->module});
    size_t taken = 0;
    for (const struct nmt_frame *frame;
         taken < count && (frame = &frames[rows[taken]])->module == first->module &&
         frame->build_id == first->build_id && frame->offset - first->offset < module.code_bytes;
         taken++)
        has_room &=
            nmt_array_push(&naming->returns,
                           (struct nmt_return){.code = (uint32_t)(frame->offset - first->offset)});
    nmt_symbols_name(renaming->symbols, naming);
    naming->snapshot->out_of_memory |= !has_room;
    for (size_t i = 0; i < taken && !naming->snapshot->out_of_memory; i++) {
        const struct nmt_return *found = &naming->returns.at[i];
        const struct nmt_frame *outer =
            &naming->snapshot->frames.at[naming->frames.at[found->first_frame]];
        /* A name stays, since an import that a tail call went to has its caller's address. */
        const struct nmt_frame *old = &frames[rows[i]];
        if (old->named ? outer->file[0] == '\0' || strcmp(old->function, outer->function) != 0
                       : !outer->named)
            continue;
        renaming->spans[rows[i]] = (struct span){found->first_frame, found->frame_count};
        renaming->has_any = true;
        drop_nameless_note(renaming->snapshot, first->module);
    }
    return taken;
}

/* rows has room for all frames. One with no file stands for a whole return address, unless it has
 * an inlined call inside. */
static void name_frames(struct renaming *renaming, uint32_t *rows)
{
    struct nmt_snapshot *snapshot = renaming->snapshot;
    NMT_EACH (node, snapshot->nodes) {
        if (node->parent != NMT_EMPTY_STACK && snapshot->frames.at[node->frame].inlined)
            rows[snapshot->nodes.at[node->parent].frame] = true;
    }
    size_t count = 0;
    for (uint32_t row = 0; row < snapshot->frames.count; row++) {
        const struct nmt_frame *frame = &snapshot->frames.at[row];
        if (!rows[row] && !frame->inlined && frame->file[0] == '\0' && frame->build_id[0] != '\0')
            rows[count++] = row;
    }
    qsort_r(rows, count, sizeof *rows, compare_frames, snapshot->frames.at);
    for (size_t done = 0; done < count;)
        done += name_module(renaming, rows + done, count - done);
    /* That a file is not here is no news about a recording. */
    NMT_EACH (note, renaming->naming.snapshot->warnings) {
        if (!nmt_has_suffix(*note, NMT_NAMELESS_NOTE_END))
            nmt_snapshot_warn(snapshot, "%s", *note);
    }
}

/* The new number of each old stack goes to stacks. */
static void rebuild_stacks(struct renaming *renaming, uint32_t *stacks)
{
    struct nmt_snapshot *snapshot = renaming->snapshot;
    const struct nmt_naming *naming = &renaming->naming;
    struct nmt_frame *frames = snapshot->frames.at;
    struct nmt_node *nodes = snapshot->nodes.at;
    const size_t count = snapshot->nodes.count;
    free(snapshot->frame_index.slots);
    free(snapshot->node_index.slots);
    snapshot->frame_index = snapshot->node_index = (struct nmt_row_index){0};
    memset(&snapshot->frames, 0, sizeof snapshot->frames);
    memset(&snapshot->nodes, 0, sizeof snapshot->nodes);
    nmt_snapshot_push(snapshot, nodes, (struct nmt_node){0});
    for (size_t old = 1; old < count && !snapshot->out_of_memory; old++) {
        const struct span span = renaming->spans[nodes[old].frame];
        stacks[old] = stacks[nodes[old].parent];
        for (uint32_t i = 0; i < NMT_MAX(span.count, 1); i++) {
            const struct nmt_frame *frame =
                span.count == 0 ? &frames[nodes[old].frame]
                                : &naming->snapshot->frames.at[naming->frames.at[span.first + i]];
            stacks[old] =
                nmt_snapshot_node(snapshot, stacks[old], nmt_snapshot_frame(snapshot, frame));
        }
    }
    free(frames);
    free(nodes);
    NMT_EACH (site, snapshot->sites)
        site->stack = stacks[site->stack];
    NMT_EACH (threads, snapshot->thread_stacks)
        threads->stack = stacks[threads->stack];
    NMT_EACH (region, snapshot->regions) {
        region->reserve_stack = stacks[region->reserve_stack];
        region->commit_stack = stacks[region->commit_stack];
    }
}

void nmt_symbols_rename(struct nmt_symbols *symbols, struct nmt_snapshot *snapshot)
{
    struct renaming renaming = {symbols,
                                snapshot,
                                {.snapshot = nmt_snapshot_new()},
                                .spans = calloc(snapshot->frames.count + 1, sizeof(struct span))};
    uint32_t *rows = calloc(snapshot->frames.count + 1, sizeof *rows);
    uint32_t *stacks = calloc(snapshot->nodes.count, sizeof *stacks);
    if (renaming.naming.snapshot != NULL && renaming.spans != NULL && rows != NULL &&
        stacks != NULL)
        name_frames(&renaming, rows);
    if (renaming.has_any && !renaming.naming.snapshot->out_of_memory)
        rebuild_stacks(&renaming, stacks);
    nmt_snapshot_destroy(renaming.naming.snapshot);
    free(renaming.naming.modules.at);
    free(renaming.naming.returns.at);
    free(renaming.naming.frames.at);
    free(renaming.spans);
    free(rows);
    free(stacks);
}
