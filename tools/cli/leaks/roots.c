/* All memory is a root unless it is known to be none: a block, the allocator's, nmt's, or a part of
 * a stack that is not in use. So a mistake in telling them apart hides a leak, and invents none. */
#include "leaks/scanning.h"

#include "budget/credit.h"
#include "heap/blocks.h"
#include "report/files.h"
#include "report/ledger/region_reader.h"
#include "report/live/landmarks.h"
#include "report/progress.h"

enum { CHUNK_HEADER_BYTES = 16 };

/* An address has the kind that the first layer to hold it gives. */
enum { UNUSED, STACKS, REGIONS, LANDMARKS, LAYERS };

static int compare_starts(const void *a, const void *b)
{
    return NMT_ORDER(((const struct leak_span *)a)->start, ((const struct leak_span *)b)->start);
}

/* malloc's bins point to chunks, each of which begins in the last word of the block before it. */
static bool is_bin_pointer(const struct leak_scan *scan, uint64_t from, uint64_t to,
                           uint32_t number)
{
    const struct leak_block block = leak_block(&scan->graph.index, number);
    return to != block.address && to % CHUNK_HEADER_BYTES == 0 &&
           to + sizeof to >= block.address + block.bytes &&
           leak_modules_role(&scan->modules, from) == MODULE_LIBC;
}

/* Whether the word lies wholly in a block. */
static bool is_in_block(const struct leak_index *index, uint64_t place)
{
    const uint32_t number =
        place - index->lowest <= index->span ? leak_index_find(index, place) : LEAK_NO_BLOCK;
    const struct leak_block block =
        number != LEAK_NO_BLOCK ? leak_block(index, number) : (struct leak_block){0};
    return place + sizeof place <= block.address + block.bytes;
}

/* Words that lie in no memory have the address 0. */
static void seed_words(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    struct leak_scan *scan = context;
    const struct leak_index *index = &scan->graph.index;
    struct leak_seed seed = scan->seeding;
    for (size_t done = 0; done < count; done += LEAK_WORDS_AT_ONCE) {
        leak_pointers_find(&scan->pointers, index, address + done * sizeof *words, words + done,
                           NMT_MIN(count - done, LEAK_WORDS_AT_ONCE));
        for (size_t i = 0; i < scan->pointers.count; i++) {
            const struct leak_pointer *pointer = &scan->pointers.at[i];
            seed.address = pointer->place;
            seed.block = leak_index_find(index, pointer->target);
            if (seed.block == LEAK_NO_BLOCK ||
                scan->graph.index.nodes.at[seed.block].mark & LEAK_SEEDED ||
                (address != 0 && is_in_block(index, seed.address)) ||
                (seed.kind == LEAK_ROOT_STATIC_DATA &&
                 is_bin_pointer(scan, seed.address, pointer->target, seed.block)))
                continue;
            scan->graph.index.nodes.at[seed.block].mark |= LEAK_SEEDED;
            leak_scan_push(scan, &scan->seeds, seed);
        }
    }
}

static void seed_values(struct leak_scan *scan, enum leak_root_kind kind, uint32_t owner,
                        const uint64_t *words, size_t count)
{
    scan->seeding = (struct leak_seed){.owner = owner, .kind = kind};
    seed_words(scan, 0, words, count);
}

/* A large block is not even read. */
static void seed_span(struct leak_scan *scan, struct leak_span span)
{
    enum { LEAST_SKIPPED_BYTES = 32 << 10 };
    const struct leak_index *index = &scan->graph.index;
    scan->seeding = (struct leak_seed){.owner = span.owner, .kind = span.kind};
    const size_t first = leak_index_after(index, span.start),
                 end = leak_index_after(index, span.end);
    for (size_t number = first - (first > 0); number < end; number++) {
        const struct leak_block block = leak_block(index, number);
        if (block.bytes < LEAST_SKIPPED_BYTES || block.address + block.bytes <= span.start)
            continue;
        leak_memory_visit(&scan->memory, (struct nmt_range){span.start, block.address}, seed_words,
                          scan);
        span.start = (block.address + block.bytes) & -sizeof(uint64_t);
    }
    leak_memory_visit(&scan->memory, (struct nmt_range){span.start, span.end}, seed_words, scan);
}

