#include "cli.h"

static const char *process, *tree;

const struct cli_option cli_tree_options[] = {
    {"tree", 't', NULL,
     "take the process and its descendants as one; of a\nrecording, all of its processes", &tree,
     NULL},
    {0},
};

const struct cli_option cli_target_options[] = {
    {"process", 'p', "PID", "in a recording, this process and not the launched one", &process,
     NULL},
    {0},
};

bool cli_wants_process(void)
{
    return process != NULL;
}

bool cli_wants_tree(void)
{
    return tree != NULL;
}

struct nmt_target *cli_open_target(const char *name)
{
    return cli_open_process(name, cli_parse_process(process));
}

struct nmt_target *cli_open_process(const char *name, nmt_process_id id)
{
    struct nmt_error error;
    struct nmt_target *target =
        (tree != NULL ? nmt_target_open_tree : nmt_target_open)(name, id, &error);
    if (target == NULL)
        cli_fail("%s", error.text);
    return target;
}

struct nmt_snapshot *cli_read_target(struct nmt_target *target, enum nmt_read_level level)
{
    struct nmt_error error;
    cli_progress_begin();
    struct nmt_snapshot *snapshot = nmt_target_read(target, level, &error);
    cli_progress_end();
    if (snapshot == NULL)
        cli_fail("%s", error.text);
    return snapshot;
}

struct nmt_snapshot *cli_read_once(const char *name, enum nmt_read_level level)
{
    struct nmt_target *target = cli_open_target(name);
    struct nmt_snapshot *snapshot = cli_read_target(target, level);
    nmt_target_close(target);
    return snapshot;
}
