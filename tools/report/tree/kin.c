#include "report/tree/kin.h"

/* PIDs are reused, so of several that pass, the last to start is it. */
static bool is_parent(const struct nmt_relative *parent, const struct nmt_relative *child)
{
    return parent != child && parent->identity.pid == child->parent_pid &&
           parent->identity.start_ticks <= child->identity.start_ticks &&
           parent->identity.pid_namespace == child->parent_namespace;
}

static uint32_t parent_of(const nmt_relatives *relatives, const struct nmt_row_index *by_pid,
                          const struct nmt_relative *child)
{
    uint32_t best = NMT_NO_ROW;
    NMT_EACH_MATCH (row, by_pid, nmt_hash_word(0, child->parent_pid)) {
        if (is_parent(&relatives->at[row], child) &&
            (best == NMT_NO_ROW ||
             relatives->at[row].identity.start_ticks > relatives->at[best].identity.start_ticks))
            best = row;
    }
    return best;
}

struct link {
    uint32_t first_child, next_sibling; /* each a row plus one */
};

static bool link_children(const nmt_relatives *relatives, struct link *links)
{
    struct nmt_row_index by_pid = {0};
    bool ok = true;
    for (size_t row = 0; row < relatives->count && ok; row++)
        ok = nmt_row_index_add(&by_pid, nmt_hash_word(0, relatives->at[row].identity.pid), row);
    for (uint32_t row = (uint32_t)relatives->count; ok && row-- > 0;) {
        const uint32_t parent = parent_of(relatives, &by_pid, &relatives->at[row]);
        if (parent != NMT_NO_ROW && relatives->at[row].depth == 0) {
            links[row].next_sibling = links[parent].first_child;
            links[parent].first_child = row + 1;
        }
    }
    free(by_pid.slots);
    return ok;
}

bool nmt_keep_descendants(nmt_relatives *relatives)
{
    const size_t count = relatives->count;
    struct link *links = calloc(count + 1, sizeof *links);
    uint32_t *queue = calloc(count + 1, sizeof *queue);
    struct nmt_relative *kept = calloc(count + 1, sizeof *kept);
    const bool ok =
        links != NULL && queue != NULL && kept != NULL && link_children(relatives, links);
    size_t end = 0;
    for (uint32_t row = 0; ok && row < count; row++)
        if (relatives->at[row].depth != 0)
            queue[end++] = row;
    for (size_t next = 0; next < end; next++) {
        kept[next] = relatives->at[queue[next]];
        for (uint32_t child = links[queue[next]].first_child; child != 0;
             child = links[child - 1].next_sibling) {
            relatives->at[child - 1].depth = kept[next].depth + 1;
            queue[end++] = child - 1;
        }
    }
    free(relatives->at);
    *relatives = (nmt_relatives){kept, end, end};
    free(queue);
    free(links);
    return ok;
}
