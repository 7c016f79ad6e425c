/* The modules of all link namespaces, and the moment when new ones are mapped but not yet bound. */
#ifndef NMT_PRELOAD_LOADS_H
#define NMT_PRELOAD_LOADS_H

#include <link.h>

/* Only at start-up. From then on each dlopen() or dlmopen() that loads something calls on_load, at
 * least once, under the loader's lock and before it relocates anything. It is never called if the
 * loader's calloc() is not the shim's, as musl's never is. */
void nmt_loads_watch(void (*on_load)(void));

/* Only from on_load. */
void nmt_visit_modules(void (*visit)(const struct link_map *map));

#endif
