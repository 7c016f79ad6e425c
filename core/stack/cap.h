/* The cap on the memory of stacks and sites, and what a new stack gets near it.
 *
 * A program whose input shapes its stacks makes new ones without end. So as the cap nears, new
 * stacks are cut ever shorter. A reserve is kept for two kinds of stack: one with a return address
 * that is new, of which there are only as many as the program has calls, and one that comes to hold
 * much memory. */
#ifndef NMT_STACK_CAP_H
#define NMT_STACK_CAP_H

#include "stack/site.h"

/* How full the room for stacks is, in 32nds, and up to where each use may fill it. */
enum nmt_fullness {
    NMT_ROOM_WITHOUT_CARE = 16, /* from here on nmt notes which frames it has met */
    NMT_ROOM_FOR_ANY_STACK = 26,
    NMT_ROOM_FOR_8_FRAMES = 28, /* and one 32nd more for each halving of that depth */
    NMT_ROOM_FOR_NEW_CODE = 29,
    NMT_ROOM_FOR_SHORT_NEW_CODE = 31,
    NMT_ROOM_FOR_LARGE_HOLDERS = 32,
};

/* NMT_MEMORY, or 0 for the default. While nmt starts. */
void nmt_cap_set(uint64_t bytes);
uint64_t nmt_cap_bytes(void);

/* For memory that counts against the cap and lies in no table of stacks. */
void nmt_cap_count(size_t bytes);
/* When those tables have begun afresh. */
void nmt_cap_restart(void);

unsigned nmt_cap_fullness(void);

/* The site that the stack of the shard's last walk gets, for so many bytes, where it may not simply
 * have its own. Returns the category's ticket if there is no room at all. */
nmt_ticket nmt_cap_choose_site(struct nmt_shard *shard, struct nmt_site_kind kind, uint64_t bytes);

#endif
