/* The life of nmt in a process: it starts on first use, starts again in a fork child, and ends. */
#ifndef NMT_API_LIFECYCLE_H
#define NMT_API_LIFECYCLE_H

#include "api/diagnose.h"
#include "budget/named.h"
#include "ledger/own_memory.h"
#include "stack/modules.h"
#include "stack/unwind_tables.h"

/* The value of nmt_upcalls. */
#define NMT_UPCALLS(role_function)                                                                 \
    {                                                                                              \
        role_function, nmt_start_slow, nmt_budgets_reconcile, nmt_module_frame_code,               \
            nmt_own_memory, nmt_holder_of, nmt_unwind_entry_at                                     \
    }

bool nmt_start_slow(void);

bool nmt_follows_children(void);

/* Makes the ledger file unless there is one, even after a failure. "" is the default folder. Only
 * while tracking is off. */
bool nmt_publish_in(const char *folder);

/* These two use no thread-local storage. */

/* The process is ending by its own choice: marks its ledger so, or removes it. */
void nmt_finish(void);
/* Around a call that ends the program unless it fails, such as exec: flags says how, or is 0 after
 * the failure. False, with no effect, in a vfork child. */
bool nmt_note_leaving(uint32_t flags);

#endif
