/* The live processes of a run, apart from the names in its folder.
 *
 * A ledger is held open, so that it can still be read after somebody has removed it. A process that
 * has none, as in a sandbox, is read from its memory now and then. */
#ifndef NMT_CLI_RUN_WATCH_H
#define NMT_CLI_RUN_WATCH_H

#include "report/ledger/file.h"
#include "run/untracked.h"

struct cli_watched {
    struct nmt_ledger_file file;
    struct nmt_snapshot *last; /* of a process that has no file */
};

struct cli_watch {
    NMT_ARRAY(struct cli_watched) processes;
    struct cli_untracked untracked;
    int64_t next_search_ns;
};

struct cli_watched *cli_watch_find(struct cli_watch *watch,
                                   const struct nmt_proc_identity *identity);
/* Takes the file over, in place of an older one of its process. Closes it if there are too many. */
void cli_watch_add(struct cli_watch *watch, struct nmt_ledger_file *file);
/* Moves the last one into its place. watched may be NULL. */
void cli_watch_remove(struct cli_watch *watch, struct cli_watched *watched);

/* Reads root and those of its descendants that have no file, if that is due. */
void cli_watch_search(struct cli_watch *watch, pid_t root, struct nmt_symbols *symbols);

/* The process's figures, which the caller owns; or NULL. */
struct nmt_snapshot *cli_watched_read(struct cli_watched *watched, struct nmt_symbols *symbols,
                                      struct nmt_error *error);

#endif
