/* Where ledgers are: in NMT_DIR if that is set, otherwise in every user's default folder that we
 * may read; in the run folders below those; and wherever a live process says that its own is.
 *
 * Anyone can put a file in some such folder, so one is believed only if its owner could be the
 * process's. */
#ifndef NMT_REPORT_LEDGER_LOCATE_H
#define NMT_REPORT_LEDGER_LOCATE_H

#include "report/ledger/file.h"
#include "report/proc.h"

typedef void nmt_path_visitor(const char *path, void *context);

/* This user's folder, made if need be, as an absolute path. */
bool nmt_make_own_folder(char path[PATH_MAX], struct nmt_error *error);

/* These visit the files whose names end in suffix. */
void nmt_each_in_folder(const char *folder, const char *suffix, nmt_path_visitor *visit,
                        void *context);
void nmt_each_in_folders(const char *suffix, nmt_path_visitor *visit, void *context);

/* Visits each process that can be read, once. The file is closed when visit returns. */
void nmt_each_ledger(void (*visit)(struct nmt_ledger_file *file, void *context), void *context);

/* Opens that of one live process, if nmt_each_ledger() would visit it and we may inspect it. */
bool nmt_locate_listed_ledger(pid_t pid, struct nmt_ledger_file *file);

/* Opens the ledger of a live process. On failure errno is ENOENT if it is not tracked. */
bool nmt_locate_live_ledger(pid_t pid, struct nmt_ledger_file *file, struct nmt_error *error);

/* The same, or else that of the last dead process that had the id. Failing that, of the last
 * that had it as its PID in another namespace. */
bool nmt_locate_ledger(nmt_process_id id, struct nmt_ledger_file *file, struct nmt_error *error);

#endif
