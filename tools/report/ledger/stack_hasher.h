/* Hashes the stacks of one ledger after another. Codes differ between processes, so a hash is made
 * of modules and offsets. */
#ifndef NMT_REPORT_LEDGER_STACK_HASHER_H
#define NMT_REPORT_LEDGER_STACK_HASHER_H

#include <stdint.h>

struct nmt_reading;
struct nmt_stack_hasher;

/* NULL if there is no memory. */
struct nmt_stack_hasher *nmt_stack_hasher_new(void);
void nmt_stack_hasher_free(struct nmt_stack_hasher *hasher);

/* A hash for each of the reading's sites, for free(): 0 for one that has no frames. If there is no
 * memory, the snapshot says so. */
uint64_t *nmt_hash_stacks(struct nmt_stack_hasher *hasher, struct nmt_reading *reading);

#endif
