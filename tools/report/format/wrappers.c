/* A wrapper is a function that allocates for its caller: one of a standard library or a well-known
 * allocator, or one that --skip names. It is also one with several callers that is named like
 * malloc(), or that calls it and has no name at all. Asking for several keeps a function that
 * merely has such a name from losing its memory to its caller. */
#include "report/format/wrappers.h"

#include "base/compiler.h"
#include "report/format/known_wrappers.h"
#include "report/format/skip.h"

#include <string.h>

enum role {
    ROLE_ORDINARY,
    ROLE_UNNAMED,
    ROLE_STANDARD,
    ROLE_KNOWN_ALLOCATOR,
    ROLE_LIKE_MALLOC,
    ROLE_SKIPPED,
    ROLE_SKIPPED_WITH_CALLEES,
    ROLE_START_UP,
};

struct nmt_traits {
    uint8_t role;
    bool shared; /* it has several callers; known only if it may be a wrapper */
    bool in_runtime;
    bool matches_filter;
};

enum {
    MAX_UNNAMED = 4, /* in a row, inside a known allocator whose file is stripped */
    MAX_GAP = 24,    /* frames that a gist skips to reach a better one */
};

static enum role built_in_role(const struct nmt_frame *frame)
{
    if (!frame->named)
        return ROLE_UNNAMED;
    if (nmt_frame_is_standard(frame))
        return ROLE_STANDARD;
    if (nmt_frame_is_known_allocator(frame))
        return ROLE_KNOWN_ALLOCATOR;
    if (nmt_frame_is_start_up(frame))
        return ROLE_START_UP;
    return nmt_frame_is_like_malloc(frame) ? ROLE_LIKE_MALLOC : ROLE_ORDINARY;
}

/* A whole family of functions, a file or a library may hold an event loop, and what that calls back
 * must keep its memory. So only a function that is named outright takes its callees with it. */
static void apply_skip(struct nmt_page *page, const char *text)
{
    const struct nmt_skip pattern = nmt_skip_parse(page, text);
    bool is_used = false;
    for (size_t i = 0; i < page->snapshot->frames.count; i++) {
        const struct nmt_frame *frame = &page->snapshot->frames.at[i];
        const bool by_function = nmt_skip_matches_function(page, pattern, frame->function);
        if (!by_function && !nmt_skip_matches_path(pattern, frame->file) &&
            !nmt_skip_matches_path(pattern, frame->module))
            continue;
        is_used = true;
        if (page->traits[i].role != ROLE_SKIPPED_WITH_CALLEES)
            page->traits[i].role =
                by_function && !pattern.has_wildcard ? ROLE_SKIPPED_WITH_CALLEES : ROLE_SKIPPED;
    }
    if (!is_used && page->unused_skip == NULL)
        page->unused_skip = text;
}

static bool matches_filter(const struct nmt_frame *frame, const char *filter)
{
    return filter != NULL && (strcasestr(frame->function, filter) != NULL ||
                              strcasestr(basename(frame->file), filter) != NULL ||
                              strcasestr(basename(frame->module), filter) != NULL);
}

/* Marks the frames that two different functions call. */
static void find_shared_frames(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const char **callers = nmt_page_zeroed(page, snapshot->frames.count, sizeof *callers);
    if (callers == NULL)
        return;
    NMT_EACH (node, snapshot->nodes) {
        if (node->parent == NMT_EMPTY_STACK)
            continue;
        struct nmt_traits *traits = &page->traits[node->frame];
        if (traits->shared || (traits->role != ROLE_LIKE_MALLOC && traits->role != ROLE_UNNAMED))
            continue;
        const char *caller = nmt_node_frame(snapshot, node->parent)->function;
        traits->shared = callers[node->frame] != NULL && callers[node->frame] != caller;
        callers[node->frame] = caller;
    }
}

static NMT_COLD void find_traits(struct nmt_page *page)
{
    page->traits = nmt_page_zeroed(page, page->snapshot->frames.count, sizeof *page->traits);
    page->unused_skip = NULL;
    if (page->traits == NULL)
        return;
    for (size_t i = 0; i < page->snapshot->frames.count; i++) {
        const struct nmt_frame *frame = &page->snapshot->frames.at[i];
        page->traits[i] =
            (struct nmt_traits){built_in_role(frame), .in_runtime = nmt_frame_is_in_runtime(frame),
                                .matches_filter = matches_filter(frame, page->options->filter)};
    }
    NMT_EACH (pattern, page->options->skips)
        apply_skip(page, *pattern);
    find_shared_frames(page);
}

