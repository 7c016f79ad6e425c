/* Replaces a file in one step, and only by a complete one. Never replaces a program or a ledger. */
#ifndef NMT_REPORT_REPLACEMENT_H
#define NMT_REPORT_REPLACEMENT_H

#include "report/error.h"

#include <limits.h>
#include <sys/types.h>

struct nmt_replacement {
    char path[PATH_MAX];  /* absolute, with no symbolic links */
    char draft[PATH_MAX]; /* the file to write, between begin and commit; otherwise "" */
    bool discards;        /* path is /dev/null: there is no need to write anything */
};

enum nmt_file_access {
    NMT_FILE_PRIVATE, /* mode 0600 */
    NMT_FILE_USUAL,   /* that of the old file, or of any new one */
};

/* Checks that what is at path may be replaced. */
bool nmt_replacement_plan(struct nmt_replacement *file, const char *path, struct nmt_error *error);
/* Also checks that a draft could be made now, and leaves no trace. */
bool nmt_replacement_probe(struct nmt_replacement *file, const char *path, struct nmt_error *error);

/* Creates the draft, empty. */
bool nmt_replacement_begin(struct nmt_replacement *file, enum nmt_file_access access,
                           struct nmt_error *error);
bool nmt_replacement_commit(struct nmt_replacement *file, struct nmt_error *error);
/* Removes the draft, if there is one. */
void nmt_replacement_cancel(struct nmt_replacement *file);

/* Commits a complete file in the place of a draft. Fails if it is on another file system. */
bool nmt_replacement_move(struct nmt_replacement *file, const char *from, struct nmt_error *error);

bool nmt_is_draft_name(const char *name);
/* Removes the drafts that a killed thread left beside path, which is absolute. */
void nmt_remove_drafts(const char *path, pid_t tid);

#endif
