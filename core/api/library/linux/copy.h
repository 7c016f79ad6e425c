/* A process may hold many copies of the tracker: in the shim, in libnmt.so, and in each module that
 * links libnmt.a. One of them, the keeper, keeps the books, and the others lead their callers to
 * it.
 *
 * Each copy shows itself by an ELF note, which no linker option hides and RTLD_LOCAL does not
 * either. The keeper is the copy of the highest rank among the modules that the program began with,
 * or else the first that was loaded. Every copy comes to the same choice: the loader only appends
 * to its list, and a keeper is never unloaded.
 *
 * Copies of different releases read each other's structs, so a change to those needs a new type of
 * note. */
#ifndef NMT_API_LIBRARY_LINUX_COPY_H
#define NMT_API_LIBRARY_LINUX_COPY_H

#include "api/library/linux/jump.h"

#include <stdbool.h>

/* The note's value is the 32-bit distance from itself to nmt_this_copy. */
#define NMT_COPY_NOTE_OWNER "nmt"
#define NMT_COPY_NOTE_TYPE  1

/* A higher one can do more: libnmt.so has nmt_track_process(), and the shim has the hooks. */
enum nmt_rank { NMT_RANK_ARCHIVE, NMT_RANK_SHARED, NMT_RANK_SHIM };

struct nmt_entry {
    const char *name;
    nmt_any_function *function; /* the copy's own, however the name is interposed */
};

struct nmt_copy {
    enum nmt_rank rank;
    const struct nmt_entry *entries; /* all that it exports, up to one with no name */
};

extern NMT_HIDDEN const struct nmt_entry nmt_own_entries[];
/* Each library defines it. */
extern NMT_HIDDEN const struct nmt_copy nmt_this_copy;

/* NULL if the copy has none by that name. */
nmt_any_function *nmt_copy_function(const struct nmt_copy *copy, const char *name);

/* A copy that lacks a function of this one is passed over. Takes the lock of dl_iterate_phdr(). */
const struct nmt_copy *nmt_keeper_find(void);

#endif
