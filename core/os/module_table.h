/* Leads from an address to its module, where the loader has no way to ask that without its lock.
 *
 * The table is a sorted copy of the loader's list, made again by the first lookup after a change.
 * Lookups are lock-free and async-signal-safe, and make no system call while the list stands. */
#ifndef NMT_OS_MODULE_TABLE_H
#define NMT_OS_MODULE_TABLE_H

#include "os/os.h"

typedef void nmt_module_visitor(void *context, struct nmt_range range, const void *handle);

/* What a loader must offer. Neither function may wait for another thread. */
struct nmt_module_list {
    /* Never the same for two different lists. */
    uint64_t (*version)(void);
    /* Visits the ranges of every module that stays loaded throughout the call, and maybe of those
     * that come or go. False if a change cut it short, and it is worth trying again. */
    bool (*visit)(nmt_module_visitor *visit, void *context);
};

/* The handle of the module that holds address, or NULL. A process has one list. */
const void *nmt_module_table_find(const struct nmt_module_list *list, uintptr_t address);

#endif
