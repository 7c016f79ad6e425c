/* Starts the books afresh, while no thread counts. Names and stacks stay interned. */
#ifndef NMT_BOOKS_H
#define NMT_BOOKS_H

/* For a process that is attached to again: forgets all blocks, regions, totals, peaks and losses.
 */
void nmt_books_clear(void);

/* For a fork child that is about to publish: totals and peaks start from what it has inherited. */
void nmt_books_inherit(void);

#endif
