/* Where ledgers are: in NMT_DIR if that is set, otherwise in every user's default folder that we
 * may read; in the run folders below those; and wherever a live process says that its own is. */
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

/* Visits each readable ledger once. The file is closed when visit returns. */
void nmt_each_ledger(void (*visit)(struct nmt_ledger_file *file, void *context), void *context);

/* Zeroed if the file is not named like a ledger. */
struct nmt_proc_identity nmt_ledger_name_identity(const char *path);

/* Opens the ledger of the live process with this PID, or else of the last dead one that had it. */
bool nmt_locate_ledger(pid_t pid, struct nmt_ledger_file *file, struct nmt_error *error);

#endif
