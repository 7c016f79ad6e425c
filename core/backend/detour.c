#include "backend/detour.h"

#include "backend/backend.h"
#include "backend/budget.h"
#include "backend/thread_state.h"
#include "category.h"
#include "cell.h"
#include "charge.h"

/* The last resort, with no memory for a shard: the totals alone. */
static NMT_COLD void count_unassigned(_Atomic uint64_t *bytes_sum, _Atomic uint64_t *blocks_sum,
                                      uint64_t bytes)
{
    atomic_fetch_add(bytes_sum, bytes);
    atomic_fetch_add(blocks_sum, 1);
    nmt_publish_shared(bytes_sum);
    nmt_publish_shared(blocks_sum);
    nmt_note_loss(NMT_LOSS_DROPPED_CATEGORIES);
    nmt_note_flag(NMT_LEDGER_STACKLESS);
}

static NMT_COLD nmt_ticket charge_unassigned(uint64_t bytes)
{
    struct nmt_tally *tally = &nmt_header()->unassigned;
    count_unassigned(&tally->allocated_bytes, &tally->allocated_blocks, bytes);
    return nmt_ticket_of_category(NMT_ALL);
}

/* shard is NULL if there is no memory for one. */
NMT_INLINE void discharge(struct nmt_shard *shard, struct nmt_block block)
{
    if (NMT_LIKELY(shard != NULL)) {
        nmt_shard_discharge(shard, block.ticket, block.bytes);
    } else if (nmt_charged_category(block.ticket) != NMT_NO_CATEGORY) {
        struct nmt_tally *tally = &nmt_header()->unassigned;
        count_unassigned(&tally->freed_bytes, &tally->freed_blocks, block.bytes);
    }
}

NMT_INLINE bool is_counting(void)
{
    return nmt_self.ignores == 0 && nmt_current_level() != NMT_LEVEL_OFF;
}

NMT_INLINE bool budgets_are_on(void)
{
    return nmt_load(&nmt_budgets.are_on);
}

NMT_INLINE nmt_category resolve(struct nmt_shard *shard, nmt_category category)
{
    return nmt_account_of(shard, nmt_shard_category(shard, category))->category;
}

NMT_INLINE void note_replaced(struct nmt_request *request, struct nmt_block replaced)
{
    request->replaced_category = nmt_charged_category(replaced.ticket);
    request->replaced_bytes = request->replaced_category != NMT_NO_CATEGORY ? replaced.bytes : 0;
}

NMT_INLINE bool admit(struct nmt_shard *shard, struct nmt_request *request)
{
    request->category = resolve(shard, request->category);
    request->is_admitted =
        !nmt_thread_must_fail(shard) && (!budgets_are_on() || nmt_budgets_admit(shard, request));
    return request->is_admitted;
}

NMT_INLINE void square(struct nmt_shard *shard, const struct nmt_request *request)
{
    if (request->budget_count != 0 || budgets_are_on())
        nmt_budgets_square(shard, request);
}

NMT_INLINE nmt_ticket charge(struct nmt_shard *shard, const struct nmt_request *request,
                             struct nmt_caller caller)
{
    nmt_ticket ticket = nmt_shard_charge(shard, request->category, request->bytes, caller);
    square(shard, request);
    if (NMT_UNLIKELY(nmt_thread_is_watching(shard)))
        nmt_thread_show_watch(shard, request->category, request->bytes, caller);
    return ticket;
}

static NMT_NOINLINE void square_discharge(struct nmt_shard *shard, nmt_category category,
                                          uint64_t bytes)
{
    struct nmt_request request = {category, category, .replaced_bytes = bytes};
    if (category != NMT_NO_CATEGORY)
        square(shard, &request);
}

static NMT_NOINLINE nmt_ticket charge_in_any_state(nmt_category category, uint64_t bytes,
                                                   struct nmt_caller caller)
{
    if (NMT_UNLIKELY(bytes > NMT_MAX_BLOCK_BYTES)) {
        nmt_bad_call();
        return NMT_NO_TICKET;
    }
    if (!nmt_start() || !is_counting())
        return NMT_UNTRACKED_TICKET;
    struct nmt_shard *shard = nmt_shard_enter_detour();
    if (NMT_UNLIKELY(shard == NULL))
        return charge_unassigned(bytes);
    struct nmt_request request = {.category = category, .bytes = bytes};
    nmt_ticket ticket = admit(shard, &request) ? charge(shard, &request, caller) : NMT_NO_TICKET;
    nmt_shard_leave(shard);
    nmt_budgets_call_back();
    return ticket;
}

