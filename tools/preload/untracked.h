/* Tells `nmt run` of a program that runs without the shim, by a note as following.h describes. */
#ifndef NMT_PRELOAD_UNTRACKED_H
#define NMT_PRELOAD_UNTRACKED_H

#include <stdbool.h>
#include <stdint.h>

/* folder and name are as for openat(); with searches, name is as for execvp(). Outside a run, or
 * without thread-local storage, these do nothing. They work in a vfork child, on a small stack. */
void nmt_note_untracked(uint32_t pid, int folder, const char *name, bool searches);

/* For when the exec has failed after all. */
void nmt_withdraw_untracked(uint32_t pid);

#endif
