/* Finds the frames of a stack that tell a reader the most. */
#ifndef NMT_REPORT_FORMAT_WRAPPERS_H
#define NMT_REPORT_FORMAT_WRAPPERS_H

#include "report/format/page.h"

/* Who asked for the memory: the innermost node that is no plain wrapper of malloc(). */
struct nmt_owner {
    uint32_t node;
    uint32_t wrapper; /* the node that it called, or NMT_EMPTY_STACK */
};

struct nmt_owner nmt_stack_owner(struct nmt_page *page, uint32_t stack);

enum {
    NMT_GIST_FRAMES = 4,
    NMT_OUTLINE_FRAMES = 3, /* an outline is the functions of a gist's first frames */
};

/* The owner and its nearest callers, without those that would waste a line. */
struct nmt_gist {
    struct nmt_gist_frame {
        uint32_t frame;
        bool after_gap; /* frames are left out between this one and the one before */
    } frames[NMT_GIST_FRAMES];
    size_t count;
    uint32_t wrapper;
    bool reaches_end; /* no frame lies beyond the last */
};

struct nmt_gist nmt_stack_gist(struct nmt_page *page, uint32_t stack);

static inline const struct nmt_frame *nmt_node_frame(const struct nmt_snapshot *snapshot,
                                                     uint32_t node)
{
    return &snapshot->frames.at[snapshot->nodes.at[node].frame];
}

#endif
