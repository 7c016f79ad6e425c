/* Thread stacks: one reusable record each. Recording takes two steps on two threads: the creator
 * takes a record, which gets its call stack, and the new thread adds the bounds of its stack. */
#ifndef NMT_REGION_THREAD_STACK_H
#define NMT_REGION_THREAD_STACK_H

#include "ledger/region_layout.h"
#include "stack/site.h"

/* The number of a record that is the caller's to fill in, with facts.owner set; or 0. */
uint32_t nmt_stack_record_take(struct nmt_shard *shard, nmt_category category,
                               struct nmt_caller caller);
struct nmt_stack_record *nmt_stack_record_at(uint32_t number);
void nmt_stack_record_give_back(uint32_t number);

/* Puts a filled record to use as the stack of the calling thread, until that deletes it. */
void nmt_own_stack_record(uint32_t number);
void nmt_own_stack_delete(void);

/* Deletes the stacks that other threads recorded as their own. */
void nmt_thread_stacks_after_fork(void);

#endif
