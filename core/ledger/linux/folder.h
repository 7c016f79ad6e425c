/* The folders that hold ledgers. All of this has the guarantees of os.h, for one thread at a time.
 */
#ifndef NMT_LEDGER_LINUX_FOLDER_H
#define NMT_LEDGER_LINUX_FOLDER_H

#include "ledger/names.h"

#include <limits.h>
#include <stdbool.h>

/* A user's default folder is this and the user's id. If someone else has taken that name, a dash
 * and a random number follow. */
#define NMT_FOLDER_PARENT "/dev/shm"
#define NMT_FOLDER_PREFIX NMT_FOLDER_PARENT "/nmt-"

/* A process asks something of its `nmt run` through the mode of its ledger, and waits until that
 * has put the usual mode back or has removed the file. */
enum nmt_ledger_mode {
    NMT_LEDGER_MODE = 0600,
    NMT_MODE_WANTS_ROOM = 0700,    /* it starts in a full folder */
    NMT_MODE_WANTS_READING = 0500, /* it exits with figures that the file lacks, or to be scanned */
    NMT_MODE_FOUND_DEAD = 0400,    /* see prune.c */
};

/* Opens the chosen folder or, for NULL, the user's default one, making it if need be. Stores its
 * absolute path, which leaves room for a ledger's name. Returns a descriptor, or -errno. */
int nmt_folder_open(const char *chosen, char path[PATH_MAX]);

/* Whether an `nmt run` has yet to save the ledgers in a run folder. */
bool nmt_run_folder_is_in_use(int folder, const char *name);

/* Whether the process of a ledger, or the `nmt run` of a folder, still holds its lock. */
bool nmt_file_is_held(int file);

/* Reads the names in a folder. Set folder, and zero the rest. */
struct nmt_listing {
    int folder;
    long next, end;
    _Alignas(long) char entries[1024];
};

/* NULL at the end. */
const char *nmt_listing_next(struct nmt_listing *listing);

#endif
