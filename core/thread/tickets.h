/* The tickets of blocks that have no stack, and the count of those that a fork child inherited. */
#ifndef NMT_THREAD_TICKETS_H
#define NMT_THREAD_TICKETS_H

#include "ledger/layout.h"

/* The ticket of NMT_ALL in this process's bank. It changes only while no other thread runs. */
extern NMT_HIDDEN nmt_ticket nmt_root_ticket;

NMT_INLINE nmt_ticket nmt_ticket_of_category(nmt_category category)
{
    return nmt_root_ticket + category;
}

/* The inverse of that. Any other ticket, such as an inherited one, gives a value that matches no
 * streak and no account, so the fast paths decline it without a test of their own. */
NMT_INLINE nmt_category nmt_category_of_own_ticket(nmt_ticket ticket)
{
    return ticket - nmt_root_ticket;
}

/* In a child whose tallies have been restarted, and that has no mirror yet: all that is live
 * becomes inherited. */
void nmt_tickets_inherit(nmt_ticket first_own_site);

/* For every freed block whose ticket names a category, unless a fast path has taken it. */
void nmt_tickets_count_free(nmt_ticket ticket, uint64_t bytes);

#endif
