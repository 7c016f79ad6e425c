/* Keeps the children of an `nmt run` tracked, whatever environment a launcher gives them.
 *
 * What that environment lacks is added for the exec, with a variable that says what was added. The
 * child's shim takes it all out again before the program starts. Except where noted, none of this
 * allocates or uses thread-local storage. */
#ifndef NMT_PRELOAD_FOLLOWING_H
#define NMT_PRELOAD_FOLLOWING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NMT_MOST_ADDITIONS 32

/* At start-up, while the environment is whole: remembers the run that the process belongs to, if
 * any. It allocates nmt's own memory. */
void nmt_following_start(void);

/* NMT_DIR of that run, or NULL. */
const char *nmt_run_folder(void);

struct nmt_additions {
    uint32_t set;        /* 0 if the environment lacks nothing, or is meant for another run */
    const char *preload; /* its entry for LD_PRELOAD, if that is to be replaced */
    const char *shim;    /* our own, which the caller may replace by another libc's */
    size_t room_bytes;
};

struct nmt_additions nmt_additions_for(char *const *variables);

/* Stores at most NMT_MOST_ADDITIONS entries, some of which lie in room, and returns their end. The
 * replacement for additions->preload, if any, comes first. */
char **nmt_additions_write(const struct nmt_additions *additions, char **entries, char *room);

/* What the parent's shim added to this process's environment. */
uint32_t nmt_additions_received(void);
/* Takes that out of an entry, in place. Returns whether anything is left. */
bool nmt_additions_undo(uint32_t set, char *entry);

#endif
