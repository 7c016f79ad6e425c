#include "run/watch.h"

#include "report/files.h"
#include "report/ledger/locate.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#define LEAST_SEARCH_INTERVAL_NS (NMT_NS_PER_SECOND / 5)

enum {
    MOST_WATCHED = 512, /* half of the usual limit on descriptors */
    PAUSES_PER_SEARCH = 20,
};

struct cli_watched *cli_watch_find(struct cli_watch *watch,
                                   const struct nmt_proc_identity *identity)
{
    NMT_EACH (watched, watch->processes) {
        if (nmt_proc_is_same(&watched->file.identity, identity))
            return watched;
    }
    return NULL;
}

void cli_watch_add(struct cli_watch *watch, struct nmt_ledger_file *file)
{
    cli_watch_remove(watch, cli_watch_find(watch, &file->identity));
    if (watch->processes.count == MOST_WATCHED ||
        !nmt_array_push(&watch->processes, (struct cli_watched){*file, NULL}))
        nmt_ledger_file_close(file);
    file->fd = -1;
}

void cli_watch_remove(struct cli_watch *watch, struct cli_watched *watched)
{
    if (watched == NULL)
        return;
    nmt_ledger_file_close(&watched->file);
    nmt_snapshot_destroy(watched->last);
    *watched = watch->processes.at[--watch->processes.count];
}

/* If the root was never tracked, `nmt run` has said so. */
static void read_if_fileless(struct cli_watch *watch, pid_t pid, bool is_root,
                             struct nmt_symbols *symbols)
{
    struct nmt_proc_identity identity;
    struct nmt_ledger_file file;
    struct nmt_error ignored;
    if (!nmt_proc_identify(pid, &identity))
        return;
    struct cli_watched *watched = cli_watch_find(watch, &identity);
    if (watched != NULL && watched->file.fd >= 0 && nmt_ledger_file_is_running(&watched->file))
        return;
    if (!nmt_locate_live_ledger(pid, &file, &ignored)) {
        if (errno == ENOENT && (watched != NULL || !is_root) && !nmt_proc_is_scan_copy(pid))
            cli_untracked_suspect(&watch->untracked, pid);
        return;
    }
    /* One that exits has been saved. */
    struct nmt_snapshot *snapshot = NULL;
    if (file.fd < 0 && !file.is_unstarted && (file.header.flags & NMT_LEDGER_EXITED) == 0)
        snapshot = nmt_ledger_file_read(&file, symbols, &ignored);
    /* The ledger from before an exec that could not reach it. A new one would have its name. */
    if (snapshot != NULL && watched != NULL && !nmt_is_unlinked(watched->file.fd))
        unlink(watched->file.path);
    if (snapshot != NULL)
        cli_watch_add(watch, &file);
    nmt_ledger_file_close(&file);
    if (snapshot != NULL && (watched = cli_watch_find(watch, &identity)) != NULL)
        watched->last = snapshot;
    else
        nmt_snapshot_destroy(snapshot);
}

static void search_tree(struct cli_watch *watch, pid_t pid, bool is_root,
                        struct nmt_symbols *symbols)
{
    read_if_fileless(watch, pid, is_root, symbols);
    glob_t lists = {0};
    glob(NMT_PATH("/proc/%d/task/*/children", pid), GLOB_NOSORT, NULL, &lists);
    char *word = NULL;
    size_t capacity = 0;
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *list = fopen(lists.gl_pathv[i], "re");
        while (list != NULL && getdelim(&word, &capacity, ' ', list) > 0)
            search_tree(watch, (pid_t)strtol(word, NULL, 10), false, symbols);
        if (list != NULL)
            fclose(list);
    }
    free(word);
    globfree(&lists);
}

void cli_watch_search(struct cli_watch *watch, pid_t root, struct nmt_symbols *symbols)
{
    int64_t began_ns = nmt_clock_ns(CLOCK_MONOTONIC);
    if (began_ns < watch->next_search_ns)
        return;
    search_tree(watch, root, true, symbols);
    NMT_EACH (watched, watch->processes)
        nmt_ledger_file_hold_modules(&watched->file, symbols);
    int64_t took_ns = nmt_clock_ns(CLOCK_MONOTONIC) - began_ns;
    watch->next_search_ns =
        began_ns + NMT_MAX(LEAST_SEARCH_INTERVAL_NS, PAUSES_PER_SEARCH * took_ns);
}

struct nmt_snapshot *cli_watched_read(struct cli_watched *watched, struct nmt_symbols *symbols,
                                      struct nmt_error *error)
{
    struct nmt_snapshot *snapshot = nmt_ledger_file_read(&watched->file, symbols, error);
    if (snapshot != NULL || watched->last == NULL)
        return snapshot;
    snapshot = watched->last;
    watched->last = NULL;
    snapshot->process.state = NMT_PROCESS_KILLED;
    nmt_snapshot_warn(snapshot, "The process had no ledger. These figures were read from its "
                                "memory, some time before it ended.");
    return snapshot;
}
