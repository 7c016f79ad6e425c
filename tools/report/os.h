/* What the reports need of the OS beyond POSIX. linux/ and windows/ each have this, proc.h and
 * symbols/image.h. */
#ifndef NMT_REPORT_OS_H
#define NMT_REPORT_OS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* Makes the chosen ledger folder or, for NULL, the user's default one, and stores its path. On
 * failure errno says why. */
bool nmt_make_folder(const char *chosen, char path[PATH_MAX]);
/* Visits the default folders whose ledgers can be believed. */
void nmt_each_default_folder(void (*visit)(const char *folder, void *context), void *context);
/* Whether the ledger's process still holds its lock. */
bool nmt_ledger_is_held(int fd);

/* "SIGKILL", say; or NULL. */
const char *nmt_signal_name(int number);

/* Calls function on a new stack. Does nothing if there is no memory. */
void nmt_call_on_stack(void (*function)(void), size_t bytes);

extern const char nmt_program_magic[]; /* how an executable file begins */
extern const char nmt_unlocked_vfs[];  /* SQLite's name for files without locks */
extern const char nmt_abrupt_end[];    /* what a report says of a process that did not exit */

#endif
