#include "heap/charge.h"

#include "ledger/notes.h"
#include "thread/category.h"
#include "thread/settings.h"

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
    category = nmt_shard_category(shard, category);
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
static NMT_COLD nmt_ticket count_unassigned(_Atomic uint64_t *pair, uint64_t bytes)
{
    atomic_fetch_add(&pair[0], bytes);
    atomic_fetch_add(&pair[1], 1);
    nmt_mirror_shared(&pair[0]);
    nmt_mirror_shared(&pair[1]);
    nmt_note_loss(NMT_LOSS_DROPPED_CATEGORIES);
    nmt_note_flag(NMT_LEDGER_STACKLESS);
    return nmt_ticket_of_category(NMT_ALL);
}

/* Counts an allocation down. True if it is the one that nmt_fail_allocation() asked for. */
static bool must_fail(struct nmt_thread_settings *settings)
{
    if (settings == NULL || settings->countdown == 0 || --settings->countdown != 0)
        return false;
    nmt_request_slow_path(false);
    return true;
}

NMT_INLINE bool admit(struct nmt_shard *shard, struct nmt_account *account,
                      struct nmt_request *request)
{
    request->category = account->category;
    request->is_admitted =
        !must_fail(shard->settings) &&
        (nmt_load(&shard->budget_count) == 0 || nmt_budgets_admit(shard, account, request));
    return request->is_admitted;
}

NMT_INLINE void conclude(struct nmt_shard *shard, struct nmt_account *account,
                         const struct nmt_request *request, bool is_counted)
{
    if (nmt_load(&shard->budget_count) != 0)
        nmt_budgets_conclude(shard, account, request, is_counted);
}

static NMT_COLD void show_watch(struct nmt_shard *shard, const struct nmt_request *request,
                                struct nmt_caller caller)
{
    nmt_watch *watch = &shard->settings->watch;
    watch->bytes += request->bytes;
    if (watch->blocks++ == 0) {
        watch->category = request->category;
        watch->ticket = nmt_site_here(shard, request->category, request->bytes, caller);
    }
}

/* The site comes first: if this makes a new peak, the block belongs to it. */
static nmt_ticket count_in(struct nmt_shard *shard, struct nmt_account *account,
                           const struct nmt_request *request, struct nmt_caller caller)
{
    nmt_ticket ticket = nmt_stack_is_due(shard, request->bytes)
                            ? nmt_site_charge_slow(shard, request->category, request->bytes, caller)
                            : nmt_ticket_of_category(request->category);
    nmt_account_count(shard, account, request->bytes, false);
    conclude(shard, account, request, true);
    if (NMT_UNLIKELY(shard->settings != NULL && shard->settings->is_watching))
        show_watch(shard, request, caller);
    return ticket;
}

/* Leaves the budgets to the caller. Returns the block's account, or NULL if it was in none. */
static struct nmt_account *count_out(struct nmt_shard *shard, struct nmt_block block)
{
    nmt_category category = nmt_ticket_checked_category(block.ticket);
    if (NMT_UNLIKELY(category == NMT_NO_CATEGORY || shard == NULL)) {
        if (category == NMT_NO_CATEGORY)
            nmt_note_loss(NMT_LOSS_BAD_CALLS);
        else
            count_unassigned(&nmt_header()->unassigned.freed_bytes, block.bytes);
        return NULL;
    }
    if (block.ticket >= NMT_FIRST_SITE)
        nmt_site_discharge_slow(shard, block.ticket, block.bytes);
    struct nmt_account *account = account_of(shard, category);
    nmt_account_count(shard, account, block.bytes, true);
    return account;
}

nmt_ticket nmt_charge_slow(nmt_category category, uint64_t bytes, struct nmt_caller caller)
{
    if (NMT_UNLIKELY(bytes > NMT_MAX_BLOCK_BYTES)) {
        nmt_bad_call();
        return NMT_NO_TICKET;
    }
    if (NMT_UNLIKELY(!is_counting()))
        return NMT_UNTRACKED_TICKET;
    struct nmt_shard *shard = enter();
    if (NMT_UNLIKELY(shard == NULL))
        return count_unassigned(&nmt_header()->unassigned.allocated_bytes, bytes);
    struct nmt_account *account = account_of(shard, category);
    struct nmt_request request = {.bytes = bytes};
    nmt_ticket ticket = admit(shard, account, &request) ? count_in(shard, account, &request, caller)
                                                        : NMT_NO_TICKET;
    leave(shard);
    return ticket;
}

nmt_ticket nmt_finish_with_site(uint64_t bytes, struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_self.shard;
    const struct nmt_cached_stack *cached;
    nmt_ticket ticket =
        nmt_site_find_fast(shard, caller, &cached) && nmt_site_charge_fast(shard, cached, bytes)
            ? cached->ticket
            : nmt_site_charge_slow(shard, shard->streak.in.category, bytes, caller);
    nmt_shard_leave_fast(shard);
    return ticket;
}

