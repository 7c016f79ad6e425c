#include "leaks/search.h"

enum {
    LOOK_AHEAD = 8, /* in the queue, for each stage of prefetching */
    /* A graph in which many sites point to each other at random has a chain for each block. */
    MOST_STEPS = 1 << 20,
    MOST_CHAIN_LENGTH = 32,
    LEAST_REUSED_PLACES = 4096, /* of the queue, so that a long list touches few of its pages */
};

#define TICKET_MASK ((UINT32_C(1) << NMT_TICKET_BITS) - 1)
#define ANY_CHAIN   UINT32_MAX

/* In the mark of a block that has not been reached. */
#define FLOODED (UINT32_C(1) << 29)
#define GROUPED (UINT32_C(1) << 28)

bool leak_search_begin(struct leak_search *search)
{
    return leak_large_reserve(&search->queue, search->graph->index.blocks.count + 1) &&
           nmt_array_reserve(&search->chains, 1);
}

void leak_search_end(struct leak_search *search)
{
    leak_large_free(&search->queue);
    free(search->chains.at);
    free(search->steps.at);
    free(search->step_index.slots);
}

static uint32_t add_chain(struct leak_search *search, struct leak_chain chain)
{
    search->out_of_memory |= !nmt_array_push(&search->chains, chain);
    return (uint32_t)search->chains.count - 1;
}

uint32_t leak_search_add_root(struct leak_search *search)
{
    return add_chain(search, (struct leak_chain){(uint32_t)search->chains.count, NMT_NO_TICKET});
}

static uint32_t find_step(const struct leak_search *search, uint32_t from, nmt_ticket ticket)
{
    NMT_EACH_MATCH (row, &search->step_index, nmt_hash_word(from, (uint64_t)ticket << 32)) {
        if (search->steps.at[row].from == from && search->steps.at[row].ticket == ticket)
            return search->steps.at[row].to;
    }
    return NMT_NO_ROW;
}

static void add_step(struct leak_search *search, struct leak_step step)
{
    search->out_of_memory |=
        !nmt_array_push(&search->steps, step) ||
        !nmt_row_index_add(&search->step_index,
                           nmt_hash_word(step.from, (uint64_t)step.ticket << 32),
                           search->steps.count - 1);
}

/* Past the limits a block gets the first chain that was found for its ticket. */
static NMT_NOINLINE uint32_t take_step_slow(struct leak_search *search, uint32_t from,
                                            nmt_ticket ticket)
{
    const bool is_full = search->steps.count >= MOST_STEPS;
    uint32_t to = is_full ? find_step(search, ANY_CHAIN, ticket) : find_step(search, from, ticket);
    if (to != NMT_NO_ROW)
        return to;
    const struct leak_chain *chains = search->chains.at;
    const uint32_t first = find_step(search, ANY_CHAIN, ticket);
    size_t length = 0;
    for (to = from; chains[to].parent != to && chains[to].ticket != ticket; to = chains[to].parent)
        length++;
    if (chains[to].parent == to)
        to = length >= MOST_CHAIN_LENGTH && first != NMT_NO_ROW
                 ? first
                 : add_chain(search, (struct leak_chain){from, ticket});
    add_step(search, (struct leak_step){from, ticket, to});
    if (first == NMT_NO_ROW)
        add_step(search, (struct leak_step){ANY_CHAIN, ticket, to});
    return to;
}

/* No block has ticket 0, so an empty entry never matches. */
static inline uint32_t take_step(struct leak_search *search, uint32_t from, nmt_ticket ticket)
{
    struct leak_step *recent =
        &search->recent_steps[(from * 37 + ticket) % NMT_COUNT_OF(search->recent_steps)];
    if (NMT_UNLIKELY(recent->from != from || recent->ticket != ticket || ticket == NMT_NO_TICKET))
        *recent = (struct leak_step){from, ticket, take_step_slow(search, from, ticket)};
    return recent->to;
}

void leak_search_seed(struct leak_search *search, uint32_t root, uint32_t block)
{
    uint32_t *mark = &search->graph->index.nodes.at[block].mark;
    if (*mark >= LEAK_FLAG) {
        *mark = take_step(search, root, *mark & TICKET_MASK);
        search->queue.at[search->queue.count++] = block;
    }
}

/* A block takes three loads that each depend on the one before: its node, its list, and the nodes
 * of its targets. Each is begun for a block further ahead in the queue. */
