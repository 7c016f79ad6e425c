/* A ledger file, open for reading. */
#ifndef NMT_REPORT_LEDGER_FILE_H
#define NMT_REPORT_LEDGER_FILE_H

#include "report/ledger/read.h"

#include <limits.h>

struct nmt_ledger_file {
    int fd;
    char path[PATH_MAX];
    struct nmt_ledger_header header; /* as it was when the file was opened */
    pid_t known_pid;                 /* its PID in /proc, once that has been found */
};

bool nmt_ledger_file_open(struct nmt_ledger_file *file, const char *path, struct nmt_error *error);
void nmt_ledger_file_close(struct nmt_ledger_file *file);

bool nmt_ledger_file_is_running(const struct nmt_ledger_file *file);
/* As nmt_target_live_pid(). */
pid_t nmt_ledger_file_live_pid(struct nmt_ledger_file *file);

/* symbols is NULL for a summary. */
struct nmt_snapshot *nmt_ledger_file_read(struct nmt_ledger_file *file, struct nmt_symbols *symbols,
                                          struct nmt_error *error);

#endif
