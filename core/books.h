/* Starts the books afresh, for a process that is attached to again. */
#ifndef NMT_BOOKS_H
#define NMT_BOOKS_H

/* Forgets all blocks, regions, totals, peaks and losses; names and stacks stay interned. Tracking
 * must be off, with no operation left over from when it was on. */
void nmt_books_clear(void);

#endif
