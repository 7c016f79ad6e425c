/* The shim's own part of an environment. None of this allocates or uses thread-local storage. */
#ifndef NMT_PRELOAD_ENVIRONMENT_H
#define NMT_PRELOAD_ENVIRONMENT_H

#include "os/linux/libc.h"

#include <stdbool.h>
#include <stddef.h>

#define NMT_PRELOAD_PREFIX "LD_PRELOAD="
/* The kernel refuses an exec with a longer variable or argument. */
#define NMT_LONGEST_ENTRY_BYTES (128 << 10)

/* Whether an entry of an environment, "NAME=VALUE", sets this variable. */
bool nmt_sets_variable(const char *entry, const char *name);

/* The shim in an entry for LD_PRELOAD, and the length of its path there; or NULL. */
const char *nmt_find_shim(const char *entry, size_t *length);
/* The first entry that names it, or NULL. */
const char *nmt_shims_entry(char *const *variables);
/* Takes it out of an entry, in place. Returns whether any library is left. */
bool nmt_remove_shim(char *entry);

/* The path of the shim for a program of that libc, or NULL if there is no telling where it lies. */
const char *nmt_shim_for(enum nmt_libc libc);
/* Whether an entry names a shim that is not the one for that libc, which nmt_shim_for() knows. */
bool nmt_names_unfit_shim(const char *entry, enum nmt_libc libc);
/* Copies an entry that names a shim to room, with this one in its place. */
char *nmt_replace_shim(const char *entry, const char *shim, char *room);

/* chroot or a change of user may have put it out of reach. */
bool nmt_can_read_shim(const char *path, size_t length);

/* Takes a part out of an entry, in place. */
void nmt_cut_text(char *start, char *end);

/* At start-up, in place: removes what the parent's shim added and, unless children are followed,
 * all else that is nmt's. */
void nmt_tidy_environment(char **variables, bool follows_children);

/* Puts the host's seccomp filters, if it has any, in the process's own environment. */
void nmt_export_filters(void);

#endif