/* Many are small and near each other, so they go through the cached page. */
static void seed_unseen(struct leak_scan *scan, struct nmt_range range)
{
    uint64_t words[LEAK_WORDS_AT_ONCE];
    const uint64_t start = range.start & -sizeof *words;
    if (range.end > start + sizeof words)
        return seed_span(scan, (struct leak_span){start, range.end, LEAK_ROOT_UNSEEN_BLOCK, 0});
    size_t count = 0;
    for (uint64_t at = start; at < range.end; at += sizeof *words)
        words[count++] = leak_memory_word(&scan->memory, at);
    seed_values(scan, LEAK_ROOT_UNSEEN_BLOCK, 0, words, count);
}

static void list_regions(struct leak_scan *scan, const struct nmt_region_copies *copies,
                         leak_spans *layer)
{
    NMT_EACH (copy, copies->regions) {
        const nmt_region *region = &copy->region;
        if (copy->space == NMT_PROCESS_SPACE && region->use != NMT_REGION_THREAD_STACK)
            leak_scan_push(scan, layer,
                           (struct leak_span){region->base, region->base + region->bytes,
                                              region->use == NMT_REGION_ALLOCATOR
                                                  ? LEAK_ALLOCATORS_MEMORY
                                                  : LEAK_ROOT_REGION,
                                              region->reserved_by});
    }
}

static void list_landmarks(struct leak_scan *scan, leak_spans *layer)
{
    static const enum leak_root_kind kinds[NMT_LANDMARK_KINDS] = {
        [NMT_LANDMARK_STATIC_DATA] = LEAK_ROOT_STATIC_DATA,
        [NMT_LANDMARK_OWN] = LEAK_UNUSED_MEMORY,
        [NMT_LANDMARK_BRK_HEAP] = LEAK_GLIBC_HEAP,
        [NMT_LANDMARK_ARENA] = LEAK_GLIBC_HEAP,
        [NMT_LANDMARK_ARENA_RESERVE] = LEAK_ALLOCATORS_MEMORY,
        [NMT_LANDMARK_MAIN_STACK] = LEAK_ROOT_OTHER_MEMORY,
        [NMT_LANDMARK_THREAD_STACK] = LEAK_ROOT_OTHER_MEMORY,
    };
    nmt_landmarks landmarks = {0};
    scan->out_of_memory |= !nmt_landmarks_find(&landmarks, &scan->memory.mappings,
                                               scan->memory.frozen, scan->header.address);
    NMT_EACH (landmark, landmarks) {
        leak_scan_push(
            scan, layer,
            (struct leak_span){landmark->start, landmark->end, kinds[landmark->kind], 0});
        if (landmark->kind == NMT_LANDMARK_THREAD_STACK)
            leak_stacks_survey_ended(scan, (struct nmt_range){landmark->start, landmark->end});
    }
    free(landmarks.at);
}

static void put_in_order(leak_spans *layer)
{
    nmt_array_sort(layer, compare_starts);
    for (size_t i = 1; i < layer->count; i++)
        layer->at[i - 1].end = NMT_MIN(layer->at[i - 1].end, layer->at[i].start);
}

static struct leak_span span_at(const leak_spans layers[LAYERS], uint64_t start, uint64_t end)
{
    for (const leak_spans *layer = layers; layer < layers + LAYERS; layer++) {
        const size_t i = LEAK_FIRST_ABOVE(*layer, start);
        if (i >= layer->count || layer->at == NULL)
            continue;
        const struct leak_span *span = &layer->at[i];
        if (span->start <= start)
            return (struct leak_span){start, NMT_MIN(end, span->end), span->kind, span->owner};
        end = NMT_MIN(end, span->start);
    }
    return (struct leak_span){start, end, LEAK_ROOT_OTHER_MEMORY, 0};
}