static NMT_NOINLINE void discharge_in_any_state(nmt_ticket ticket, uint64_t bytes)
{
    if (ticket == NMT_UNTRACKED_TICKET || ticket == NMT_NO_TICKET ||
        atomic_load(&nmt_is_detached) || !nmt_start())
        return;
    if (NMT_UNLIKELY(bytes > NMT_MAX_BLOCK_BYTES)) {
        nmt_bad_call();
        return;
    }
    struct nmt_shard *shard = nmt_shard_enter_detour();
    discharge(shard, (struct nmt_block){bytes, ticket});
    if (NMT_UNLIKELY(shard == NULL))
        return;
    square_discharge(shard, nmt_charged_category(ticket), bytes);
    nmt_shard_leave(shard);
    nmt_budgets_call_back();
}

/* The detour that programs take in production: budgets are set, and nothing else is unusual. */
NMT_INLINE bool is_for_budgets_alone(uint64_t bytes)
{
    return NMT_LIKELY(nmt_shard_is_current() && nmt_self.detours == 0 && budgets_are_on() &&
                      nmt_self.shard->level != NMT_LEVEL_OFF && bytes <= NMT_MAX_BLOCK_BYTES);
}

nmt_ticket nmt_charge_anyhow(nmt_category category, uint64_t bytes, struct nmt_caller caller)
{
    if (!is_for_budgets_alone(bytes))
        return charge_in_any_state(category, bytes, caller);
    struct nmt_shard *shard = nmt_shard_enter_open();
    struct nmt_account *account = nmt_account_of(shard, nmt_shard_category(shard, category));
    if (NMT_LIKELY(nmt_budgets_pay_quickly(shard, account, (int64_t)bytes, 0))) {
        nmt_ticket ticket = nmt_shard_charge(shard, account->category, bytes, caller);
        nmt_shard_leave_own(shard);
        return ticket;
    }
    square_discharge(shard, account->category, bytes); /* takes back what inner budgets were paid */
    nmt_shard_leave_own(shard);
    return charge_in_any_state(account->category, bytes, caller);
}

void nmt_discharge_anyhow(nmt_ticket ticket, uint64_t bytes)
{
    if (is_for_budgets_alone(bytes)) {
        struct nmt_shard *shard = nmt_shard_enter_open();
        bool is_done = nmt_shard_discharge_quickly(shard, NMT_USUALLY_CATEGORISED, ticket, bytes);
        nmt_category category = is_done ? nmt_ticket_category(ticket) : NMT_ALL;
        if (is_done &&
            !nmt_budgets_pay_quickly(shard, nmt_account_at(shard, category), 0, (int64_t)bytes))
            square_discharge(shard, category, bytes);
        nmt_shard_leave_own(shard);
        if (NMT_LIKELY(is_done)) {
            nmt_budgets_call_back();
            return;
        }
    }
    discharge_in_any_state(ticket, bytes);
}

bool nmt_request_admit(struct nmt_request *request, nmt_category category, uint64_t bytes,
                       struct nmt_block replaced)
{
    *request = (struct nmt_request){.category = category, .bytes = bytes};
    if (bytes > NMT_MAX_BLOCK_BYTES)
        return true; /* the allocator refuses it, in its own way */
    struct nmt_shard *shard = nmt_start() && is_counting() ? nmt_shard_enter_detour() : NULL;
    if (shard == NULL)
        return true;
    note_replaced(request, replaced);
    bool is_admitted = admit(shard, request);
    nmt_shard_leave(shard);
    return is_admitted;
}

void nmt_request_cancel(const struct nmt_request *request)
{
    struct nmt_shard *shard = request->is_admitted ? nmt_shard_enter_detour() : NULL;
    if (shard != NULL) {
        square(shard, request);
        nmt_shard_leave(shard);
    }
}

nmt_ticket nmt_request_complete(struct nmt_request *request, struct nmt_block replaced,
                                struct nmt_caller caller)
{
    if (!request->is_admitted && !(nmt_start() && is_counting())) {
        nmt_discharge_anyhow(replaced.ticket, replaced.bytes);
        return NMT_UNTRACKED_TICKET;
    }
    struct nmt_shard *shard = nmt_shard_enter_detour();
    if (replaced.ticket != NMT_NO_TICKET)
        discharge(shard, replaced);
    if (NMT_UNLIKELY(shard == NULL))
        return charge_unassigned(request->bytes);
    if (!request->is_admitted) {
        request->category = resolve(shard, request->category);
        note_replaced(request, replaced);
    }
    nmt_ticket ticket = charge(shard, request, caller);
    nmt_shard_leave(shard);
    return ticket;
}

void nmt_note_unmatched_free(void)
{
    if (nmt_start() && is_counting())
        nmt_note_loss(NMT_LOSS_UNMATCHED_FREES);
}
