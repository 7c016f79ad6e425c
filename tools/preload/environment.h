/* The shim's own part of an environment. None of this allocates or uses thread-local storage. */
#ifndef NMT_PRELOAD_ENVIRONMENT_H
#define NMT_PRELOAD_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

#define NMT_PRELOAD_PREFIX "LD_PRELOAD="
/* The kernel refuses an exec with a longer variable or argument. */
#define NMT_LONGEST_ENTRY_BYTES (128 << 10)

/* Whether an entry of an environment, "NAME=VALUE", sets this variable. */
bool nmt_sets_variable(const char *entry, const char *name);

/* The shim in an entry for LD_PRELOAD, and the length of its path there; or NULL. */
const char *nmt_find_shim(const char *entry, size_t *length);
/* Takes it out, in place. Returns whether any library is left. */
bool nmt_remove_shim(char *entry);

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
