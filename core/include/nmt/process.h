/* Settings of the whole process.
 *
 * nmt reads these variables when it starts. A bad value gets one line on standard error, and the
 * default.
 *
 *   NMT_LEVEL    off, summary, sampled or detail. Linked: summary. Preloaded: detail.
 *   NMT_SAMPLE   The mean bytes between stacks at the sampled level, up to 1G. Default: 512K.
 *   NMT_DEPTH    Frames kept of each stack, from 1 to 512. Default: 128.
 *   NMT_MEMORY   The cap on the memory of stacks and sites, such as 64M. Near it, new stacks are
 *                shortened. Default: 32 MiB plus 5% of the heap's peak.
 *   NMT_PUBLISH  1 to call nmt_publish() at once. Linked: 0. Preloaded: 1.
 *   NMT_DIR      The folder for the ledger. Default: /dev/shm/nmt-UID.
 *   NMT_LIMIT    Hard budgets, separated by commas: "db/cache=64M, net=1.5 GiB, 8G". A bare size
 *                limits the whole process. Units are powers of 1,024, in any letter case.
 *   NMT_GUARD    1 to call nmt_guard_start(NULL, NULL) at once. Default: 0. */
#ifndef NMT_PROCESS_API_H
#define NMT_PROCESS_API_H

#include <nmt/base.h>

/* Keeps the figures in a ledger file from now on, so that the nmt command can report on this
 * process while it runs, hangs or lies dead. Children made by fork() get their own, and their
 * totals and peaks start from what is live. Later calls do nothing.
 *
 * Progress: makes system calls, but holds up no other thread.
 * Errors:   NMT_EIO if the file cannot be made; tracking goes on without it. */
NMT_API nmt_status nmt_publish(void);

/* Counts every malloc, new and mmap of the process from now on, as `nmt run` would, by redirecting
 * the imports of all modules, present and future; false undoes that. Older blocks, and calls
 * through function pointers that were saved before, are not seen. Blocks that are live when it is
 * undone stay live until their addresses are counted again.
 *
 * Signals:  not async-signal-safe.
 * Progress: calls dlopen(), on libnmt-hooks.so beside libnmt.so. Other threads run on meanwhile.
 * Errors:   NMT_EIO if that fails, and dlerror() says why. NMT_EOFF. NMT_ENOTSUP on CPUs other than
 *           x86-64, in libnmt.a, and for false in a preloaded process, where true does nothing. */
NMT_API nmt_status nmt_track_process(bool on);

NMT_API nmt_level nmt_level_get(void);

/* Applies to every operation that starts after it returns. A block is always discharged as it was
 * charged, whatever the level is by then. Off is final, since regions go unrecorded from then on.
 *
 * Errors: NMT_EINVAL if level is no level; NMT_EOFF for a step up from off. */
NMT_API nmt_status nmt_level_set(nmt_level level);

/* Turns tracking off. Other threads and static destructors may go on using every call: nmt unmaps
 * nothing, and blocks from before are still discharged. No program needs to call it. */
NMT_API void nmt_shutdown(void);

#include <nmt/disabled.h>

#endif
