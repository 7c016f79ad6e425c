/* The one entry of libnmt-hooks.so. */
#ifndef NMT_PRELOAD_LINKED_SWITCH_H
#define NMT_PRELOAD_LINKED_SWITCH_H

#include <stdbool.h>

#define NMT_HOOKS_SWITCH_NAME "nmt_hooks_switch"

typedef void nmt_hooks_switch_function(bool on);

#endif
