/* Finds the frames of a stack that tell a reader the most. All of it obeys the page's --skip and
 * --filter, so every format blames the same frame. */
#ifndef NMT_REPORT_FORMAT_WRAPPERS_H
#define NMT_REPORT_FORMAT_WRAPPERS_H

#include "report/format/page.h"

/* Who asked for the memory: the innermost node that is no wrapper of malloc(). */
struct nmt_owner {
    uint32_t node;
    uint32_t wrapper; /* the node that it called, or NMT_EMPTY_STACK */
};

struct nmt_owner nmt_stack_owner(struct nmt_page *page, uint32_t stack);

/* Where a stack is shown from: its owner, unless the filter matches only among the wrappers. */
uint32_t nmt_stack_first_shown(struct nmt_page *page, uint32_t stack);

enum {
    NMT_GIST_FRAMES = 4,
    NMT_OUTLINE_FRAMES = 3,
};

/* The owner and its nearest callers, without those that would waste a line. If the stack has frames
 * that match the filter, one of them is here. */
struct nmt_gist {
    struct nmt_gist_frame {
        uint32_t frame;
        bool after_gap; /* frames are left out between this one and the one before */
    } frames[NMT_GIST_FRAMES];
    size_t count;
    uint32_t wrapper; /* the node that the first frame called, if that is the owner */
    bool reaches_end; /* no frame lies beyond the last */
};

/* The next caller that is worth a line, or NMT_EMPTY_STACK if only start-up code is left. */
uint32_t nmt_next_in_gist(struct nmt_page *page, uint32_t node, bool is_owner);
struct nmt_gist nmt_stack_gist(struct nmt_page *page, uint32_t stack);
/* A gist of at most NMT_OUTLINE_FRAMES, of which only the functions are shown. */
struct nmt_gist nmt_stack_outline(struct nmt_page *page, uint32_t stack);

/* Whether there is a filter, and the node's function, file or module holds it. */
bool nmt_node_matches_filter(struct nmt_page *page, uint32_t node);
/* The first --skip pattern that no frame matches, or NULL. */
const char *nmt_unused_skip(struct nmt_page *page);

static inline const struct nmt_frame *nmt_node_frame(const struct nmt_snapshot *snapshot,
                                                     uint32_t node)
{
    return &snapshot->frames.at[snapshot->nodes.at[node].frame];
}

#endif
