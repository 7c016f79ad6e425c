/* Counts one block in, or out: in its site, if it has one, and in its category and the ancestors.
 */
#ifndef NMT_CHARGE_H
#define NMT_CHARGE_H

#include "account.h"
#include "site.h"

nmt_ticket nmt_charge_site(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                           struct nmt_caller caller);
/* Returns the site's category, or NMT_NO_CATEGORY if there is nothing to discharge. */
nmt_category nmt_discharge_site(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes);

NMT_INLINE nmt_ticket nmt_shard_charge(struct nmt_shard *shard, nmt_category category,
                                       uint64_t bytes, struct nmt_caller caller)
{
    struct nmt_account *account =
        nmt_account_of(shard, category == NMT_SCOPE_CATEGORY ? shard->scope : category);
    /* The site comes first: if this makes a new peak, the block belongs to it. */
    nmt_ticket ticket = shard->level == NMT_LEVEL_DETAIL
                            ? nmt_charge_site(shard, account->category, bytes, caller)
                            : nmt_ticket_of_category(account->category);
    nmt_account_allocate(shard, account, bytes, nmt_load(&nmt_mirror_distance));
    return ticket;
}

NMT_INLINE void nmt_shard_discharge(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes)
{
    nmt_category category = ticket - 1;
    if ((category >= NMT_MAX_CATEGORIES || nmt_load(&shard->accounts[category]) == NULL) &&
        (category = nmt_discharge_site(shard, ticket, bytes)) == NMT_NO_CATEGORY)
        return;
    nmt_account_free(shard, nmt_account_of(shard, category), bytes, nmt_load(&nmt_mirror_distance));
}

/* For any thread in any state. nmt_charge_anyhow() returns NMT_UNTRACKED_TICKET if tracking is off,
 * and NMT_NO_TICKET if a hard budget refuses. */
nmt_ticket nmt_charge_anyhow(nmt_category category, uint64_t bytes, struct nmt_caller caller);
void nmt_discharge_anyhow(nmt_ticket ticket, uint64_t bytes);

#endif
