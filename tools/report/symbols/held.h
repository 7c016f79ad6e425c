/* Descriptors of files that a live process has loaded, so that its frames can be named after the
 * files were replaced, or went with its mount namespace. */
#ifndef NMT_REPORT_SYMBOLS_HELD_H
#define NMT_REPORT_SYMBOLS_HELD_H

#include "report/symbols/search.h"

/* Zeroed memory holds none. */
struct nmt_held_files {
    NMT_ARRAY(struct nmt_held_file) files;
};

/* A file is held by descriptor and checked when it is used, since it may be overwritten. */
void nmt_held_files_add(struct nmt_held_files *held, const struct nmt_file_identity *identity,
                        struct nmt_loader loader);
/* The descriptor's path, or NULL. Valid until the next call of either function. */
const char *nmt_held_files_path(struct nmt_held_files *held,
                                const struct nmt_file_identity *identity);
void nmt_held_files_free(struct nmt_held_files *held);

#endif
