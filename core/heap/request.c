#include "heap/request.h"

#include "budget/callbacks.h"
#include "heap/arena.h"
#include "ledger/notes.h"
#include "stack/charge.h"
#include "thread/settings.h"
#include "thread/stub.h"

#include <errno.h>

static bool is_counting(void)
{
    return nmt_shard_is_open() || (nmt_self.ignores == 0 && nmt_tracking_status() == NMT_OK);
}

/* NULL if there is no memory for a shard. */
NMT_INLINE struct nmt_shard *enter(void)
{
    struct nmt_shard *shard = nmt_shard_is_open() ? nmt_shard_enter_fast() : nmt_shard_enter_slow();
    /* A streak shows that these have been done in this epoch. */
    if (shard != NULL && !nmt_streak_is_going(&shard->streak)) {
        nmt_budgets_reconcile(shard);
        nmt_stacks_catch_up(shard);
    }
    return shard;
}

NMT_INLINE void leave(struct nmt_shard *shard)
{
    nmt_shard_leave(shard);
    nmt_budgets_call_back();
}

NMT_INLINE struct nmt_account *account_of(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_account *account = nmt_account_if_open(shard, category);
    if (NMT_UNLIKELY(account == NULL)) {
        account = nmt_account_open(shard, category);
        nmt_budgets_bind(shard, account);
        /* Where an account is ready, the fast paths count on a streak. */
        if (!nmt_streak_is_going(&shard->streak))
            nmt_streak_begin(shard, account);
    }
    return account;
}

/* The last resort, with no memory for a shard: the totals alone. */
static NMT_COLD nmt_ticket count_unassigned(uint64_t bytes, bool is_free)
{
    nmt_tally_add_shared(&nmt_header()->unassigned, bytes, is_free);
    nmt_note_loss(NMT_LOSS_DROPPED_CATEGORIES);
    nmt_note_flag(NMT_LEDGER_STACKLESS);
    return nmt_ticket_of_category(NMT_ALL);
}

/* Who is charged */

NMT_INLINE struct nmt_share share_of(struct nmt_category_record *transient, nmt_category named,
                                     uint64_t bytes, unsigned shared_levels)
{
    if (NMT_LIKELY(transient == NULL && shared_levels == 0))
        return (struct nmt_share){0};
    struct nmt_category_record *record = nmt_category_record(named);
    return (struct nmt_share){transient ?: record, bytes, shared_levels ?: record->depth + 1u};
}

NMT_INLINE struct nmt_category_record *transient_of(const struct nmt_share *share)
{
    return share->category != NULL && nmt_is_transient(share->category) ? share->category : NULL;
}

/* The replaced category is NMT_NO_CATEGORY if the ticket stands for no charge. */
NMT_INLINE void resolve_replaced(struct nmt_request *request)
{
    const struct nmt_block block = request->replaced;
    const nmt_category named = request->named.replaced_category =
        block.ticket != NMT_NO_TICKET ? nmt_ticket_checked_category(nmt_ticket_behind(block.ticket))
                                      : NMT_NO_CATEGORY;
    if (named == NMT_NO_CATEGORY)
        return;
    request->named.replaced_bytes = request->replaced_shared_levels == 0 ? block.bytes : 0;
    request->replaced_share =
        share_of(nmt_ticket_is_stub(block.ticket) ? nmt_stub_hold(block.ticket) : NULL, named,
                 block.bytes, request->replaced_shared_levels);
}

/* Finds and holds the categories of both blocks. */
NMT_INLINE struct nmt_account *resolve(struct nmt_shard *shard, struct nmt_request *request)
{
    resolve_replaced(request);
    struct nmt_category_record *record = NULL;
    nmt_category category = nmt_shard_category(shard, request->category);
    if (category == NMT_SAME_OWNER && request->named.replaced_category != NMT_NO_CATEGORY) {
        category = request->named.replaced_category;
        if ((record = transient_of(&request->replaced_share)) != NULL)
            nmt_category_try_hold(record);
    } else {
        category = category == NMT_SAME_OWNER ? shard->scope : category;
        if (category >= NMT_MAX_CATEGORIES && (record = nmt_category_hold(category)) != NULL)
            category = record->named;
    }
    struct nmt_account *account = account_of(shard, category);
    if (record != NULL && (!nmt_is_transient(record) || account->category != category)) {
        nmt_category_release(record);
        record = NULL;
    }
    request->named.category = account->category;
    request->named.bytes = request->shared_levels == 0 ? request->bytes : 0;
    request->share = share_of(record, account->category, request->bytes, request->shared_levels);
    return account;
}

NMT_INLINE void let_go(struct nmt_request *request)
{
    nmt_category_release(request->share.category);
    nmt_category_release(request->replaced_share.category);
    request->share.category = request->replaced_share.category = NULL;
    request->named.budget_count = 0;
    request->is_admitted = request->is_advance = false;
}

