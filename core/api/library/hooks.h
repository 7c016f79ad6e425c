/* libnmt-hooks.so, which lies beside libnmt.so, and its one entry. */
#ifndef NMT_API_LIBRARY_HOOKS_H
#define NMT_API_LIBRARY_HOOKS_H

#include <stdbool.h>

#define NMT_HOOKS_LIBRARY     "libnmt-hooks.so"
#define NMT_HOOKS_SWITCH_NAME "nmt_hooks_switch"

typedef void nmt_hooks_switch_function(bool on);

/* Binds the hooks' references to the tracker's insides, which libnmt.so does not export. Any
 * address in libnmt-hooks.so names that library. */
void nmt_hooks_link(const void *address);

#endif
