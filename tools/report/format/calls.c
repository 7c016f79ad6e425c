#include "report/format/calls.h"

#include "base/compiler.h"
#include "report/format/names.h"

#include <stdlib.h>
#include <string.h>

static uint32_t find_name(struct nmt_call_tree *tree, const char *name)
{
    return nmt_name_number(tree->page, &tree->names, name);
}

static uint32_t add_call(struct nmt_call_tree *tree, uint32_t parent, uint32_t name)
{
    nmt_page_push(tree->page, &tree->calls, (struct nmt_call){parent, name});
    return tree->page->out_of_memory ? NMT_ROOT_CALL : (uint32_t)tree->calls.count - 1;
}

static uint32_t find_call(struct nmt_call_tree *tree, uint32_t parent, uint32_t name)
{
    uint64_t hash = nmt_hash_word(0, (uint64_t)parent << 32 | name);
    NMT_EACH_MATCH (row, &tree->call_index, hash) {
        if (tree->calls.at[row].parent == parent && tree->calls.at[row].name == name)
            return row;
    }
    uint32_t call = add_call(tree, parent, name);
    tree->page->out_of_memory |= !nmt_row_index_add(&tree->call_index, hash, call);
    return call;
}

struct nmt_call_tree nmt_call_tree_new(struct nmt_page *page)
{
    struct nmt_call_tree tree = {.page = page};
    tree.name_of_frame = nmt_page_zeroed(page, page->snapshot->frames.count, sizeof(uint32_t));
    nmt_page_push(page, &tree.names.all, "all"); /* not to be found: a category may be called so */
    nmt_page_push(page, &tree.calls, (struct nmt_call){NMT_ROOT_CALL, 0});
    return tree;
}

void nmt_call_tree_free(struct nmt_call_tree *tree)
{
    free(tree->calls.at);
    nmt_name_list_free(&tree->names);
    free(tree->chain.at);
    free(tree->call_index.slots);
}

static uint32_t name_of_frame(struct nmt_call_tree *tree, uint32_t frame)
{
    if (tree->name_of_frame[frame] == 0) {
        const char *function = tree->page->snapshot->frames.at[frame].function;
        if (tree->by_frame)
            nmt_page_push(tree->page, &tree->names.all, function);
        tree->name_of_frame[frame] =
            tree->by_frame ? (uint32_t)tree->names.all.count : 1 + find_name(tree, function);
    }
    return tree->name_of_frame[frame] - 1;
}

/* Visits only the nodes that no earlier stack has. */
static uint32_t add_stack(struct nmt_call_tree *tree, const struct nmt_site *site)
{
    const struct nmt_snapshot *snapshot = tree->page->snapshot;
    uint32_t **known = &tree->call_of_node[site->end];
    if (*known == NULL)
        *known = nmt_page_zeroed(tree->page, snapshot->nodes.count, sizeof **known);
    if (*known == NULL)
        return NMT_ROOT_CALL;

    uint32_t node = site->stack;
    for (; node != NMT_EMPTY_STACK && (*known)[node] == 0; node = snapshot->nodes.at[node].parent)
        nmt_page_push(tree->page, &tree->chain, node);
    uint32_t call = (*known)[node];
    if (node == NMT_EMPTY_STACK && nmt_site_mark(site) != NULL)
        call = find_call(tree, NMT_ROOT_CALL, find_name(tree, nmt_site_mark(site)));
    while (tree->chain.count > 0) {
        node = tree->chain.at[--tree->chain.count];
        uint32_t name = name_of_frame(tree, snapshot->nodes.at[node].frame);
        /* No two nodes have the same parent and frame. */
        call = (tree->by_frame ? add_call : find_call)(tree, call, name);
        (*known)[node] = call;
    }
    return call;
}

static uint32_t add_category(struct nmt_call_tree *tree, const char *path)
{
    uint32_t call = NMT_ROOT_CALL;
    for (const char *end; *path != '\0'; path = end + (*end != '\0')) {
        end = strchrnul(path, '/');
        const char *part = nmt_page_text(tree->page, "%.*s", (int)(end - path), path);
        call = find_call(tree, call, find_name(tree, part));
    }
    return call;
}

uint32_t nmt_call_tree_add(struct nmt_call_tree *tree, enum nmt_view view,
                           const struct nmt_row *row)
{
    const struct nmt_snapshot *snapshot = tree->page->snapshot;
    if (tree->page->out_of_memory)
        return NMT_ROOT_CALL;
    if (view == NMT_VIEW_CATEGORY)
        return add_category(tree, row->name);
    if (view != NMT_VIEW_STACK)
        return find_call(tree, NMT_ROOT_CALL, find_name(tree, row->name));
    const struct nmt_site *site = &snapshot->sites.at[row->source];
    if (site->stack == NMT_EMPTY_STACK && site->category != NMT_ALL)
        return add_category(tree, snapshot->categories.at[site->category].path);
    return add_stack(tree, site);
}

const uint32_t *nmt_call_tree_nodes(const struct nmt_call_tree *tree)
{
    uint32_t *nodes = nmt_page_zeroed(tree->page, tree->calls.count, sizeof *nodes);
    for (size_t end = 0; nodes != NULL && end < NMT_COUNT_OF(tree->call_of_node); end++) {
        const uint32_t *calls = tree->call_of_node[end];
        for (uint32_t node = 0; calls != NULL && node < tree->page->snapshot->nodes.count; node++) {
            if (calls[node] != NMT_ROOT_CALL)
                nodes[calls[node]] = node;
        }
    }
    return nodes;
}