/* Budgets */

/* Counts an allocation down. True if it is the one that nmt_fail_allocation() asked for. */
static bool must_fail(struct nmt_thread_settings *settings, const struct nmt_request *request)
{
    if (settings->countdown == 0 || request->is_repeat || request->shared_levels != 0 ||
        nmt_self.exemptions != 0 || --settings->countdown != 0)
        return false;
    nmt_request_slow_path(false);
    nmt_budget_note_shortage((nmt_refusal){NMT_NO_CATEGORY, 0, NMT_MAX(request->bytes, 1)});
    return true;
}

/* Where one block is the heap's and the other lies in counted memory, credit and shares would not
 * offset each other. So both ask as shares. */
static NMT_COLD void make_advance(struct nmt_request *request)
{
    struct nmt_budget_request *named = &request->named;
    const bool is_new = request->shared_levels == 0;
    struct nmt_share *heap = is_new ? &request->share : &request->replaced_share;
    *heap = (struct nmt_share){
        heap->category ?: nmt_category_record(is_new ? named->category : named->replaced_category),
        is_new ? request->bytes : request->replaced.bytes, 0};
    named->bytes = named->replaced_bytes = 0;
    request->is_advance = true;
}

NMT_INLINE bool admit(struct nmt_shard *shard, struct nmt_account *account,
                      struct nmt_request *request)
{
    request->admitted_levels = request->shared_levels;
    if (NMT_UNLIKELY((request->shared_levels == 0) != (request->replaced_shared_levels == 0)) &&
        request->named.replaced_category != NMT_NO_CATEGORY)
        make_advance(request);
    if ((shard->settings != NULL && must_fail(shard->settings, request)) ||
        (request->share.category != NULL &&
         !nmt_share_admit(&request->share, &request->replaced_share)))
        return false;
    request->is_admitted =
        nmt_load(&shard->budget_count) == 0 || nmt_budgets_admit(shard, account, &request->named);
    if (!request->is_admitted)
        nmt_share_conclude(&request->share, &request->replaced_share, true, false);
    return request->is_admitted;
}

NMT_INLINE void conclude(struct nmt_shard *shard, struct nmt_account *account,
                         struct nmt_request *request, bool is_counted)
{
    if (nmt_load(&shard->budget_count) != 0)
        nmt_budgets_conclude(shard, account, &request->named, is_counted);
    if (request->share.category != NULL || request->replaced_share.category != NULL)
        nmt_share_conclude(&request->share, &request->replaced_share, request->is_admitted,
                           is_counted);
    let_go(request);
}

/* Enters a shard and admits the request there, after any reclaiming. NULL if it is refused, or if
 * there is no shard: then *account is NULL too. */
NMT_INLINE struct nmt_shard *enter_admitted(struct nmt_request *request,
                                            struct nmt_account **account)
{
    for (unsigned tries = 0;;) {
        struct nmt_shard *shard = enter();
        *account = shard != NULL ? resolve(shard, request) : NULL;
        if (shard == NULL || NMT_LIKELY(admit(shard, *account, request)))
            return shard;
        let_go(request);
        nmt_shard_leave(shard);
        if (!nmt_budgets_reclaim(&tries)) {
            nmt_budgets_call_back();
            return NULL;
        }
        request->is_repeat = true;
    }
}

/* Counting */

static NMT_COLD void show_watch(struct nmt_shard *shard, const struct nmt_request *request,
                                struct nmt_caller caller)
{
    nmt_watch *watch = &shard->settings->watch;
    const struct nmt_category_record *transient = transient_of(&request->share);
    watch->bytes += request->bytes;
    if (watch->blocks++ == 0) {
        watch->category =
            transient != NULL ? nmt_category_handle(transient) : request->named.category;
        watch->ticket = nmt_site_here(shard, request->named.category, request->bytes, caller);
    }
}

nmt_ticket nmt_transient_ticket(struct nmt_shard *shard, struct nmt_category_record *transient,
                                struct nmt_block block)
{
    const nmt_ticket stub = nmt_stub_for(shard, transient, block.ticket);
    if (NMT_LIKELY(stub != NMT_NO_TICKET))
        return stub;
    nmt_site_discharge_slow(shard, block.ticket, block.bytes);
    return nmt_stub_for(shard, transient, nmt_site_drop(transient->named));
}

/* The site that a block keeps, or NMT_NO_TICKET. A sample stands for others of its old size. */
NMT_INLINE nmt_ticket kept_site(const struct nmt_request *request)
{
    if (request->category != NMT_SAME_OWNER ||
        request->named.replaced_category != request->named.category)
        return NMT_NO_TICKET;
    const nmt_ticket site = nmt_ticket_behind(request->replaced.ticket);
    return site >= NMT_FIRST_SITE && nmt_site_record(site)->facts.size_class == 0 ? site
                                                                                  : NMT_NO_TICKET;
}