NMT_INLINE void prefetch(const struct leak_graph *graph, const uint32_t *next, size_t waiting)
{
    uint32_t only;
    if (waiting <= UINT64_C(3) * LOOK_AHEAD)
        return;
    __builtin_prefetch(&graph->index.nodes.at[next[UINT64_C(3) * LOOK_AHEAD]]);
    __builtin_prefetch(leak_graph_edges(graph, next[UINT64_C(2) * LOOK_AHEAD], &only));
    size_t left = LOOK_AHEAD;
    LEAK_EACH_EDGE(target, graph, next[LOOK_AHEAD])
    {
        __builtin_prefetch(&graph->index.nodes.at[target], 1);
        if (--left == 0)
            break;
    }
}

/* A list needs no queue while nothing else waits, and its blocks of one ticket have one chain.
 * Returns the last block that this reaches. */
static inline uint32_t follow_list(const struct leak_search *search, uint32_t block)
{
    struct leak_node *nodes = search->graph->index.nodes.at;
    const uint32_t chain = nodes[block].mark;
    const uint32_t unreached = LEAK_FLAG | search->chains.at[chain].ticket;
    for (uint32_t next; (next = nodes[block].edges) < LEAK_FLAG && nodes[next].mark == unreached;
         block = next)
        nodes[next].mark = chain;
    return block;
}

void leak_search_run(struct leak_search *search)
{
    const struct leak_graph graph = *search->graph;
    uint32_t *queue = search->queue.at;
    for (size_t next = 0, queued = search->queue.count; next < queued; next++) {
        if (NMT_UNLIKELY(next >= LEAST_REUSED_PLACES) && next >= 2 * (queued - next)) {
            queued -= next;
            memcpy(queue, queue + next, queued * sizeof *queue);
            next = 0;
        }
        if (next + 1 == queued && !search->out_of_memory)
            queue[next] = follow_list(search, queue[next]);
        prefetch(&graph, queue + next, queued - next);
        const uint32_t chain = graph.index.nodes.at[queue[next]].mark;
        LEAK_EACH_EDGE(target, &graph, queue[next])
        {
            uint32_t *mark = &graph.index.nodes.at[target].mark;
            if (*mark >= LEAK_FLAG) {
                *mark = take_step(search, chain, *mark & TICKET_MASK);
                queue[queued] = target;
                queued += graph.index.nodes.at[target].edges != LEAK_NO_BLOCK;
            }
        }
    }
    search->queue.count = 0;
}

/* Gives the bit to all lost blocks that the leader leads to, and that lack it. They are left in the
 * queue, whose end is returned. */
static size_t flood(struct leak_search *search, struct leak_group *group, uint32_t bit)
{
    const struct leak_graph *graph = search->graph;
    size_t queued = 0;
    search->queue.at[queued++] = group->leader;
    graph->index.nodes.at[group->leader].mark |= bit;
    for (size_t next = 0; next < queued; next++) {
        prefetch(graph, search->queue.at + next, queued - next);
        LEAK_EACH_EDGE(target, graph, search->queue.at[next])
        {
            uint32_t *mark = &graph->index.nodes.at[target].mark;
            group->is_cycle |= target == group->leader;
            if (*mark >= LEAK_FLAG && !(*mark & bit)) {
                *mark |= bit;
                search->queue.at[queued++] = target;
            }
        }
    }
    return queued;
}

/* The first pass starts a flood from each block that no earlier flood has reached. Nothing outside
 * its own cycle leads to the last of those starts, or that would have reached it or be later. The
 * same holds for each start before it that the later ones do not reach. So the second pass goes
 * backwards, and finds the leaders with no list of who points to a block. */
void leak_search_group(struct leak_search *search,
                       void (*visit)(void *context, const struct leak_group *group), void *context)
{
    const struct leak_graph *graph = search->graph;
    leak_numbers starts = {0};
    for (uint32_t block = 0; block < graph->index.blocks.count; block++) {
        if (leak_is_reached(graph, block) || graph->index.nodes.at[block].mark & FLOODED)
            continue;
        flood(search, &(struct leak_group){.leader = block}, FLOODED);
        search->out_of_memory |= !nmt_array_push(&starts, block);
    }
    while (starts.count > 0) {
        struct leak_group group = {.leader = starts.at[--starts.count]};
        if (graph->index.nodes.at[group.leader].mark & GROUPED)
            continue;
        const size_t count = flood(search, &group, GROUPED);
        for (size_t i = 1; i < count; i++)
            group.indirect_bytes += (int64_t)leak_block(&graph->index, search->queue.at[i]).bytes;
        group.indirect_blocks = (int64_t)count - 1;
        visit(context, &group);
    }
    free(starts.at);
}
