/* The shim carries its own copy of libgcc's unwinder, since a program that it is preloaded into may
 * be unable to load one. The linker sends two of that copy's calls here. */
#include "base/compiler.h"

#include <dlfcn.h>

/* NOLINTBEGIN(*-reserved-identifier, cert-dcl*): the linker's names */
int __real__dl_find_object(void *address, struct dl_find_object *found) __attribute__((weak));
int __wrap__dl_find_object(void *address, struct dl_find_object *found);
int __wrap_pthread_once(_Atomic int *is_done, void (*routine)(void));

/* Through a weak reference, so that the shim still loads under another libc. */
int __wrap__dl_find_object(void *address, struct dl_find_object *found)
{
    return __real__dl_find_object(address, found);
}

/* The real one makes a system call, which a filter may forbid. The routine only fills in a table of
 * constants, so it may run twice. */
int __wrap_pthread_once(_Atomic int *is_done, void (*routine)(void))
{
    if (!atomic_load(is_done)) {
        routine();
        atomic_store(is_done, 1);
    }
    return 0;
}
/* NOLINTEND(*-reserved-identifier, cert-dcl*) */
