/* The programs of a run that could not be tracked. Three things tell of one: the note that the shim
 * leaves before it starts it, a live process with no tracker, and a ledger that ends in an exec. */
#ifndef NMT_CLI_RUN_UNTRACKED_H
#define NMT_CLI_RUN_UNTRACKED_H

#include "report/proc.h"
#include "report/snapshot.h"

struct cli_untracked_process {
    uint32_t pid;
    char *text;
    bool is_confirmed;
};

struct cli_untracked {
    bool is_expected;           /* children are not followed, so only notes count */
    NMT_ARRAY(char *) programs; /* paths, each once */
    NMT_ARRAY(uint32_t) pids;   /* of the processes that ran those */
    NMT_ARRAY(struct cli_untracked_process) suspects; /* with their paths */
    NMT_ARRAY(struct cli_untracked_process) replaced; /* with the commands before the exec */
};

/* Takes in a note, and removes it. */
void cli_untracked_read_note(struct cli_untracked *untracked, const char *path);

/* A live process has no tracker. It may be just starting, so it counts only if it is seen twice,
 * and is never cleared. */
void cli_untracked_suspect(struct cli_untracked *untracked, pid_t pid);
void cli_untracked_clear(struct cli_untracked *untracked, const struct nmt_process *tracked);

/* A process has ended, and what it became by its last exec left no ledger. */
void cli_untracked_replaced(struct cli_untracked *untracked, const struct nmt_process *process);

/* Once, at the end: adds a warning for each program to the snapshot, unless that is NULL, and with
 * prints also writes it to standard error. */
void cli_untracked_tell(struct cli_untracked *untracked, struct nmt_snapshot *snapshot,
                        bool prints);

void cli_untracked_free(struct cli_untracked *untracked);

#endif
