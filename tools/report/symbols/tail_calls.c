#include "report/symbols/tail_calls.h"

#include "report/files.h"
#include "report/symbols/image.h"
#include "report/symbols/names.h"

#include <stdlib.h>
#include <string.h>

struct nmt_gap {
    uint64_t key;
    size_t count;
    struct nmt_lost_frame frames[NMT_MAX_LOST_FRAMES]; /* an import has become a bare name */
};

static uint64_t key_of(uint32_t outer_code, const struct nmt_return *inner)
{
    return (uint64_t)outer_code << 32 | (inner != NULL ? inner->code : 0);
}

static const struct nmt_gap *find_gap(const struct nmt_gaps *gaps, uint64_t key)
{
    NMT_EACH_MATCH (row, &gaps->index, nmt_hash_word(0, key)) {
        if (gaps->all.at[row].key == key)
            return &gaps->all.at[row];
    }
    return NULL;
}

void nmt_gaps_open(struct nmt_gaps *gaps, struct nmt_symbols *symbols,
                   const struct nmt_naming *naming)
{
    *gaps = (struct nmt_gaps){
        .symbols = symbols,
        .naming = naming,
        .callees = nmt_callees_new(symbols, naming),
        .lost = {.snapshot = naming->snapshot, .live_pid = naming->live_pid},
    };
    gaps->lost.modules = naming->modules;
}

static bool keep_frame(struct nmt_gaps *gaps, struct nmt_lost_frame *frame)
{
    if (frame->import == NULL)
        return nmt_array_push(&gaps->lost.returns, (struct nmt_return){.code = frame->code});
    char *name = nmt_bare_name(frame->import);
    frame->import = nmt_snapshot_text(gaps->lost.snapshot, name != NULL ? name : frame->import);
    free(name);
    return true;
}

bool nmt_gaps_note(struct nmt_gaps *gaps, const struct nmt_return *outer,
                   const struct nmt_return *inner)
{
    struct nmt_gap gap;
    gap.key = key_of(outer->code, inner);
    gap.count = gaps->callees ? nmt_callees_between(gaps->callees, outer, inner, gap.frames) : 0;
    if (gap.count == 0 || find_gap(gaps, gap.key) != NULL)
        return gap.count != 0;
    bool ok = true;
    for (size_t i = 0; i < gap.count; i++)
        ok &= keep_frame(gaps, &gap.frames[i]);
    ok = ok && nmt_array_push(&gaps->all, gap) &&
         nmt_row_index_add(&gaps->index, nmt_hash_word(0, gap.key), gaps->all.count - 1);
    gaps->lost.snapshot->out_of_memory |= !ok;
    return true;
}

void nmt_gaps_name(struct nmt_gaps *gaps)
{
    nmt_callees_free(gaps->callees);
    gaps->callees = NULL;
    nmt_array_sort(&gaps->lost.returns, nmt_compare_returns);
    size_t distinct = 0;
    NMT_EACH (entry, gaps->lost.returns) {
        if (distinct == 0 || entry->code != gaps->lost.returns.at[distinct - 1].code)
            gaps->lost.returns.at[distinct++] = *entry;
    }
    gaps->lost.returns.count = distinct;
    if (distinct > 0)
        nmt_symbols_name(gaps->symbols, &gaps->lost);
}

static const char *function_of(const struct nmt_naming *naming, const struct nmt_return *entry)
{
    return naming->snapshot->frames.at[naming->frames.at[entry->first_frame]].function;
}

/* The caller's module stands in for the unknown one, as its PLT entry did. */
static uint32_t add_import(struct nmt_snapshot *snapshot, uint32_t node, const char *name)
{
    struct nmt_frame frame = snapshot->frames.at[snapshot->nodes.at[node].frame];
    frame.function = name;
    frame.file = "";
    frame.line = 0;
    frame.named = true;
    frame.inlined = false;
    return nmt_snapshot_node(snapshot, node, nmt_snapshot_frame(snapshot, &frame));
}

uint32_t nmt_gaps_fill(const struct nmt_gaps *gaps, uint32_t node, uint32_t outer_code,
                       const struct nmt_return *inner)
{
    const struct nmt_gap *gap = find_gap(gaps, key_of(outer_code, inner));
    const struct nmt_naming *lost = &gaps->lost;
    if (gap == NULL || lost->snapshot->out_of_memory)
        return node;
    const char *reached = inner != NULL ? function_of(gaps->naming, inner) : NULL, *previous = NULL;
    for (const struct nmt_lost_frame *frame = gap->frames; frame < gap->frames + gap->count;
         frame++) {
        if (frame->import != NULL)
            return add_import(lost->snapshot, node, frame->import);
        const struct nmt_return *entry =
            bsearch(&(struct nmt_return){.code = frame->code}, lost->returns.at,
                    lost->returns.count, sizeof *entry, nmt_compare_returns);
        /* The parts that a compiler splits off a function, such as f.cold, bear its name. */
        const char *function = function_of(lost, entry);
        if (function == reached || function == previous)
            continue;
        if (inner == NULL && nmt_has_prefix(function, "nmt_")) /* an entry of libnmt.a */
            break;
        if (inner == NULL && nmt_is_allocator_entry(function)) /* patched, so a hook ran instead */
            break;
        previous = function;
        /* What is inlined at the entry says nothing about the way out. */
        for (uint32_t i = 0; i < (frame->is_at_jump ? entry->frame_count : 1); i++)
            node = nmt_snapshot_node(lost->snapshot, node, lost->frames.at[entry->first_frame + i]);
    }
    return node;
}

void nmt_gaps_free(struct nmt_gaps *gaps)
{
    nmt_callees_free(gaps->callees);
    free(gaps->all.at);
    free(gaps->index.slots);
    free(gaps->lost.returns.at);
    free(gaps->lost.frames.at);
}
