/* What nmt needs of glibc alone. The references are weak, since a launcher that nmt cannot see may
 * preload the shim into a program of another libc. There it must load, and only forward. */
#ifndef NMT_OS_LINUX_GLIBC_H
#define NMT_OS_LINUX_GLIBC_H

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>

/* In a dynamically linked program it points at argc, which argv and the environment follow. */
extern void *__libc_stack_end; /* NOLINT: glibc's name */

#pragma weak __libc_stack_end
#pragma weak _dl_find_object
#pragma weak _r_debug
#pragma weak gnu_get_libc_version

#endif
