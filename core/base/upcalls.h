/* The only way from a lower layer to a higher one. Each library that holds the tracker defines this
 * descriptor once, with NMT_UPCALLS() from api/lifecycle.h. */
#ifndef NMT_BASE_UPCALLS_H
#define NMT_BASE_UPCALLS_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct nmt_os_module;
struct nmt_shard;
struct nmt_unwind_entry;

/* How the tracker came into its process, which sets its defaults. */
enum nmt_role {
    NMT_ROLE_LINKED,
    NMT_ROLE_PRELOADED,
    NMT_ROLE_ATTACHED, /* it reads no variables, and starts with tracking off */
};

/* A live block, or a committed region. */
struct nmt_holder {
    uintptr_t start, end; /* both 0 if there is none */
    uint64_t identity;    /* differs for another that takes its place */
};

extern NMT_HIDDEN const struct nmt_upcalls {
    enum nmt_role (*role)(void);
    /* The slow half of nmt_start(). */
    bool (*start)(void);
    /* When a thread has ended, before its shard goes to another. */
    void (*end_thread)(struct nmt_shard *shard);

    /* For the stack walker. The lasting 32-bit name of a return address, never 0; module is NULL
     * for code outside all modules. */
    uint32_t (*frame_code)(uintptr_t address, const struct nmt_os_module *module);
    /* Zeroed memory for good, or NULL. */
    void *(*own_memory)(size_t bytes);
    /* What holds a fiber's stack. Unless first_page is 0, only a block that begins in that page is
     * looked for, which is quick. */
    struct nmt_holder (*holder_of)(uintptr_t address, uintptr_t first_page);
    /* What a runtime has registered for the generated code at pc, if anything. */
    bool (*unwind_entry)(uintptr_t pc, struct nmt_unwind_entry *entry);
} nmt_upcalls;

#endif