static struct nmt_traits traits_of(struct nmt_page *page, uint32_t node)
{
    if (page->traits == NULL && !page->out_of_memory)
        find_traits(page);
    if (page->traits == NULL || node == NMT_EMPTY_STACK)
        return (struct nmt_traits){.role = ROLE_ORDINARY};
    return page->traits[page->snapshot->nodes.at[node].frame];
}

bool nmt_node_matches_filter(struct nmt_page *page, uint32_t node)
{
    return traits_of(page, node).matches_filter;
}

const char *nmt_unused_skip(struct nmt_page *page)
{
    if (page->options->skips.count == 0 || page->snapshot->frames.count == 0)
        return NULL;
    traits_of(page, NMT_EMPTY_STACK);
    return page->unused_skip;
}

/* The outermost node that was skipped with its callees, or else the stack itself. */
static uint32_t past_skipped_callees(struct nmt_page *page, uint32_t stack)
{
    const struct nmt_node *nodes = page->snapshot->nodes.at;
    uint32_t start = stack;
    for (uint32_t node = stack; page->options->skips.count > 0 && node != NMT_EMPTY_STACK;
         node = nodes[node].parent) {
        if (traits_of(page, node).role == ROLE_SKIPPED_WITH_CALLEES)
            start = node;
    }
    return start;
}

/* The known allocator that an unnamed node is a static function of, or NMT_EMPTY_STACK. */
static uint32_t enclosing_allocator(struct nmt_page *page, uint32_t node)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const char *module = nmt_node_frame(snapshot, node)->module;
    for (int i = 0; i < MAX_UNNAMED && traits_of(page, node).role == ROLE_UNNAMED; i++) {
        node = snapshot->nodes.at[node].parent;
        if (node == NMT_EMPTY_STACK || nmt_node_frame(snapshot, node)->module != module)
            return NMT_EMPTY_STACK;
    }
    return traits_of(page, node).role == ROLE_KNOWN_ALLOCATOR ? node : NMT_EMPTY_STACK;
}

enum verdict { ASKS, WRAPS, MAY_BE_INSIDE /* of a wrapper further out */ };

/* node has a caller. is_called_back: a wrapper that is not the runtime's lies further in. */
static enum verdict judge(struct nmt_page *page, uint32_t node, bool is_innermost,
                          bool is_called_back)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const struct nmt_traits traits = traits_of(page, node);
    switch (traits.role) {
    case ROLE_START_UP:
        return ASKS;
    case ROLE_LIKE_MALLOC:
        return traits.shared ? WRAPS : MAY_BE_INSIDE;
    case ROLE_UNNAMED:
        if (enclosing_allocator(page, node) != NMT_EMPTY_STACK)
            return MAY_BE_INSIDE;
        if (is_innermost && nmt_node_frame(snapshot, node)->module ==
                                nmt_node_frame(snapshot, snapshot->nodes.at[node].parent)->module)
            return traits.shared ? WRAPS : MAY_BE_INSIDE;
        break;
    case ROLE_ORDINARY:
        break;
    default:
        return WRAPS;
    }
    /* A wrapper may call fopen(), or be called through pthread_once(). */
    return !traits.in_runtime ? ASKS : is_called_back ? WRAPS : MAY_BE_INSIDE;
}

struct nmt_owner nmt_stack_owner(struct nmt_page *page, uint32_t stack)
{
    const struct nmt_node *nodes = page->snapshot->nodes.at;
    uint32_t node = past_skipped_callees(page, stack);
    struct nmt_owner owner = {.node = node};
    bool is_called_back = false;
    for (uint32_t caller; (caller = nodes[node].parent) != NMT_EMPTY_STACK; node = caller) {
        const enum verdict verdict = judge(page, node, node == stack, is_called_back);
        /* Start-up code asks for nothing. */
        if (verdict == ASKS || traits_of(page, caller).role == ROLE_START_UP)
            break;
        if (verdict == WRAPS) {
            owner = (struct nmt_owner){.node = caller, .wrapper = node};
            is_called_back |= !traits_of(page, node).in_runtime;
        }
    }
    return owner;
}

