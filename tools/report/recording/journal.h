/* Recordings that are changed in place, under SQLite's locks and rollback journal. */
#ifndef NMT_REPORT_RECORDING_JOURNAL_H
#define NMT_REPORT_RECORDING_JOURNAL_H

#include <sqlite3.h>

#define NMT_JOURNAL_SUFFIX "-journal"

/* Opens a file for writing, and undoes the transaction that a killed writer left half done. path is
 * absolute. NULL on failure. */
sqlite3 *nmt_open_journalled(const char *path);

/* Only undoes that transaction, if there is one. The files are untrusted. */
void nmt_roll_back_journal(const char *path);

#endif
