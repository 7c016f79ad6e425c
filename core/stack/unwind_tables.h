/* The unwind tables that a runtime has registered for its generated code. All is lock-free. */
#ifndef NMT_STACK_UNWIND_TABLES_H
#define NMT_STACK_UNWIND_TABLES_H

#include "arch/stack.h"

/* table is as for __register_frame(). It is read only during the call. */
void nmt_unwind_tables_add(const void *table);
void nmt_unwind_tables_remove(const void *table);

/* The unwind_entry of struct nmt_upcalls. */
bool nmt_unwind_entry_at(uintptr_t pc, struct nmt_unwind_entry *entry);

#endif