NMT_INLINE bool reaches(struct nmt_shard *shard, nmt_category category)
{
    return shard->streak.in.category == category || nmt_streak_move(shard, category);
}

nmt_ticket nmt_finish_charge(nmt_category category, uint64_t bytes, struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_self.shard;
    bool is_charged = reaches(shard, category) && nmt_charge_on_credit(&shard->streak, bytes);
    if (is_charged && nmt_stack_is_due(shard, bytes))
        return nmt_finish_with_site(bytes, caller);
    nmt_shard_leave_fast(shard);
    return is_charged ? nmt_ticket_of_category(category) : nmt_charge_slow(category, bytes, caller);
}

static void release(struct nmt_shard *shard, struct nmt_account *account, uint64_t bytes)
{
    struct nmt_request request = {account->category, account->category, .replaced_bytes = bytes};
    conclude(shard, account, &request, true);
}

NMT_COLD void nmt_finish_with_budgets(uint64_t bytes)
{
    release(nmt_self.shard, nmt_self.shard->streak.in.account, bytes);
    leave(nmt_self.shard);
}

void nmt_discharge_slow(struct nmt_block block)
{
    if (block.ticket == NMT_UNTRACKED_TICKET || block.ticket == NMT_NO_TICKET ||
        atomic_load(&nmt_is_detached) || !nmt_start())
        return;
    if (NMT_UNLIKELY(block.bytes > NMT_MAX_BLOCK_BYTES)) {
        nmt_bad_call();
        return;
    }
    struct nmt_shard *shard = enter();
    struct nmt_account *account = count_out(shard, block);
    if (shard == NULL)
        return;
    if (account != NULL)
        release(shard, account, block.bytes);
    leave(shard);
}

void nmt_finish_discharge(struct nmt_block block)
{
    struct nmt_shard *shard = nmt_self.shard;
    enum nmt_discharge result = NMT_DECLINED;
    nmt_category category;
    if (nmt_discharge_site(shard, block, &category)) {
        block.ticket = nmt_ticket_of_category(category);
        if (reaches(shard, category))
            result = nmt_discharge_on_credit(&shard->streak, block.bytes);
    }
    if (NMT_UNLIKELY(result == NMT_OWES_BUDGETS))
        return nmt_finish_with_budgets(block.bytes);
    nmt_shard_leave_fast(shard);
    if (NMT_UNLIKELY(result == NMT_DECLINED))
        nmt_discharge_slow(block);
}

static void note_replaced(struct nmt_request *request, struct nmt_block replaced)
{
    request->replaced_category = nmt_ticket_checked_category(replaced.ticket);
    request->replaced_bytes = request->replaced_category != NMT_NO_CATEGORY ? replaced.bytes : 0;
}

bool nmt_request_admit(struct nmt_request *request, nmt_category category, uint64_t bytes,
                       struct nmt_block replaced)
{
    *request = (struct nmt_request){.category = category, .bytes = bytes};
    /* The allocator refuses a size beyond ours, in its own way. */
    struct nmt_shard *shard = bytes <= NMT_MAX_BLOCK_BYTES && is_counting() ? enter() : NULL;
    if (shard == NULL)
        return true;
    note_replaced(request, replaced);
    bool is_admitted = admit(shard, account_of(shard, category), request);
    nmt_shard_leave(shard); /* callbacks wait until the block is whole again */
    return is_admitted;
}

void nmt_request_cancel(const struct nmt_request *request)
{
    struct nmt_shard *shard = request->is_admitted ? enter() : NULL;
    if (shard != NULL) {
        conclude(shard, account_of(shard, request->category), request, false);
        nmt_shard_leave(shard);
    }
}

nmt_ticket nmt_request_complete(struct nmt_request *request, struct nmt_block replaced,
                                struct nmt_caller caller)
{
    if (!request->is_admitted && !is_counting()) {
        nmt_discharge_slow(replaced);
        return NMT_UNTRACKED_TICKET;
    }
    struct nmt_shard *shard = enter();
    if (replaced.ticket != NMT_NO_TICKET)
        count_out(shard, replaced);
    if (NMT_UNLIKELY(shard == NULL))
        return count_unassigned(&nmt_header()->unassigned.allocated_bytes, request->bytes);
    struct nmt_account *account = account_of(shard, request->category);
    request->category = account->category;
    if (!request->is_admitted)
        note_replaced(request, replaced);
    nmt_ticket ticket = count_in(shard, account, request, caller);
    nmt_shard_leave(shard);
    return ticket;
}

void nmt_note_unmatched_free(void)
{
    if (is_counting())
        nmt_note_loss(NMT_LOSS_UNMATCHED_FREES);
}