/* The ticket keeps the stack for nmt_address_find(), but nothing is charged to it. */
static nmt_ticket count_in_arena(struct nmt_shard *shard, const struct nmt_request *request,
                                 nmt_ticket site, struct nmt_caller caller)
{
    struct nmt_category_record *transient = transient_of(&request->share);
    if (site == NMT_NO_TICKET)
        site = shard->level == NMT_LEVEL_DETAIL
                   ? nmt_site_here(shard, request->named.category, request->bytes, caller)
                   : nmt_ticket_of_category(request->named.category);
    nmt_arenas_count_block(&request->share, false);
    return transient != NULL ? nmt_stub_for(shard, transient, site) ?: nmt_load(&transient->stub)
                             : site;
}

/* The site comes first: if this makes a new peak, the block belongs to it. */
NMT_INLINE nmt_ticket count_in_heap(struct nmt_shard *shard, struct nmt_account *account,
                                    const struct nmt_request *request, nmt_ticket site,
                                    struct nmt_caller caller)
{
    const uint64_t bytes = request->bytes;
    if (site == NMT_NO_TICKET ||
        nmt_site_count(shard, site, bytes, NMT_SITE_ALLOCATE, NMT_CELL_ANYWAY) == 0)
        site = nmt_stack_is_due(shard, bytes)
                   ? nmt_site_charge_slow(shard, account->category, bytes, caller)
                   : nmt_ticket_of_category(account->category);
    struct nmt_category_record *transient = request->share.category;
    if (transient != NULL) {
        nmt_transient_count(shard, transient, bytes, false);
        site = nmt_transient_ticket(shard, transient, (struct nmt_block){bytes, site});
    }
    nmt_account_count(shard, account, bytes, false);
    if (NMT_UNLIKELY(shard->settings != NULL && shard->settings->is_watching))
        show_watch(shard, request, caller);
    return site;
}

/* Leaves the budgets to the caller. Returns the block's account, or NULL if it was in none. */
static struct nmt_account *count_out(struct nmt_shard *shard, const struct nmt_request *request)
{
    const struct nmt_block block = request->replaced;
    const nmt_ticket behind = nmt_ticket_behind(block.ticket);
    if (NMT_UNLIKELY(request->named.replaced_category == NMT_NO_CATEGORY)) {
        if (block.ticket != NMT_UNTRACKED_TICKET)
            nmt_note_loss(NMT_LOSS_BAD_CALLS);
        return NULL;
    }
    if (request->replaced_shared_levels == 0 && behind >= NMT_FIRST_SITE)
        nmt_site_discharge_slow(shard, behind, block.bytes);
    else if (request->replaced_shared_levels == 0)
        nmt_tickets_count_free(behind, block.bytes);
    struct nmt_account *account = account_of(shard, request->named.replaced_category);
    if (request->replaced_shared_levels != 0) {
        nmt_arenas_count_block(&request->replaced_share, true);
    } else {
        nmt_account_count(shard, account, block.bytes, true);
        if (request->replaced_share.category != NULL)
            nmt_transient_count(shard, request->replaced_share.category, block.bytes, true);
    }
    if (nmt_ticket_is_stub(block.ticket))
        nmt_stub_release(block.ticket, request->replaced_share.category);
    return account;
}

static nmt_ticket count(struct nmt_shard *shard, struct nmt_account *account,
                        struct nmt_request *request, struct nmt_caller caller)
{
    const nmt_ticket site = kept_site(request);
    if (request->replaced.ticket != NMT_NO_TICKET)
        count_out(shard, request);
    const nmt_ticket ticket = request->shared_levels != 0
                                  ? count_in_arena(shard, request, site, caller)
                                  : count_in_heap(shard, account, request, site, caller);
    conclude(shard, account, request, true);
    return ticket;
}

/* Entry points */

void nmt_request_discharge(struct nmt_request *request)
{
    const struct nmt_block block = request->replaced;
    if (block.ticket == NMT_UNTRACKED_TICKET || block.ticket == NMT_NO_TICKET ||
        atomic_load(&nmt_is_detached) || !nmt_start())
        return;
    if (NMT_UNLIKELY(block.bytes > NMT_MAX_BLOCK_BYTES)) {
        nmt_bad_call();
        return;
    }
    struct nmt_shard *shard = enter();
    if (NMT_UNLIKELY(shard == NULL)) {
        if (request->replaced_shared_levels == 0)
            count_unassigned(block.bytes, true);
        return;
    }
    resolve_replaced(request);
    request->named.category = request->named.replaced_category;
    request->named.bytes = 0;
    struct nmt_account *account = count_out(shard, request);
    if (account != NULL)
        conclude(shard, account, request, true);
    leave(shard);
}

