/* A category's totals, inside the process, at a cost that follows the threads that now use it.
 *
 * Each category lists its accounts that are in use. A reader who finds one idle folds its tally
 * into a sum that the category keeps, and takes it off the list. The ledger's tallies never move.
 */
#ifndef NMT_THREAD_CATEGORY_SUM_H
#define NMT_THREAD_CATEGORY_SUM_H

#include "thread/account.h"

/* By the account's writer, before it counts. It clears is_in_use when it is done. */
void nmt_category_enlist(struct nmt_account *account);

/* With the descendants, but without at_peak_bytes. Lock-free. */
struct nmt_sum nmt_category_sum(nmt_category category);

/* While no other thread runs. */
void nmt_category_lists_rebuild(void);

#endif
