/* Redirects modules' imports to the hooks, where symbol interposition does not: in plugins opened
 * with RTLD_DEEPBIND, and in every module if the shim was loaded in mid-run. */
#ifndef NMT_PRELOAD_IMPORTS_H
#define NMT_PRELOAD_IMPORTS_H

#include <link.h>

enum nmt_redirection {
    NMT_REDIRECT_NONE,
    NMT_REDIRECT_RELEASES, /* free(), munmap() and their like; the others stay as they are */
    NMT_REDIRECT_ALL,
};

/* Redirects the imports of all modules, now and as they are loaded, or undoes that. Other threads
 * may run meanwhile. Takes the loader's lock, and clears a pending dlerror(). */
void nmt_imports_redirect(enum nmt_redirection redirection);

/* For that function, which each libc's folder has: one module's. One thread at a time. */
void nmt_imports_patch(const struct link_map *map, enum nmt_redirection redirection);

#endif