/* For a request that gets no shard, or whose thread does not count. */
static NMT_COLD nmt_ticket count_without_shard(struct nmt_request *request)
{
    let_go(request);
    nmt_request_discharge(request);
    return is_counting() && request->shared_levels == 0 ? count_unassigned(request->bytes, false)
                                                        : NMT_UNTRACKED_TICKET;
}

nmt_ticket nmt_request_perform(struct nmt_request *request, struct nmt_caller caller)
{
    if (NMT_UNLIKELY(NMT_MAX(request->bytes, request->replaced.bytes) > NMT_MAX_BLOCK_BYTES)) {
        nmt_budgets_forget_refusal();
        nmt_bad_call();
        return NMT_NO_TICKET;
    }
    struct nmt_account *account = NULL;
    struct nmt_shard *shard = is_counting() ? enter_admitted(request, &account) : NULL;
    if (NMT_UNLIKELY(account == NULL))
        return count_without_shard(request);
    nmt_ticket ticket = NMT_NO_TICKET;
    if (NMT_LIKELY(shard != NULL)) {
        ticket = count(shard, account, request, caller);
        nmt_shard_leave(shard);
    }
    nmt_budgets_call_back();
    return ticket;
}

nmt_ticket nmt_charge_slow(nmt_category category, uint64_t bytes, struct nmt_caller caller)
{
    if (bytes <= NMT_MAX_BLOCK_BYTES && !is_counting())
        return NMT_UNTRACKED_TICKET;
    return nmt_request_perform(&(struct nmt_request){.category = category, .bytes = bytes}, caller);
}

void nmt_discharge_slow(struct nmt_block block)
{
    nmt_request_discharge(&(struct nmt_request){.replaced = block});
}

NMT_COLD void nmt_finish_with_budgets(uint64_t bytes)
{
    struct nmt_account *account = nmt_self.shard->streak.in.account;
    nmt_budgets_conclude(
        nmt_self.shard, account,
        &(struct nmt_budget_request){account->category, account->category, .replaced_bytes = bytes},
        true);
    leave(nmt_self.shard);
}

bool nmt_request_admit(struct nmt_request *request)
{
    /* The allocator refuses a size beyond ours, in its own way. */
    if (request->bytes > NMT_MAX_BLOCK_BYTES || !is_counting())
        return true;
    struct nmt_account *account;
    struct nmt_shard *shard = enter_admitted(request, &account);
    if (shard != NULL)
        nmt_shard_leave(shard); /* soft limits call back once the block is whole again */
    return shard != NULL || account == NULL;
}

void nmt_request_cancel(struct nmt_request *request)
{
    struct nmt_shard *shard = request->is_admitted ? enter() : NULL;
    if (shard != NULL) {
        conclude(shard, account_of(shard, request->named.category), request, false);
        nmt_shard_leave(shard);
    }
}

bool nmt_request_would_fit(nmt_category category, uint64_t bytes)
{
    struct nmt_request request = {category, bytes, .is_repeat = true};
    const bool fits = nmt_request_admit(&request);
    nmt_request_cancel(&request);
    nmt_budgets_call_back();
    if (!fits)
        errno = ENOMEM;
    return fits;
}

/* What was taken for it goes back last, so that no other thread gets the room in between. */
static NMT_NOINLINE nmt_ticket count_unasked(struct nmt_shard *shard, struct nmt_request *asked,
                                             struct nmt_caller caller)
{
    struct nmt_request request = {asked->category, asked->bytes, asked->replaced,
                                  asked->shared_levels,
                                  .replaced_shared_levels = asked->replaced_shared_levels};
    const nmt_ticket ticket = count(shard, resolve(shard, &request), &request, caller);
    if (asked->is_admitted)
        conclude(shard, account_of(shard, asked->named.category), asked, false);
    return ticket;
}

nmt_ticket nmt_request_complete(struct nmt_request *request, struct nmt_caller caller)
{
    struct nmt_shard *shard = request->is_admitted || is_counting() ? enter() : NULL;
    if (NMT_UNLIKELY(shard == NULL))
        return count_without_shard(request);
    const nmt_ticket ticket =
        request->is_admitted && !request->is_advance &&
                request->admitted_levels == request->shared_levels
            ? count(shard, account_of(shard, request->named.category), request, caller)
            : count_unasked(shard, request, caller);
    nmt_shard_leave(shard);
    return ticket;
}

void nmt_note_unmatched_free(void)
{
    if (is_counting())
        nmt_note_loss(NMT_LOSS_UNMATCHED_FREES);
}