/* The innermost from node outwards, or NMT_EMPTY_STACK. */
static uint32_t next_match(struct nmt_page *page, uint32_t node)
{
    if (page->options->filter == NULL)
        return NMT_EMPTY_STACK;
    while (node != NMT_EMPTY_STACK && !nmt_node_matches_filter(page, node))
        node = page->snapshot->nodes.at[node].parent;
    return node;
}

/* The match that tells the most: the owner or its nearest caller, or else the outermost wrapper. */
static uint32_t best_match(struct nmt_page *page, uint32_t stack, uint32_t owner)
{
    uint32_t match = next_match(page, stack);
    /* A caller's index is below its callee's. */
    for (uint32_t next;
         match > owner &&
         (next = next_match(page, page->snapshot->nodes.at[match].parent)) != NMT_EMPTY_STACK;)
        match = next;
    return match;
}

uint32_t nmt_stack_first_shown(struct nmt_page *page, uint32_t stack)
{
    const uint32_t owner = nmt_stack_owner(page, stack).node;
    return NMT_MAX(owner, best_match(page, stack, owner));
}

uint32_t nmt_next_in_gist(struct nmt_page *page, uint32_t node, bool is_owner)
{
    /* An unnamed owner may be a wrapper, so its caller counts, with or without a name. */
    const bool skip_unnamed = !is_owner || traits_of(page, node).role != ROLE_UNNAMED;
    const struct nmt_snapshot *snapshot = page->snapshot;
    const char *function = nmt_node_frame(snapshot, node)->function;
    uint32_t next = snapshot->nodes.at[node].parent, fallback = NMT_EMPTY_STACK;
    for (int gap = 0; gap <= MAX_GAP && next != NMT_EMPTY_STACK; gap++) {
        struct nmt_traits traits = traits_of(page, next);
        uint32_t caller = snapshot->nodes.at[next].parent;
        if (traits.role == ROLE_START_UP)
            return fallback;
        bool is_inner = traits.role == ROLE_STANDARD || traits.role == ROLE_SKIPPED ||
                        (traits.in_runtime &&
                         (caller == NMT_EMPTY_STACK || traits_of(page, caller).in_runtime)) ||
                        nmt_node_frame(snapshot, next)->function == function;
        if (!is_inner && (traits.role != ROLE_UNNAMED || !skip_unnamed))
            return next;
        if (!is_inner && fallback == NMT_EMPTY_STACK)
            fallback = next;
        next = caller;
    }
    return fallback != NMT_EMPTY_STACK || next == NMT_EMPTY_STACK ? fallback : next;
}

/* web/gist.js does the same for a search in the HTML page. */
static struct nmt_gist make_gist(struct nmt_page *page, uint32_t stack, size_t most)
{
    const struct nmt_node *nodes = page->snapshot->nodes.at;
    const struct nmt_owner owner = nmt_stack_owner(page, stack);
    const uint32_t match = best_match(page, stack, owner.node);
    uint32_t node = NMT_MAX(owner.node, match), adjacent = node;
    struct nmt_gist gist = {.wrapper = node == owner.node ? owner.wrapper : NMT_EMPTY_STACK};
    while (node != NMT_EMPTY_STACK) {
        gist.frames[gist.count++] = (struct nmt_gist_frame){nodes[node].frame, node != adjacent};
        adjacent = nodes[node].parent;
        if (gist.count == most)
            break;
        const uint32_t next =
            node > owner.node ? owner.node : nmt_next_in_gist(page, node, node == owner.node);
        const bool match_is_due =
            match != NMT_EMPTY_STACK && match < node && (match > next || gist.count + 1 == most);
        node = match_is_due ? match : next;
    }
    gist.reaches_end = adjacent == NMT_EMPTY_STACK;
    return gist;
}

struct nmt_gist nmt_stack_gist(struct nmt_page *page, uint32_t stack)
{
    return make_gist(page, stack, NMT_GIST_FRAMES);
}

struct nmt_gist nmt_stack_outline(struct nmt_page *page, uint32_t stack)
{
    return make_gist(page, stack, NMT_OUTLINE_FRAMES);
}
