/* A wrapper is a function of a standard library that allocates for its caller. It is also one with
 * several callers that is named like malloc(), or that calls it and has no name at all. Asking for
 * several keeps a function that merely has such a name from losing its memory to its caller. */
#include "report/format/wrappers.h"

#include "base/compiler.h"
#include "report/files.h"

#include <string.h>

enum role {
    ROLE_ORDINARY,
    ROLE_UNNAMED,
    ROLE_STANDARD, /* a standard library's wrapper, container or glue */
    ROLE_LIKE_MALLOC,
    ROLE_START_UP, /* lies under every main() or thread */
};

struct nmt_traits {
    uint8_t role;
    bool shared;     /* it has several callers; known only if it may be a wrapper */
    bool in_runtime; /* of which only the entry points interest a reader */
};

enum {
    MAX_WRAPPERS = 64, /* in one stack */
    MAX_GAP = 24,      /* frames that a gist skips to reach a better one */
};

/* Functions are compared without their leading underscores. Each list ends with NULL. */
/* clang-format off */
static const char *const standard_names[] = {
    "malloc", "calloc", "realloc", "reallocarray", "libc_reallocarray", "strdup", "strndup",
    "wcsdup", "asprintf", "asprintf_chk", "vasprintf", "vasprintf_chk", "vasprintf_internal",
    "cxa_allocate_exception", NULL};
static const char *const standard_prefixes[] = {
    "operator new", "std::", "gnu_cxx::", NULL};
static const char *const rust_prefixes[] = {
    "rust_alloc", "rust_realloc", "rdl_", "rustc::", "alloc::", "core::", "hashbrown::",
    "<std::", "<alloc::", "<core::", "<hashbrown::", "<T as alloc::", NULL};
static const char *const start_up_names[] = {
    "libc_start_main", "libc_start_main_impl", "libc_start_call_main", "start_thread", "clone",
    "clone3", NULL};
static const char *const malloc_words[] = {
    "malloc", "calloc", "realloc", "zalloc", "strdup", "strndup", "memalign", "mem_alloc", NULL};
static const char *const runtime_libraries[] = {
    "libc.so", "ld-linux", "libstdc++.so", "libc++.so", NULL};
/* clang-format on */

static bool is_one_of(const char *name, const char *const *list)
{
    while (*list != NULL && strcmp(name, *list) != 0)
        list++;
    return *list != NULL;
}

static bool starts_with_one_of(const char *name, const char *const *list)
{
    while (*list != NULL && !nmt_has_prefix(name, *list))
        list++;
    return *list != NULL;
}

static bool holds_one_of(const char *name, const char *const *list)
{
    while (*list != NULL && strcasestr(name, *list) == NULL)
        list++;
    return *list != NULL;
}

/* A C++ program may well have a namespace called core or alloc. */
static bool is_standard(const char *name, const struct nmt_frame *frame)
{
    bool may_be_rust = *frame->file == '\0' || nmt_has_suffix(frame->file, ".rs");
    return is_one_of(name, standard_names) || starts_with_one_of(name, standard_prefixes) ||
           (may_be_rust && starts_with_one_of(name, rust_prefixes));
}

static enum role role_by_name(const struct nmt_frame *frame)
{
    if (!frame->named)
        return ROLE_UNNAMED;
    const char *name = frame->function + strspn(frame->function, "_");
    if (nmt_has_prefix(name, "GI_")) /* glibc's internal aliases */
        name += strlen("GI") + strspn(name + strlen("GI"), "_");
    if (is_standard(name, frame))
        return ROLE_STANDARD;
    if (is_one_of(name, start_up_names) || strcmp(frame->function, "_start") == 0)
        return ROLE_START_UP;
    const char *last = strrchr(name, ':');
    return holds_one_of(last != NULL ? last : name, malloc_words) ? ROLE_LIKE_MALLOC
                                                                  : ROLE_ORDINARY;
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
    if (page->traits == NULL)
        return;
    for (size_t i = 0; i < page->snapshot->frames.count; i++) {
        const struct nmt_frame *frame = &page->snapshot->frames.at[i];
        page->traits[i].role = role_by_name(frame);
        page->traits[i].in_runtime = starts_with_one_of(basename(frame->module), runtime_libraries);
    }
    find_shared_frames(page);
}

static struct nmt_traits traits_of(struct nmt_page *page, uint32_t node)
{
    if (page->traits == NULL && !page->out_of_memory)
        find_traits(page);
    if (page->traits == NULL || node == NMT_EMPTY_STACK)
        return (struct nmt_traits){ROLE_ORDINARY};
    return page->traits[page->snapshot->nodes.at[node].frame];
}

struct nmt_owner nmt_stack_owner(struct nmt_page *page, uint32_t stack)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_owner owner = {.node = stack};
    uint32_t node = stack;
    for (int depth = 0; depth < MAX_WRAPPERS; depth++) {
        uint32_t caller = snapshot->nodes.at[node].parent;
        if (caller == NMT_EMPTY_STACK)
            break;
        struct nmt_traits traits = traits_of(page, node);
        bool like_malloc =
            traits.role == ROLE_LIKE_MALLOC ||
            (traits.role == ROLE_UNNAMED && depth == 0 &&
             nmt_node_frame(snapshot, node)->module == nmt_node_frame(snapshot, caller)->module);
        if (traits.role == ROLE_STANDARD || (like_malloc && traits.shared))
            owner = (struct nmt_owner){.node = caller, .wrapper = node};
        else if (!like_malloc) /* else it may be the inside of a wrapper further out */
            break;
        node = caller;
    }
    return owner;
}

/* The next caller that is worth a line, or NMT_EMPTY_STACK if only start-up code is left. */
static uint32_t next_in_gist(struct nmt_page *page, uint32_t node, bool skip_unnamed)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const char *function = nmt_node_frame(snapshot, node)->function;
    uint32_t nearest = snapshot->nodes.at[node].parent, next = nearest, fallback = NMT_EMPTY_STACK;
    for (int gap = 0; gap <= MAX_GAP && next != NMT_EMPTY_STACK; gap++) {
        struct nmt_traits traits = traits_of(page, next);
        uint32_t caller = snapshot->nodes.at[next].parent;
        if (traits.role == ROLE_START_UP)
            return fallback;
        bool is_inner = traits.role == ROLE_STANDARD ||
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

struct nmt_gist nmt_stack_gist(struct nmt_page *page, uint32_t stack)
{
    const struct nmt_node *nodes = page->snapshot->nodes.at;
    struct nmt_owner owner = nmt_stack_owner(page, stack);
    struct nmt_gist gist = {.wrapper = owner.wrapper};
    uint32_t node = owner.node, adjacent = node;
    while (node != NMT_EMPTY_STACK) {
        gist.frames[gist.count++] = (struct nmt_gist_frame){nodes[node].frame, node != adjacent};
        adjacent = nodes[node].parent;
        if (gist.count == NMT_GIST_FRAMES)
            break;
        /* An unnamed owner may be a wrapper, so its caller counts, with or without a name. */
        node =
            next_in_gist(page, node, gist.count > 1 || traits_of(page, node).role != ROLE_UNNAMED);
    }
    gist.reaches_end = adjacent == NMT_EMPTY_STACK;
    return gist;
}
