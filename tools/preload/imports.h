/* Redirects modules' imports to the hooks, where symbol interposition does not: in plugins opened
 * with RTLD_DEEPBIND, and in every module if the shim was loaded in mid-run. */
#ifndef NMT_PRELOAD_IMPORTS_H
#define NMT_PRELOAD_IMPORTS_H

#include <stdbool.h>

/* Redirects the imports of all modules, now and as they are loaded, or undoes that. Other threads
 * may run meanwhile. Takes the loader's lock, and clears a pending dlerror(). */
void nmt_imports_redirect(bool on);

#endif
