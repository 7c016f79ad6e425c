/* Searches the graph: first breadth first from the roots, so that each block is reached by a
 * shortest way, and then among what is left. */
#ifndef NMT_CLI_LEAKS_SEARCH_H
#define NMT_CLI_LEAKS_SEARCH_H

#include "leaks/graph.h"

/* The tickets on the way from a root. None comes twice: a block whose ticket is on its way already,
 * as in a list or a tree, has the chain that ends with that. */
struct leak_chain {
    uint32_t parent; /* itself, for a root, whose ticket means nothing */
    nmt_ticket ticket;
};

/* Set graph, and zero the rest. A block that has been reached has the number of its chain as its
 * mark. */
struct leak_search {
    struct leak_graph *graph;
    NMT_ARRAY(struct leak_chain) chains;
    bool out_of_memory;

    leak_numbers queue; /* a large array, with room for every block */
    /* From a chain and a ticket to the next chain. */
    NMT_ARRAY(struct leak_step {
        uint32_t from;
        nmt_ticket ticket;
        uint32_t to;
    })
    steps;
    struct nmt_row_index step_index;
    struct leak_step recent_steps[1024];
};

bool leak_search_begin(struct leak_search *search);
void leak_search_end(struct leak_search *search);

uint32_t leak_search_add_root(struct leak_search *search);
/* Does nothing for a block that has been reached. */
void leak_search_seed(struct leak_search *search, uint32_t root, uint32_t block);
/* Reaches all that the seeds so far lead to. */
void leak_search_run(struct leak_search *search);

static inline bool leak_is_reached(const struct leak_graph *graph, size_t block)
{
    return graph->index.nodes.at[block].mark < LEAK_FLAG;
}

/* A block that is lost directly: no other lost block leads to it, unless it also leads to that. */
struct leak_group {
    uint32_t leader;
    bool is_cycle;
    int64_t indirect_bytes, indirect_blocks;
};

/* Puts each block that has not been reached in one group. They still count as not reached. */
void leak_search_group(struct leak_search *search,
                       void (*visit)(void *context, const struct leak_group *group), void *context);

#endif
