/* What nmt needs of glibc alone. The references are weak, since a launcher that nmt cannot see may
 * preload the shim into a program of another libc. There it must load, and only forward. */
#ifndef NMT_OS_LINUX_GLIBC_THIS_LIBC_H
#define NMT_OS_LINUX_GLIBC_THIS_LIBC_H

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>

#define NMT_THIS_LIBC     NMT_GLIBC
#define NMT_LIBC_MARK     "gnu_get_libc_version"
#define NMT_SETUID_SIGNAL NMT_GLIBC_SETUID_SIGNAL
#define NMT_GLIBC_MINOR   __GLIBC_MINOR__

/* In a dynamically linked program it points at argc, which argv and the environment follow. */
extern void *__libc_stack_end; /* NOLINT: glibc's name */

/* A library that is built against a glibc before 2.35 still uses these where it finds them. */
#ifdef DLFO_EH_SEGMENT_TYPE
#define NMT_WEAKLY_USED gnu_get_libc_version, _dl_find_object
#else
#define NMT_WEAKLY_USED gnu_get_libc_version

struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    void *dlfo_eh_frame;
    unsigned long long dlfo_reserved[7];
};
int _dl_find_object(void *address, struct dl_find_object *found); /* NOLINT: glibc's name */

struct r_debug_extended {
    struct r_debug base;
    struct r_debug_extended *r_next; /* from version 2 */
};
#endif

/* What pthread_atfork() calls, from an archive whose reference to it is strong. */
int __register_atfork(void (*before)(void), void (*in_parent)(void), /* NOLINT: glibc's name */
                      void (*in_child)(void), void *module);

/* The archive wants them strong. */
#ifndef NMT_STRONG_LIBC
#pragma weak __libc_stack_end
#pragma weak __register_atfork
#pragma weak _dl_find_object
#pragma weak _r_debug
#pragma weak gnu_get_libc_version
#endif

#endif
