/* Every function through which some allocator gives, resizes or takes a block. */
#ifndef NMT_PRELOAD_EXTENSIONS_H
#define NMT_PRELOAD_EXTENSIONS_H

#include "stubs.h"

struct nmt_entry_point {
    const char *name;
    nmt_handler *count;
    nmt_function *next; /* behind an extension's hook, if that is kept */
    bool is_extension;  /* the others have their hooks in malloc.c and operators.c */
};

/* The linker gathers them between these. */
extern NMT_HIDDEN struct nmt_entry_point __start_nmt_entry_points[], __stop_nmt_entry_points[];

#define NMT_EACH_ENTRY_POINT(each)                                                                 \
    for (struct nmt_entry_point *each = __start_nmt_entry_points; each < __stop_nmt_entry_points;  \
         each++)

/* False where glibc builds it on its imports of malloc, realloc and free, as it does strdup. */
bool nmt_is_own_in_libc(const struct nmt_entry_point *entry);

#endif
