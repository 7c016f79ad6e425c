/* Counts one block in, or out: in its site, if it has one, and in its category and the ancestors.
 */
#ifndef NMT_CHARGE_H
#define NMT_CHARGE_H

#include "account.h"
#include "backend/request.h"
#include "category.h"
#include "cell.h"
#include "shortcut.h"

/* The category of a ticket of any value; NMT_NO_CATEGORY if it stands for no charge. */
NMT_INLINE nmt_category nmt_charged_category(nmt_ticket ticket)
{
    bool is_valid =
        ticket < NMT_FIRST_SITE ? nmt_category_is_known(ticket - 1) : nmt_ticket_is_site(ticket);
    return is_valid ? nmt_ticket_category(ticket) : NMT_NO_CATEGORY;
}

/* Walks the stack, and counts the block in its site. */
nmt_ticket nmt_charge_walked_site(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                                  struct nmt_caller caller);

NMT_INLINE nmt_ticket nmt_charge_site(struct nmt_shard *shard, nmt_category category,
                                      uint64_t bytes, struct nmt_caller caller)
{
    nmt_ticket ticket = NMT_LIKELY(shard->sites != NULL)
                            ? nmt_shortcut_take(shard, &shard->sites->walker, category, caller)
                            : NMT_NO_TICKET;
    struct nmt_cell *cell =
        NMT_LIKELY(ticket != NMT_NO_TICKET) ? nmt_cell_of(shard, ticket, NMT_CELL_IF_ROOM) : NULL;
    if (NMT_UNLIKELY(cell == NULL))
        return nmt_charge_walked_site(shard, category, bytes, caller);
    nmt_tally_allocate(&cell->tally, bytes, nmt_load(&nmt_mirror_distance));
    return ticket;
}

NMT_INLINE nmt_category nmt_shard_category(const struct nmt_shard *shard, nmt_category category)
{
    return category == NMT_SCOPE_CATEGORY ? shard->scope : category;
}

NMT_INLINE nmt_ticket nmt_shard_charge(struct nmt_shard *shard, nmt_category category,
                                       uint64_t bytes, struct nmt_caller caller)
{
    category = nmt_shard_category(shard, category);
    if (category != NMT_ALL)
        category = nmt_account_of(shard, category)->category;
    /* The site comes first: if this makes a new peak, the block belongs to it. */
    nmt_ticket ticket = shard->level == NMT_LEVEL_DETAIL
                            ? nmt_charge_site(shard, category, bytes, caller)
                            : nmt_ticket_of_category(category);
    if (NMT_UNLIKELY(!nmt_accounts_count_quickly(shard, category, bytes, false,
                                                 nmt_load(&nmt_mirror_distance))))
        nmt_accounts_count(shard, category, bytes, false);
    return ticket;
}

/* The usual cases, for entry points to try first. They make no call, so the entry point needs to
 * save no register. Where they do not apply they change nothing, and return false. */

/* An entry point whose blocks seldom have a category leaves the code for those out. */
enum nmt_usual { NMT_USUALLY_UNCATEGORISED, NMT_USUALLY_CATEGORISED };

NMT_INLINE bool nmt_count_quickly(struct nmt_shard *shard, enum nmt_usual usual,
                                  nmt_category category, uint64_t bytes, bool is_free,
                                  ptrdiff_t mirror)
{
    return NMT_LIKELY(usual == NMT_USUALLY_CATEGORISED || category == NMT_ALL) &&
           nmt_accounts_count_quickly(shard, category, bytes, is_free, mirror);
}

NMT_INLINE bool nmt_may_charge_quickly(void)
{
    return nmt_shard_is_open() && nmt_self.shard->level == NMT_LEVEL_SUMMARY;
}

/* If it may. */
NMT_INLINE bool nmt_charge_quickly(enum nmt_usual usual, nmt_category category, uint64_t bytes,
                                   nmt_ticket *ticket)
{
    struct nmt_shard *shard = nmt_shard_enter_open();
    category = nmt_shard_category(shard, category);
    *ticket = nmt_ticket_of_category(category);
    bool is_done =
        nmt_count_quickly(shard, usual, category, bytes, false, nmt_load(&nmt_mirror_distance));
    nmt_shard_leave_own(shard);
    return is_done;
}

NMT_INLINE bool nmt_shard_discharge_quickly(struct nmt_shard *shard, enum nmt_usual usual,
                                            nmt_ticket ticket, uint64_t bytes)
{
    const ptrdiff_t mirror = nmt_load(&nmt_mirror_distance);
    if (ticket == nmt_ticket_of_category(NMT_ALL))
        return nmt_count_quickly(shard, usual, NMT_ALL, bytes, true, mirror);
    if (ticket < NMT_FIRST_SITE)
        return nmt_count_quickly(shard, usual, ticket - 1, bytes, true, mirror);
    struct nmt_cell *cell;
    if (NMT_UNLIKELY(!nmt_cell_is_held(shard, ticket, &cell) ||
                     nmt_load_own(&cell->peak_mark) < shard->peak_mark ||
                     !nmt_count_quickly(shard, usual, cell->category, bytes, true, mirror)))
        return false;
    nmt_tally_free(&cell->tally, bytes, mirror);
    return true;
}

NMT_INLINE bool nmt_discharge_quickly(enum nmt_usual usual, nmt_ticket ticket, uint64_t bytes)
{
    if (!nmt_shard_is_open())
        return false;
    struct nmt_shard *shard = nmt_shard_enter_open();
    bool is_done = nmt_shard_discharge_quickly(shard, usual, ticket, bytes);
    nmt_shard_leave_own(shard);
    return is_done;
}

/* Every case: in a shard that has been entered, and from outside. */
void nmt_shard_discharge_in_full(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes);
void nmt_discharge_in_full(nmt_ticket ticket, uint64_t bytes);

NMT_INLINE void nmt_shard_discharge(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes)
{
    if (NMT_UNLIKELY(!nmt_shard_discharge_quickly(shard, NMT_USUALLY_CATEGORISED, ticket, bytes)))
        nmt_shard_discharge_in_full(shard, ticket, bytes);
}

/* For any thread in any state. nmt_charge_anyhow() returns NMT_UNTRACKED_TICKET if tracking is off,
 * and NMT_NO_TICKET if a hard budget refuses. */
nmt_ticket nmt_charge_anyhow(nmt_category category, uint64_t bytes, struct nmt_caller caller);
void nmt_discharge_anyhow(nmt_ticket ticket, uint64_t bytes);

#endif
