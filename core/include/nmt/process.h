/* Settings of the whole process.
 *
 * nmt reads these variables when it starts. A bad value gets one line on standard error, and the
 * default.
 *
 *   NMT_LEVEL    off, summary or detail. Linked: summary. Preloaded: detail.
 *   NMT_DEPTH    Frames kept of each stack, from 1 to 512. Default: 128.
 *   NMT_PUBLISH  1 to call nmt_publish() at once. Linked: 0. Preloaded: 1.
 *   NMT_DIR      The folder for the ledger. Default: /dev/shm/nmt-UID. */
#ifndef NMT_PROCESS_API_H
#define NMT_PROCESS_API_H

#include <nmt/base.h>

/* Keeps the books in a ledger file from now on, so that the nmt command can report on this process
 * while it runs, hangs or lies dead. Children made by fork() get their own. Later calls do nothing.
 *
 * Progress: makes system calls, but holds up no other thread.
 * Errors:   NMT_EIO if the file cannot be made; tracking goes on without it. */
NMT_API nmt_status nmt_publish(void);

#endif
