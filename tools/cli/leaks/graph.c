#include "leaks/graph.h"

#include "leaks/pointers.h"
#include "report/progress.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>

enum {
    MOST_WORKERS = 4,          /* the process needs cores too */
    MOST_GAP_BYTES = 16 << 10, /* between two blocks that are read together */
    NEAR_BYTES = 64 << 10,
    BATCH_BLOCKS = 1 << LEAK_BATCH_BITS,
};

struct work {
    struct leak_graph *graph;
    struct leak_memory *memory;
    size_t batches;
    _Atomic size_t next_batch;
    atomic_bool out_of_memory;
};

/* Goes through one batch. */
struct linker {
    struct leak_index index; /* a copy, in the worker's own cache lines */
    leak_numbers list;
    size_t block, end_block; /* of the blocks that are being read */
    struct leak_pointers pointers;
    bool out_of_memory;
};

/* Holders come in order, so the list of the present one is the last. Each call adds at most one
 * item, but for a holder's second edge, which also moves its first there. */
static inline void add_edge(leak_numbers *list, uint32_t *edges, uint32_t target)
{
    if (*edges == LEAK_NO_BLOCK || *edges == target) {
        *edges = target;
        return;
    }
    if (*edges < LEAK_FLAG) {
        list->at[list->count] = *edges;
        *edges = LEAK_FLAG + (uint32_t)list->count++;
    }
    const uint32_t last = list->at[list->count - 1] & ~LEAK_FLAG;
    list->at[list->count - 1] = last;
    if (last != target)
        list->count++;
    list->at[list->count - 1] = target | LEAK_FLAG;
}

/* glibc's header tells the usable size exactly, if it is among the words. */
static uint64_t usable_end(const struct leak_index *index, size_t number, uint64_t address,
                           const uint64_t *words)
{
    const struct leak_block block = leak_block(index, number);
    const uint64_t latest = leak_block_end(index, number);
    if (index->slack != LEAK_SLACK_GLIBC || block.address <= address)
        return latest;
    const uint64_t header = words[(block.address - address) / sizeof *words - 1];
    return NMT_MIN(block.address + (header & -UINT64_C(16)) - sizeof header, latest);
}

/* The words are those in which the pointers were found. */
static void link_pointers(struct linker *linker, uint64_t address, const uint64_t *words)
{
    const struct leak_index *index = &linker->index;
    const struct leak_pointer *pointers = linker->pointers.at;
    const size_t count = linker->pointers.count;
    /* Pointers to neighbours, as in a new list, hit the cache anyway. */
    const bool are_scattered =
        count > 0 && pointers[count - 1].target - pointers[0].target + NEAR_BYTES > 2 * NEAR_BYTES;
    for (size_t i = 0; are_scattered && i < count; i++) {
        const uint32_t entry = leak_index_entry(index, pointers[i].target);
        if (entry - 1 < LEAK_COVERED - 1)
            __builtin_prefetch(leak_index_rank(index, entry, pointers[i].target));
    }
    const size_t most_edges = linker->list.count + count + 1;
    if (most_edges >= LEAK_FLAG || !nmt_array_reserve(&linker->list, most_edges)) {
        linker->out_of_memory = true;
        return;
    }
    leak_numbers list = linker->list; /* in registers */
    size_t holder = linker->block;
    struct leak_block block = leak_block(index, holder);
    uint64_t next_address = leak_block_address(index, holder + 1);
    for (size_t i = 0; i < count; i++) {
        const uint64_t place = pointers[i].place;
        if (place >= next_address) {
            do
                next_address = leak_block_address(index, ++holder + 1);
            while (place >= next_address);
            block = leak_block(index, holder);
        }
        if (NMT_UNLIKELY(place + sizeof place > block.address + block.bytes) &&
            place + sizeof place > usable_end(index, holder, address, words))
            continue;
        const uint32_t target = leak_index_find(index, pointers[i].target);
        if (target != LEAK_NO_BLOCK && target != holder && place >= block.address)
            add_edge(&list, &index->nodes.at[holder].edges, target);
    }
    linker->block = holder;
    linker->list = list;
}

static void link_words(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    struct linker *linker = context;
    for (size_t done = 0; done < count; done += LEAK_WORDS_AT_ONCE) {
        leak_pointers_find(&linker->pointers, &linker->index, address + done * sizeof *words,
                           words + done, NMT_MIN(count - done, LEAK_WORDS_AT_ONCE));
        link_pointers(linker, address, words);
    }
}

static void link_batch(struct work *work, size_t batch)
{
    const struct leak_index *index = &work->graph->index;
    struct linker linker = {*index, .end_block = batch * BATCH_BLOCKS};
    const size_t end_block = NMT_MIN(linker.end_block + BATCH_BLOCKS, index->blocks.count);
    while (linker.end_block < end_block) {
        size_t next = linker.block = linker.end_block;
        struct nmt_range range = {leak_block_address(index, next++), 0};
        /* Blocks that start near each other need no look at their sizes. */
        while (
            next < end_block &&
            (leak_block_address(index, next) - leak_block_address(index, next - 1) <=
                 MOST_GAP_BYTES ||
             leak_block_address(index, next) - leak_block_end(index, next - 1) <= MOST_GAP_BYTES))
            next++;
        linker.end_block = next;
        range.end = NMT_ROUND_UP(leak_block_end(index, next - 1), sizeof(uint64_t));
        leak_memory_visit(work->memory, range, link_words, &linker);
    }
    work->graph->lists[batch] = linker.list;
    if (linker.out_of_memory)
        atomic_store(&work->out_of_memory, true);
}

static void *link_batches(void *context)
{
    struct work *work = context;
    for (size_t batch; (batch = atomic_fetch_add(&work->next_batch, 1)) < work->batches;) {
        char share[16];
        snprintf(share, sizeof share, "%zu%%", 100 * batch / work->batches);
        nmt_progress("scanning the heap:", share);
        link_batch(work, work->batches - 1 - batch); /* the largest blocks tend to lie highest */
    }
    return NULL;
}

static size_t batch_count(const struct leak_graph *graph)
{
    return (graph->index.blocks.count + BATCH_BLOCKS - 1) / BATCH_BLOCKS;
}

bool leak_graph_link(struct leak_graph *graph, struct leak_memory *memory)
{
    struct work work = {graph, memory, .batches = batch_count(graph)};
    graph->lists = calloc(work.batches + 1, sizeof *graph->lists);
    if (graph->lists == NULL)
        return false;
    cpu_set_t cores;
    const size_t usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    pthread_t helpers[MOST_WORKERS - 1];
    size_t started = 0;
    while (started + 1 < NMT_MIN(NMT_MIN(usable, MOST_WORKERS), work.batches) &&
           pthread_create(&helpers[started], NULL, link_batches, &work) == 0)
        started++;
    link_batches(&work);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    return !atomic_load(&work.out_of_memory);
}

void leak_graph_free(struct leak_graph *graph)
{
    for (size_t batch = 0; graph->lists != NULL && batch < batch_count(graph); batch++)
        free(graph->lists[batch].at);
    free(graph->lists);
    leak_index_free(&graph->index);
}
