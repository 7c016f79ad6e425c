/* The contexts' own code, and with it a view of their lists. */
#include "region/context.c" /* NOLINT(bugprone-suspicious-include) */
#include "subject.h"

#include <stdlib.h>

static void tick_off(bool *is_seen, uint32_t offset)
{
    CHECK(!is_seen[offset / NMT_NODE_BYTES], "node %u is in two places", offset / NMT_NODE_BYTES);
    is_seen[offset / NMT_NODE_BYTES] = true;
}

static void tick_off_tree(bool *is_seen, nmt_node_ref ref)
{
    tick_off(is_seen, nmt_ref_offset(ref));
    for (unsigned i = 0; nmt_ref_height(ref) > 0 && i < nmt_ref_count(ref); i++)
        tick_off_tree(is_seen, nmt_node_at(ref)->slots[i].value);
}

static void tick_off_chain(bool *is_seen, uint32_t first, uint32_t count)
{
    for (uint32_t offset = first; offset != 0; offset = nmt_node_at(offset)->next, count--)
        tick_off(is_seen, offset);
    CHECK(count == 0, "a chain of unused nodes has the wrong length");
}

void subject_check_memory(void)
{
    nmt_region_overhead overhead;
    nmt_region_get_overhead(&overhead);
    CHECK(overhead.garbage_bytes == 0, "garbage is left though no thread reads");

    size_t node_count = overhead.node_bytes / NMT_NODE_BYTES;
    bool *is_seen = calloc(node_count, sizeof *is_seen);
    tick_off_tree(is_seen, subject_version());
    EACH_CONTEXT(context)
    tick_off_chain(is_seen, context->unused, context->unused_count);
    for (uint32_t first = (uint32_t)bundles; first != 0; first = *bundle_link(first))
        tick_off_chain(is_seen, first, BUNDLE_NODES);
    for (size_t node = 1; node < node_count; node++)
        CHECK(is_seen[node], "node %zu has leaked", node);
    free(is_seen);
}
