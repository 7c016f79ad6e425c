/* The names of the files in a folder of ledgers. */
#ifndef NMT_LEDGER_NAMES_H
#define NMT_LEDGER_NAMES_H

#include "ledger/layout.h"

/* `nmt run` gives its processes a subfolder, and holds it until it has saved them. Its
 * PID, a dash and six random letters follow this in the name. */
#define NMT_RUN_FOLDER_PREFIX "run-"
#define NMT_MAX_NESTED_RUNS   4
/* The note of a program that could not be tracked: a link in the run's folder, named by the PID and
 * this, whose target is the program's path. */
#define NMT_UNTRACKED_SUFFIX ".untracked"

/* A struct nmt_allowance, in a file that is named by a number and this. */
#define NMT_ALLOWANCE_SUFFIX ".allowance"

/* With its NUL, a ledger's name fits in this. */
#define NMT_NAME_ROOM_BYTES 80

void nmt_write_ledger_name(char *name, const struct nmt_ledger_header *identity);

/* NMT_DIR may hold other files, which are not nmt's to prune. */
bool nmt_is_ledger_name(const char *name);
bool nmt_is_note_name(const char *name);
bool nmt_is_allowance_name(const char *name);

/* The name of the run folder that path ends in, or NULL. */
const char *nmt_run_folder_name(const char *path);

#endif
