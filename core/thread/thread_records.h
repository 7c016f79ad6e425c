/* Which thread did how much. A running thread's totals are what its shard's accounts have gained
 * since the thread took the shard. When it ends they are added to one record that all ended
 * threads of its name share. */
#ifndef NMT_THREAD_THREAD_RECORDS_H
#define NMT_THREAD_THREAD_RECORDS_H

#include "thread/shard.h"

/* The record for a new shard's threads, or NULL. */
struct nmt_thread_record *nmt_thread_make(uint32_t shard_number);

/* On the thread itself. */
void nmt_thread_begin(struct nmt_shard *shard, uint32_t thread_id);
void nmt_thread_refresh_name(struct nmt_shard *shard);

/* While no thread counts: starts all records afresh, around a change to the accounts. */
void nmt_threads_restart(void (*restart_accounts)(void));

/* Asks the system what all running threads are called now. */
void nmt_threads_refresh_names(void);

/* On any thread, once nobody writes to the shard. */
void nmt_thread_end(struct nmt_shard *shard);

#endif
