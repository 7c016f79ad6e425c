/* Every function through which some allocator gives, resizes or takes a block. */
#ifndef NMT_PRELOAD_EXTENSIONS_H
#define NMT_PRELOAD_EXTENSIONS_H

#include "thunks.h"

struct nmt_heap_entry {
    const char *name;
    nmt_handler *count;
    nmt_function *next; /* behind an extension's hook, if that is kept */
    bool is_extension;  /* the others have their hooks in malloc.c and operators.c */
};

/* The linker gathers them between these. */
extern NMT_HIDDEN struct nmt_heap_entry __start_nmt_heap_entries[], __stop_nmt_heap_entries[];

#define NMT_EACH_HEAP_ENTRY(each)                                                                  \
    for (struct nmt_heap_entry *each = __start_nmt_heap_entries; each < __stop_nmt_heap_entries;   \
         each++)

/* False where glibc builds it on its imports of malloc, realloc and free, as it does strdup. */
bool nmt_is_own_in_libc(const struct nmt_heap_entry *entry);

#endif
