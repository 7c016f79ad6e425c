/* The live blocks of the heap, and which of them points to which.
 *
 * The heap is read once, in order of address and on several cores. What is left for the search is
 * eight bytes a block, so that it costs one cache miss where the heap itself would cost several. */
#ifndef NMT_CLI_LEAKS_GRAPH_H
#define NMT_CLI_LEAKS_GRAPH_H

#include "leaks/index.h"
#include "leaks/memory.h"

enum { LEAK_BATCH_BITS = 16 };

typedef NMT_ARRAY(uint32_t) leak_numbers;

struct leak_graph {
    struct leak_index index;
    leak_numbers *lists; /* by batch of blocks */
};

/* The index is complete. False if there is no memory. */
bool leak_graph_link(struct leak_graph *graph, struct leak_memory *memory);
void leak_graph_free(struct leak_graph *graph);

/* The blocks that one points to, up to one with LEAK_FLAG; or NULL. only is room for one. */
static inline const uint32_t *leak_graph_edges(const struct leak_graph *graph, uint32_t block,
                                               uint32_t *only)
{
    const uint32_t edges = graph->index.nodes.at[block].edges;
    *only = edges | LEAK_FLAG;
    if (edges < LEAK_FLAG)
        return only;
    return edges != LEAK_NO_BLOCK ? graph->lists[block >> LEAK_BATCH_BITS].at + (edges - LEAK_FLAG)
                                  : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): target is a declarator
#define LEAK_EACH_EDGE(target, graph, block)                                                       \
    for (uint32_t only_, target, *edge_ = (uint32_t *)leak_graph_edges(graph, block, &only_);      \
         edge_ != NULL && (target = *edge_ & ~LEAK_FLAG, true);                                    \
         edge_ = *edge_ & LEAK_FLAG ? NULL : edge_ + 1)
// NOLINTEND(bugprone-macro-parentheses)

#endif
