#include "baselines.h"
#include "ledger/linux/folder.h"
#include "report/files.h"
#include "report/format/units.h"
#include "report/ledger/locate.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct cleaning {
    int64_t ledgers, bytes;
    bool failed;
};

static bool is_held(const char *path)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool held = nmt_file_is_held(fd);
    close(fd);
    return held;
}

/* It need not be readable: damaged ledgers and those of other versions go too. */
static void remove_ledger(const char *path, struct cleaning *cleaning)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return;
    if (unlink(path) != 0) {
        cli_note("cannot remove %s: %m", path);
        cleaning->failed = true;
        return;
    }
    cleaning->ledgers++;
    cleaning->bytes += status.st_blocks * S_BLKSIZE;
}

static void remove_if_dead(const char *path, void *cleaning)
{
    const char *folder = NMT_PATH("%.*s", (int)(basename(path) - path - 1), path);
    if (nmt_ledger_name_identity(path).pid == 0 || is_held(path) || is_held(folder))
        return;
    remove_ledger(path, cleaning);
    if (nmt_run_folder_name(folder) != NULL && strcmp(folder, cli_own_folder()) != 0)
        rmdir(folder); /* fails unless it is empty */
}

static void remove_one(const char *name, struct cleaning *cleaning)
{
    struct nmt_target *target = cli_open_target(name);
    if (nmt_target_identity(target) == NULL)
        cli_usage_error("%s is not a process or a ledger", name);
    if (nmt_target_is_running(target))
        cli_fail("process %s is still running, so its ledger stays", name);
    if (nmt_target_ledger_path(target) != NULL)
        remove_ledger(nmt_target_ledger_path(target), cleaning);
    nmt_target_close(target);
}

static int clean(char **operands)
{
    struct cleaning cleaning = {0};
    for (char **name = operands; *name != NULL; name++)
        remove_one(*name, &cleaning);
    if (operands[0] == NULL)
        nmt_each_in_folders(NMT_LEDGER_SUFFIX, remove_if_dead, &cleaning);
    cli_prune_own_folder();
    cli_remove_stale_baselines();
    printf("Removed %s dead ledger%s, %s.\n", nmt_count(cleaning.ledgers).text,
           cleaning.ledgers == 1 ? "" : "s", nmt_bytes(cleaning.bytes, NMT_SCALE_AUTO).text);
    return cleaning.failed ? CLI_EXIT_FAILURE : EXIT_SUCCESS;
}

const struct cli_command clean_command = {
    .name = "clean",
    .operands = "[PID...]",
    .summary = "remove the ledgers of dead processes",
    .description =
        "Removes the ledgers and baselines of the given dead processes, or of all. Those of\n"
        "running processes stay, as do those that an `nmt run` has yet to save.\n",
    .examples = "nmt save 4242 -o oom.nmt && nmt clean 4242\n"
                "nmt clean\n",
    .max_operands = INT_MAX,
    .run = clean,
};
