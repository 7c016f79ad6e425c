/* Replaces a file in one step, and only by a complete one. */
#ifndef NMT_REPORT_REPLACEMENT_H
#define NMT_REPORT_REPLACEMENT_H

#include "report/error.h"

#include <limits.h>

struct nmt_replacement {
    char path[PATH_MAX];  /* absolute, with no symbolic links */
    char draft[PATH_MAX]; /* the file to write, between begin and commit; otherwise "" */
    bool discards;        /* path is /dev/null: there is no need to write anything */
};

/* Checks that the file could be replaced now, and leaves no trace. */
bool nmt_replacement_plan(struct nmt_replacement *file, const char *path, struct nmt_error *error);
/* Creates the draft, empty. */
bool nmt_replacement_begin(struct nmt_replacement *file, struct nmt_error *error);
bool nmt_replacement_commit(struct nmt_replacement *file, struct nmt_error *error);
/* Removes the draft, if there is one. */
void nmt_replacement_cancel(struct nmt_replacement *file);

#endif