/* A block may lie across two of the allocator's mappings. */
static void add_span(struct leak_scan *scan, leak_spans *spans, struct leak_span span)
{
    if (span.kind == LEAK_ALLOCATORS_MEMORY && spans->count > 0 &&
        spans->at[spans->count - 1].kind == span.kind &&
        spans->at[spans->count - 1].end == span.start)
        spans->at[spans->count - 1].end = span.end;
    else if (span.kind != LEAK_UNUSED_MEMORY)
        leak_scan_push(scan, spans, span);
}

/* Returns the spans by address. */
static leak_spans divide_memory(struct leak_scan *scan, const struct nmt_region_copies *copies)
{
    leak_spans layers[LAYERS] = {0}, spans = {0};
    leak_stacks_survey_threads(scan);
    list_regions(scan, copies, &layers[REGIONS]);
    list_landmarks(scan, &layers[LANDMARKS]);
    /* The table's record has the address of the highest block. */
    const uint64_t table = scan->header.heap_blocks_address;
    leak_scan_push(
        scan, &scan->unused,
        (struct leak_span){table, table + sizeof(struct nmt_block_table), LEAK_UNUSED_MEMORY, 0});
    put_in_order(&scan->unused);
    put_in_order(&scan->stacks);
    layers[UNUSED] = scan->unused;
    layers[STACKS] = scan->stacks;
    NMT_EACH (mapping, scan->memory.mappings.all) {
        for (struct leak_span span = {.end = mapping->start}; span.end < mapping->end;) {
            span = span_at(layers, span.end, mapping->end);
            add_span(scan, &spans, span);
        }
    }
    free(layers[REGIONS].at);
    free(layers[LANDMARKS].at);
    return spans;
}

/* The size of such a block is unknown, so all up to the next one counts. The allocator may know it
 * by the address of its header. */
static void seed_blocks_in_flight(struct leak_scan *scan, const leak_spans *spans)
{
    const struct leak_index *index = &scan->graph.index;
    struct nmt_range done = {0};
    NMT_EACH (value, scan->blocks_in_flight) {
        const uint64_t inside = *value + CHUNK_HEADER_BYTES;
        const size_t i = LEAK_FIRST_ABOVE(*spans, *value);
        if (nmt_range_holds(done, *value) || i == spans->count || spans->at[i].start > *value ||
            spans->at[i].kind < LEAK_ALLOCATORS_MEMORY)
            continue;
        const size_t next = leak_index_after(index, inside - 1);
        const struct leak_block before =
            next > 0 ? leak_block(index, next - 1) : (struct leak_block){0};
        if (before.address <= *value && inside < before.address + before.bytes)
            continue;
        const uint64_t end = leak_block_address(index, next);
        done = (struct nmt_range){*value, NMT_MIN(end, spans->at[i].end)};
        seed_span(scan, (struct leak_span){done.start, done.end, LEAK_ROOT_UNSEEN_BLOCK, 0});
    }
}

static bool seed_from_tables(struct leak_scan *scan, const struct nmt_ledger_source *source)
{
    NMT_COPY(struct nmt_stack_record) stacks;
    if (!NMT_COPY_TABLE(&stacks, source, NMT_TABLE_THREAD_STACKS))
        return false;
    NMT_EACH (stack, stacks)
        seed_values(scan, LEAK_ROOT_NMT, 0, &(uint64_t){(uintptr_t)stack->argument}, 1);
    free(stacks.at);
    static const enum nmt_table tables[] = {NMT_TABLE_CATEGORIES, NMT_TABLE_TRANSIENTS};
    for (size_t i = 0; i < NMT_COUNT_OF(tables); i++) {
        NMT_COPY(struct nmt_category_record) categories;
        if (!NMT_COPY_TABLE(&categories, source, tables[i]))
            return false;
        NMT_EACH (category, categories) {
            const uint64_t budget = (uintptr_t)nmt_load(&category->budget);
            if (budget != 0)
                seed_span(scan, (struct leak_span){budget, budget + sizeof(struct nmt_budget_state),
                                                   LEAK_ROOT_NMT, 0});
        }
        free(categories.at);
    }
    return true;
}

