/* The modules of a glibc before 2.35, which has neither _dl_find_object() nor a public list of
 * namespaces. They are read from the loader's private data, without its lock. */
#ifndef NMT_OS_LINUX_GLIBC_MODULES_H
#define NMT_OS_LINUX_GLIBC_MODULES_H

#include "os/module_table.h"

#include <link.h>

/* Its handles are link maps. */
extern const struct nmt_module_list nmt_glibc_modules;

/* As nmt_link_map_at(). */
const struct link_map *nmt_glibc_link_map_at(const void *address);

/* Where a link_map points to its program headers, beyond its public part; 0 if that is not known.
 */
size_t nmt_link_map_headers_offset(void);

/* The first module of a link namespace, or NULL. */
#define NMT_GLIBC_NAMESPACES 16
const struct link_map *nmt_glibc_namespace(size_t number);

#endif
