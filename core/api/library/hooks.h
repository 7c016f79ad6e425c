/* libnmt-hooks.so, which lies beside libnmt.so, and its one entry. */
#ifndef NMT_API_LIBRARY_HOOKS_H
#define NMT_API_LIBRARY_HOOKS_H

#include <stdbool.h>

#define NMT_HOOKS_LIBRARY     "libnmt-hooks.so"
#define NMT_HOOKS_SWITCH_NAME "nmt_hooks_switch"

/* False on a CPU whose imports it cannot redirect. */
typedef bool nmt_hooks_switch_function(bool on);

#endif
