#ifndef NMT_TESTS_ROOM_H
#define NMT_TESTS_ROOM_H

#include <nmt/nmt.h>

/* Whether the category's budgets have room for exactly this much. */
static inline bool has_room_for(nmt_category category, uint64_t bytes)
{
    nmt_ticket too_much = nmt_charge(category, bytes + 1);
    nmt_discharge(too_much, bytes + 1);
    nmt_ticket enough = nmt_charge(category, bytes);
    nmt_discharge(enough, bytes);
    return too_much == NMT_NO_TICKET && enough != NMT_NO_TICKET;
}

#endif
