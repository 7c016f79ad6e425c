/* What a fork child that publishes keeps of its parent's stacks.
 *
 * The child still has all of them, in pages that it shares with its parent. But its ledger gets
 * only those that hold memory, and those that it goes on to use, so a worker costs little however
 * many stacks its parent has known. Each ledger stays whole by itself, and outlives the other. */
#ifndef NMT_STACK_INHERIT_H
#define NMT_STACK_INHERIT_H

#include <nmt/base.h>

/* While no other thread runs and there is no mirror. Each site's totals start from what is live.
 * visit_named is to visit the tickets that something other than a block still names.
 *
 * A stack that comes again gets a new site, so the old ones hold only what was inherited. Returns
 * the first new one; or NMT_NO_TICKET if, for lack of room, the old sites stay in use. */
nmt_ticket nmt_sites_inherit(void (*visit_named)(void (*visit)(nmt_ticket)));

#endif