static void seed_registers(struct leak_scan *scan)
{
    NMT_EACH (thread, scan->threads.all) {
        const uint32_t owner = (uint32_t)(thread - scan->threads.all.at);
        const struct leak_registers *registers = &thread->registers;
        seed_values(scan, LEAK_ROOT_REGISTERS, owner, registers->general, registers->general_count);
        seed_values(scan, LEAK_ROOT_REGISTERS, owner, &registers->thread_pointer, 1);
        seed_values(scan, LEAK_ROOT_REGISTERS, owner, thread->vector_words.at,
                    thread->vector_words.count);
    }
}

static void seed_spans(struct leak_scan *scan, const leak_spans *spans, enum leak_root_kind first,
                       enum leak_root_kind last)
{
    for (enum leak_root_kind kind = first; kind <= last; kind++) {
        NMT_EACH (span, *spans) {
            if (span->kind == kind)
                seed_span(scan, *span);
        }
    }
}

static void seed_even_in_blocks(void *scan, uint64_t address, const uint64_t *words, size_t count)
{
    (void)address;
    seed_words(scan, 0, words, count);
}

/* If another allocator serves malloc(), whoever still uses glibc's does so past the hooks. */
static void seed_unseen_blocks(struct leak_scan *scan, const leak_spans *spans)
{
    scan->seeding = (struct leak_seed){.kind = LEAK_ROOT_UNSEEN_BLOCK};
    NMT_EACH (range, scan->graph.index.odd_blocks)
        leak_memory_visit(&scan->memory, *range, seed_even_in_blocks, scan);
    NMT_EACH (span, *spans) {
        const struct nmt_range range = {span->start, span->end};
        if (span->kind == LEAK_GLIBC_HEAP && (scan->has_unseen_blocks || !scan->uses_glibc))
            leak_each_unseen_chunk(scan, range, seed_unseen);
        else if (span->kind == LEAK_ALLOCATORS_MEMORY && scan->has_unseen_blocks)
            seed_span(scan, (struct leak_span){span->start, span->end, LEAK_ROOT_UNSEEN_BLOCK, 0});
    }
    seed_blocks_in_flight(scan, spans);
}

bool leak_roots_find(struct leak_scan *scan, struct nmt_memory_reader *tables)
{
    const struct nmt_ledger_source source = nmt_memory_source(tables);
    struct nmt_region_copies copies = {0};
    nmt_progress("scanning", "the roots");
    bool is_read = nmt_region_copies_read_totals(&copies, &source) &&
                   nmt_region_copies_read_regions(&copies, &source);
    scan->has_unseen_blocks |= copies.is_incomplete;
    leak_spans spans = divide_memory(scan, &copies);
    nmt_region_copies_free(&copies);
    seed_spans(scan, &spans, LEAK_ROOT_STATIC_DATA, LEAK_ROOT_STACK);
    seed_registers(scan);
    seed_spans(scan, &spans, LEAK_ROOT_REGION, LEAK_ROOT_REGION);
    seed_values(scan, LEAK_ROOT_KERNEL, 0, scan->kernel_words.at, scan->kernel_words.count);
    is_read &= seed_from_tables(scan, &source);
    seed_spans(scan, &spans, LEAK_ROOT_OTHER_MEMORY, LEAK_ROOT_OTHER_MEMORY);
    seed_unseen_blocks(scan, &spans);
    free(spans.at);
    return is_read;
}
