/* Builds small snapshots from folded stacks, and finds sites in them. */
#ifndef NMT_TESTS_REPORT_MODEL_H
#define NMT_TESTS_REPORT_MODEL_H

#include "report/snapshot.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* Each letter of stack is a function, outermost first. Offsets depend on the build. */
static inline uint32_t add_site(struct nmt_snapshot *snapshot, const char *build, const char *stack,
                                int64_t live_bytes)
{
    struct nmt_site site = {.values = {[NMT_METRIC_LIVE_BYTES] = live_bytes}};
    for (const char *letter = stack; *letter != '\0'; letter++) {
        struct nmt_frame frame = {.function = (char[]){*letter, '\0'},
                                  .file = "app.c",
                                  .module = "/bin/app",
                                  .build_id = build,
                                  .offset = (uint64_t)(*letter * build[0]),
                                  .line = (uint32_t)(*letter + build[0]),
                                  .named = true};
        site.stack = nmt_snapshot_node(snapshot, site.stack, nmt_snapshot_frame(snapshot, &frame));
    }
    snapshot->has_detail = true;
    snapshot->categories.at[0].values[NMT_METRIC_LIVE_BYTES] += live_bytes;
    return nmt_snapshot_add_site(snapshot, &site);
}

static inline const struct nmt_frame *innermost(const struct nmt_snapshot *snapshot, uint32_t stack)
{
    return &snapshot->frames.at[snapshot->nodes.at[stack].frame];
}

static inline size_t site_named(const struct nmt_snapshot *snapshot, const char *stack)
{
    for (size_t i = 0; i < snapshot->sites.count; i++) {
        size_t left = strlen(stack);
        uint32_t node = snapshot->sites.at[i].stack;
        for (; left > 0 && node != 0 && innermost(snapshot, node)->function[0] == stack[left - 1];
             left--)
            node = snapshot->nodes.at[node].parent;
        if (left == 0 && node == NMT_EMPTY_STACK)
            return i;
    }
    fail_msg("no site %s", stack);
    return 0;
}

static inline int64_t live_bytes_of(const struct nmt_snapshot *snapshot, const char *stack)
{
    return snapshot->sites.at[site_named(snapshot, stack)].values[NMT_METRIC_LIVE_BYTES];
}

#endif
