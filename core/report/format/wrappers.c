/* A wrapper is a function of a standard library that allocates for its caller, or a program's own
 * function that is named like malloc() and has several callers. The second condition keeps a
 * function that merely has such a name from losing its memory to its only caller. */
#include "report/format/wrappers.h"

#include "os/compiler.h"

#include <string.h>

enum role {
    ROLE_ORDINARY,
    ROLE_UNNAMED,
    ROLE_STANDARD,       /* a standard library's wrapper, container or glue */
    ROLE_LIKE_MALLOC,    /* so far, with one caller */
    ROLE_SHARED_WRAPPER, /* like malloc, with several */
    ROLE_START_UP,       /* lies under every main() or thread */
};

enum {
    MAX_WRAPPERS = 64, /* in one stack */
    MAX_GAP = 12,      /* frames that a gist skips to reach a better one */
};

/* Names are compared without their leading underscores. Each list ends with NULL. */
static const char *const standard_names[] = {
    "strdup",   "strndup",   "wcsdup",       "reallocarray",           "libc_reallocarray",
    "asprintf", "vasprintf", "asprintf_chk", "vasprintf_internal",     "vasprintf_chk",
    "malloc",   "calloc",    "realloc",      "cxa_allocate_exception", NULL};
static const char *const standard_prefixes[] = {
    "operator new", "std::",        "gnu_cxx::",     "rust_alloc",  "rust_realloc", "rdl_",
    "rustc::",      "alloc::",      "core::",        "hashbrown::", "<std::",       "<alloc::",
    "<core::",      "<hashbrown::", "<T as alloc::", NULL};
static const char *const start_up_names[] = {"libc_start_main",
                                             "libc_start_main_impl",
                                             "libc_start_call_main",
                                             "start_thread",
                                             "clone",
                                             "clone3",
                                             NULL};
static const char *const malloc_words[] = {"malloc",  "calloc",   "realloc",   "zalloc", "strdup",
                                           "strndup", "memalign", "mem_alloc", NULL};

static bool is_one_of(const char *name, const char *const *list)
{
    while (*list != NULL && strcmp(name, *list) != 0)
        list++;
    return *list != NULL;
}

static bool starts_with_one_of(const char *name, const char *const *list)
{
    while (*list != NULL && strncmp(name, *list, strlen(*list)) != 0)
        list++;
    return *list != NULL;
}

static bool holds_one_of(const char *name, const char *const *list)
{
    while (*list != NULL && strcasestr(name, *list) == NULL)
        list++;
    return *list != NULL;
}

static enum role role_by_name(const struct nmt_frame *frame)
{
    if (!frame->named)
        return ROLE_UNNAMED;
    const char *name = frame->function + strspn(frame->function, "_");
    if (strncmp(name, "GI_", strlen("GI_")) == 0) /* glibc's internal aliases */
        name += strlen("GI") + strspn(name + strlen("GI"), "_");
    if (is_one_of(name, standard_names) || starts_with_one_of(name, standard_prefixes))
        return ROLE_STANDARD;
    if (is_one_of(name, start_up_names) || strcmp(frame->function, "_start") == 0)
        return ROLE_START_UP;
    const char *last = strrchr(name, ':');
    return holds_one_of(last != NULL ? last : name, malloc_words) ? ROLE_LIKE_MALLOC
                                                                  : ROLE_ORDINARY;
}

/* Promotes the frames like malloc() that two different functions call. */
static void find_shared_wrappers(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const char **callers = nmt_page_zeroed(page, snapshot->frames.count, sizeof *callers);
    if (callers == NULL)
        return;
    NMT_EACH (node, snapshot->nodes) {
        if (node->parent == NMT_EMPTY_STACK || page->roles[node->frame] != ROLE_LIKE_MALLOC)
            continue;
        const char *caller = nmt_node_frame(snapshot, node->parent)->function;
        if (callers[node->frame] != NULL && callers[node->frame] != caller)
            page->roles[node->frame] = ROLE_SHARED_WRAPPER;
        callers[node->frame] = caller;
    }
}

static NMT_COLD void assign_roles(struct nmt_page *page)
{
    page->roles = nmt_page_zeroed(page, page->snapshot->frames.count, sizeof *page->roles);
    if (page->roles == NULL)
        return;
    for (size_t i = 0; i < page->snapshot->frames.count; i++)
        page->roles[i] = role_by_name(&page->snapshot->frames.at[i]);
    find_shared_wrappers(page);
}

static enum role role_of(struct nmt_page *page, uint32_t node)
{
    if (page->roles == NULL && !page->out_of_memory)
        assign_roles(page);
    return page->roles != NULL ? page->roles[page->snapshot->nodes.at[node].frame] : ROLE_ORDINARY;
}

struct nmt_owner nmt_stack_owner(struct nmt_page *page, uint32_t stack)
{
    const struct nmt_node *nodes = page->snapshot->nodes.at;
    struct nmt_owner owner = {.node = stack};
    uint32_t node = stack;
    for (int depth = 0; depth < MAX_WRAPPERS && nodes[node].parent != NMT_EMPTY_STACK; depth++) {
        enum role role = role_of(page, node);
        /* In a stripped library, a wrapper's last step to malloc() is often a static function. */
        bool may_serve_wrapper = role == ROLE_LIKE_MALLOC || (role == ROLE_UNNAMED && depth == 0);
        if (role == ROLE_STANDARD || role == ROLE_SHARED_WRAPPER)
            owner = (struct nmt_owner){.node = nodes[node].parent, .wrapper = node};
        else if (!may_serve_wrapper)
            break;
        node = nodes[node].parent;
    }
    return owner;
}

/* The next caller that is worth a line, or NMT_EMPTY_STACK if only start-up code is left. */
static uint32_t next_in_gist(struct nmt_page *page, uint32_t node, bool skip_unnamed)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const char *function = nmt_node_frame(snapshot, node)->function;
    uint32_t nearest = snapshot->nodes.at[node].parent, next = nearest;
    for (int gap = 0; gap <= MAX_GAP && next != NMT_EMPTY_STACK; gap++) {
        enum role role = role_of(page, next);
        if (role == ROLE_START_UP)
            return next == nearest ? NMT_EMPTY_STACK : nearest;
        bool dull = role == ROLE_STANDARD || (role == ROLE_UNNAMED && skip_unnamed) ||
                    nmt_node_frame(snapshot, next)->function == function;
        if (!dull)
            return next;
        next = snapshot->nodes.at[next].parent;
    }
    return nearest;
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
        node = next_in_gist(page, node, gist.count > 1 || role_of(page, node) != ROLE_UNNAMED);
    }
    gist.reaches_end = adjacent == NMT_EMPTY_STACK;
    return gist;
}
