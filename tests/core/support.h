/* What the tests of the core share: seeded numbers, threads, and a look at the totals. */
#ifndef NMT_TESTS_CORE_SUPPORT_H
#define NMT_TESTS_CORE_SUPPORT_H

#include "ledger/sums.h"

#include <nmt/nmt.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "portable.h"

/* Keeps a function out of line, and its last call from becoming a jump. */
#define FRAME         __attribute__((noinline))
#define KEEP_FRAME(n) __asm__ volatile("" : : "i"(n) : "memory")

/* The sequence depends on NMT_TEST_SEED and on the first value of *state. */
uint64_t random_below(uint64_t *state, uint64_t bound);

/* Runs body(0) to body(count - 1), each on a thread, starting them together. */
void run_threads(unsigned count, void (*body)(unsigned index));

nmt_stats stats_of(nmt_category category);
/* The sum over a site's cells. cell_count may be NULL. */
struct nmt_sum sum_of_site(nmt_ticket ticket, unsigned *cell_count);
uint64_t losses(enum nmt_loss loss);

/* Charges at the end of a chain of calls that spells path in binary, levels deep. */
nmt_ticket charge_along(uint64_t path, unsigned levels, nmt_category category, size_t bytes);

#endif
