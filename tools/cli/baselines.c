#include "baselines.h"

#include "report/files.h"
#include "report/ledger/locate.h"
#include "report/proc.h"

#include <unistd.h>

#define SUFFIX ".baseline"

void cli_baseline_path(char path[PATH_MAX], const char *name, const struct nmt_target *target)
{
    static const char *const extents[] = {"", ".tree", ".cgroup"};
    const struct nmt_proc_identity *process = nmt_target_identity(target);
    if (process == NULL)
        cli_usage_error(
            "%s is a recording, and only a process has a baseline; use `nmt diff BEFORE AFTER`",
            name);
    nmt_format_path(path, "%s/%s%s" SUFFIX, cli_own_folder(), nmt_ledger_name(process).text,
                    extents[nmt_target_extent(target)]);
}

const char *cli_extent_option(const struct nmt_target *target)
{
    return nmt_target_extent(target) == NMT_TREE ? "--tree " : "";
}

struct search {
    const char *baseline;
    bool found;
};

static void match_ledger(const char *path, void *context)
{
    struct search *search = context;
    search->found |= nmt_has_prefix(search->baseline, basename(path));
}

static void remove_if_stale(const char *path, void *unused)
{
    (void)unused;
    struct search search = {.baseline = basename(path)};
    struct nmt_proc_identity identity = nmt_ledger_name_identity(path);
    nmt_each_in_folders(NMT_LEDGER_SUFFIX, match_ledger, &search);
    if (!search.found && nmt_proc_find(&identity) == 0)
        unlink(path);
}

void cli_remove_stale_baselines(void)
{
    nmt_each_in_folder(cli_own_folder(), SUFFIX, remove_if_stale, NULL);
}
