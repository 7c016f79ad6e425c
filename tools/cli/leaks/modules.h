/* What the modules of a process tell a scan: how it treats pointers, and what its variables are
 * called. */
#ifndef NMT_CLI_LEAKS_MODULES_H
#define NMT_CLI_LEAKS_MODULES_H

#include "attach/image.h"
#include "report/collections.h"

struct leak_variable {
    uint64_t start, end;
    const char *symbol;
};

struct leak_modules {
    struct image image;
    const char *hiding_runtime; /* one that may hide its pointers, or NULL */
    bool asks_usable_size;
    bool has_own_heaps; /* of mimalloc's, whose blocks nmt does not count */
    uint64_t tls_bytes; /* of all modules together */

    Dwfl_Module *listed; /* whose variables these are */
    NMT_ARRAY(struct leak_variable) variables;
};

/* False if the process has ended or may not be read. Close them in either case. */
bool leak_modules_open(struct leak_modules *modules, pid_t live_thread);
void leak_modules_close(struct leak_modules *modules);

enum module_role leak_modules_role(const struct leak_modules *modules, uint64_t address);

/* The variable at an address. If there is none its symbol is NULL, and its start that of the next.
 * Quick while the module stays the same. */
struct leak_variable leak_modules_variable(struct leak_modules *modules, Dwfl_Module *module,
                                           uint64_t address);

#endif
