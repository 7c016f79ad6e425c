#include "builder.h"

#include "report/files.h"

#include <stdlib.h>

struct nmt_snapshot *build_snapshot(void)
{
    struct nmt_snapshot *snapshot = nmt_snapshot_new();
    struct nmt_process *process = &snapshot->process;
    process->id = process->pid = 42;
    process->executable = nmt_snapshot_text(snapshot, "/bin/app");
    process->command = nmt_snapshot_text(snapshot, "/bin/app --serve");
    process->level = NMT_LEVEL_DETAIL;
    process->depth = 128;
    process->started_unix_ns = 1700000000 * NMT_NS_PER_SECOND;
    snapshot->taken_unix_ns = process->started_unix_ns + 60 * NMT_NS_PER_SECOND;
    snapshot->has_detail = true;
    return snapshot;
}

uint32_t build_category(struct nmt_snapshot *snapshot, const char *path)
{
    if (*path == '\0')
        return NMT_ALL;
    const char *slash = strrchr(path, '/');
    const char *parent = NMT_PATH("%.*s", slash != NULL ? (int)(slash - path) : 0, path);
    return nmt_snapshot_category(snapshot, path, build_category(snapshot, parent));
}

uint32_t build_stack(struct nmt_snapshot *snapshot, const char *frames)
{
    uint32_t stack = NMT_EMPTY_STACK;
    for (char *rest = NMT_PATH("%s", frames); rest != NULL && *rest != '\0';) {
        char *module = strsep(&rest, ",");
        const char *function = strsep(&module, "@");
        struct nmt_frame frame = {.function = function,
                                  .file = "",
                                  .module = module != NULL ? module : "/bin/app",
                                  .build_id = "",
                                  .named = strchr(function, '+') == NULL};
        stack = nmt_snapshot_node(snapshot, stack, nmt_snapshot_frame(snapshot, &frame));
    }
    return stack;
}

uint32_t build_site(struct nmt_snapshot *snapshot, struct nmt_site site)
{
    for (uint32_t at = site.category;; at = snapshot->categories.at[at].parent) {
        struct nmt_category_row *category = &snapshot->categories.at[at];
        for (int metric = 0; metric < NMT_METRICS; metric++)
            category->values[metric] += site.values[metric];
        category->peak_bytes += site.values[NMT_METRIC_AT_PEAK];
        category->peak_committed_bytes += site.values[NMT_METRIC_COMMITTED];
        if (at == NMT_ALL)
            return nmt_snapshot_add_site(snapshot, &site);
    }
}

uint32_t build_live(struct nmt_snapshot *snapshot, const char *category, const char *frames,
                    int64_t bytes, int64_t blocks)
{
    return build_site(snapshot, (struct nmt_site){.category = build_category(snapshot, category),
                                                  .stack = build_stack(snapshot, frames),
                                                  .values = {bytes, blocks, bytes, blocks, bytes}});
}
