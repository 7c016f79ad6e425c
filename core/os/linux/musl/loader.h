#ifndef NMT_OS_LINUX_MUSL_LOADER_H
#define NMT_OS_LINUX_MUSL_LOADER_H

#include <link.h>

/* Absent from a static program. */
extern struct r_debug *const _dl_debug_addr __attribute__((weak)); /* NOLINT: musl's name */

#endif
