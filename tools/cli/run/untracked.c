#include "run/untracked.h"

#include "cli.h"
#include "report/files.h"
#include "run/preloadable.h"
#include "run/text.h"

#include <unistd.h>

enum { MOST_NAMED = 5 };

#define PUSH(array, ...)                                                                           \
    (nmt_array_push(array, __VA_ARGS__) ? (void)0 : cli_fail("not enough memory"))

static void add(struct cli_untracked *untracked, uint32_t pid, const char *program)
{
    PUSH(&untracked->pids, pid);
    NMT_EACH (known, untracked->programs) {
        if (strcmp(*known, program) == 0)
            return;
    }
    PUSH(&untracked->programs, cli_copy_text(program));
}

static bool is_named(const struct cli_untracked *untracked, uint32_t pid)
{
    NMT_EACH (known, untracked->pids) {
        if (*known == pid)
            return true;
    }
    return false;
}

void cli_untracked_read_note(struct cli_untracked *untracked, const char *path)
{
    char program[PATH_MAX] = "";
    if (readlink(path, program, sizeof program - 1) > 0 && unlink(path) == 0)
        add(untracked, (uint32_t)strtoul(basename(path), NULL, 10), program);
}

static struct cli_untracked_process *find_suspect(struct cli_untracked *untracked, uint32_t pid,
                                                  const char *program)
{
    NMT_EACH (suspect, untracked->suspects) {
        if (suspect->pid == pid && strcmp(suspect->text, program) == 0)
            return suspect;
    }
    return NULL;
}

void cli_untracked_suspect(struct cli_untracked *untracked, pid_t pid)
{
    char program[PATH_MAX] = "";
    if (untracked->is_expected ||
        readlink(NMT_PATH("/proc/%d/exe", pid), program, sizeof program - 1) <= 0)
        return;
    struct cli_untracked_process *suspect = find_suspect(untracked, (uint32_t)pid, program);
    if (suspect != NULL)
        suspect->is_confirmed = true;
    else
        PUSH(&untracked->suspects,
             (struct cli_untracked_process){(uint32_t)pid, cli_copy_text(program), false});
}

void cli_untracked_clear(struct cli_untracked *untracked, const struct nmt_process *tracked)
{
    struct cli_untracked_process *suspect =
        find_suspect(untracked, tracked->pid, tracked->executable);
    if (suspect != NULL)
        suspect->is_confirmed = false;
}

void cli_untracked_replaced(struct cli_untracked *untracked, const struct nmt_process *process)
{
    if (!untracked->is_expected)
        PUSH(&untracked->replaced,
             (struct cli_untracked_process){process->pid, cli_copy_text(process->command), true});
}

static void tell(struct nmt_snapshot *snapshot, bool prints, const char *what)
{
    if (snapshot != NULL)
        nmt_snapshot_warn(snapshot, "Not tracked: %s.", what);
    if (prints)
        cli_note("not tracked: %s", what);
}

void cli_untracked_tell(struct cli_untracked *untracked, struct nmt_snapshot *snapshot, bool prints)
{
    NMT_EACH (suspect, untracked->suspects) {
        if (suspect->is_confirmed && !is_named(untracked, suspect->pid))
            add(untracked, suspect->pid, suspect->text);
    }
    size_t count = 0;
    NMT_EACH (program, untracked->programs) {
        struct nmt_error why;
        if (count++ >= MOST_NAMED)
            continue;
        if (cli_inspect_program(*program, &why).kind == NMT_PROGRAM_PRELOADABLE)
            nmt_fail(&why, "%s did not load nmt", *program);
        tell(snapshot, prints, why.text);
    }
    NMT_EACH (process, untracked->replaced) {
        if (!is_named(untracked, process->pid) && count++ < MOST_NAMED)
            tell(snapshot, prints,
                 NMT_PATH("the program that `%.200s` (process %u) went on to run", process->text,
                          process->pid));
    }
    if (count > MOST_NAMED)
        tell(snapshot, prints, NMT_PATH("%zu more", count - MOST_NAMED));
}

void cli_untracked_free(struct cli_untracked *untracked)
{
    NMT_EACH (program, untracked->programs)
        free(*program);
    NMT_EACH (process, untracked->suspects)
        free(process->text);
    NMT_EACH (process, untracked->replaced)
        free(process->text);
    free(untracked->programs.at);
    free(untracked->pids.at);
    free(untracked->suspects.at);
    free(untracked->replaced.at);
}
