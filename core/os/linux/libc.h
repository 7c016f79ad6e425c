/* What differs between the C libraries. Each has a folder, which the build picks. That implements
 * this header, the functions of os.h and dynamic.h that the common files leave out, and in its
 * this_libc.h:
 *
 *   NMT_THIS_LIBC      which it is
 *   NMT_LIBC_MARK      a name that only it exports
 *   NMT_SETUID_SIGNAL  its own of the two below
 *   NMT_GLIBC_MINOR    from which glibc on the shim for glibc is known to run
 *   NMT_WEAKLY_USED    the functions that a static link must bring in
 *
 * All of this has the guarantees of os.h. */
#ifndef NMT_OS_LINUX_LIBC_H
#define NMT_OS_LINUX_LIBC_H

#include "this_libc.h"

#include <link.h>
#include <stdint.h>

/* No stack is taken to be deeper, unless its size is known. */
#define NMT_DEEPEST_STACK_BYTES ((uintptr_t)256 << 20)

enum nmt_libc { NMT_GLIBC, NMT_MUSL };

/* A thread in setuid() holds locks of libc's until every other thread has taken this signal. */
enum { NMT_GLIBC_SETUID_SIGNAL = 33, NMT_MUSL_SETUID_SIGNAL = 34 };

/* What the loader shows to debuggers. A static program has no loader, and may list no module. */
const struct r_debug *nmt_loader_state(void);

static inline const struct link_map *nmt_first_module(void)
{
    return nmt_loader_state()->r_map;
}

/* "" for the executable. */
const char *nmt_module_name(const struct link_map *map);

/* Somewhere in the module that holds libc, and in the program's own. */
const void *nmt_libc_address(void);
uintptr_t nmt_program_address(void);

/* Above every frame of the main thread, and as random as its stack. */
uintptr_t nmt_main_stack_top(void);

#endif
