#include "budget/callbacks.h"

#include "thread/transient.h"

#include <errno.h>

/* Of tries in which other threads took all the room that was made. */
enum { MOST_LOST_TRIES = 1000 };

NMT_THREAD_LOCAL nmt_free_list nmt_crossed_budgets;
NMT_THREAD_LOCAL struct nmt_reclaiming nmt_reclaiming;
/* A refusal is none while its requested_bytes is 0. */
static NMT_THREAD_LOCAL nmt_refusal last_shortage, last_refusal;

/* Not in a signal handler that has interrupted nmt. */
static bool may_call_back(void)
{
    return nmt_load(&nmt_self.key) != NMT_KEY_BUSY;
}

static struct nmt_budget_state *budget_numbered(uint32_t link)
{
    return atomic_load(&nmt_category_record(link - 1)->budget);
}

static _Atomic uint32_t *link_of(uint32_t link)
{
    return &budget_numbered(link)->next_crossed;
}

void nmt_budget_note_crossing(struct nmt_budget_state *budget)
{
    if (!atomic_exchange(&budget->is_crossed, true))
        nmt_free_list_push(&nmt_crossed_budgets, budget->category->number + 1, link_of);
}

/* A transient may have been closed, and its record reused, since the note was made. */
static void call_on_crossing(struct nmt_budget_state *budget)
{
    const nmt_category handle = atomic_load(&budget->category->handle);
    const struct nmt_call call = nmt_callback_get(&budget->on_crossing);
    if (call.function != NULL && nmt_category_find(handle) == budget->category)
        ((nmt_budget_callback *)call.function)(handle, call.context);
}

void nmt_budgets_run_callbacks(void)
{
    NMT_KEEP_LAST_ERROR();
    const int saved_errno = errno;
    for (uint32_t link;
         may_call_back() && (link = nmt_free_list_pop(&nmt_crossed_budgets, link_of)) != 0;) {
        struct nmt_budget_state *budget = budget_numbered(link);
        atomic_store(&budget->is_crossed, false);
        /* It is not over if an outer budget went on to refuse the request. */
        if (atomic_load(&budget->is_over))
            call_on_crossing(budget);
    }
    errno = saved_errno;
}

void nmt_budget_note_shortage(nmt_refusal shortage)
{
    last_shortage = shortage;
}

struct reclaim {
    struct nmt_budget_state *budget;
    int64_t requested_bytes;
    int64_t first_missing_bytes; /* -1 until a callback has been found */
};

static int64_t missing_bytes(struct reclaim *reclaim)
{
    struct nmt_budget_state *budget = reclaim->budget;
    nmt_credit_recall(budget);
    const int64_t mark = atomic_load(&budget->hard_bytes) - reclaim->requested_bytes;
    const int64_t taken = atomic_load(&budget->category->taken_bytes);
    const int64_t missing = taken > mark ? taken - mark : 0;
    if (reclaim->first_missing_bytes < 0)
        reclaim->first_missing_bytes = missing;
    return missing;
}

static void ask_for_room(struct reclaim *reclaim, struct nmt_budget_state *asked)
{
    const struct nmt_call call = nmt_callback_get(&asked->on_shortage);
    const int64_t missing = call.function != NULL ? missing_bytes(reclaim) : 0;
    if (missing > 0)
        ((nmt_reclaim_callback *)call.function)(nmt_category_handle(asked->category),
                                                (uint64_t)missing, call.context);
}

/* Whether the request has been seen to fit, or is nearer to it. */
static bool call_for_room(struct nmt_budget_state *budget, int64_t requested_bytes,
                          bool is_first_try)
{
    struct reclaim reclaim = {budget, requested_bytes, -1};
    NMT_EACH_BUDGET (inner) {
        if (inner != budget && nmt_category_is_within(inner->category, budget->category))
            ask_for_room(&reclaim, inner);
    }
    ask_for_room(&reclaim, budget);
    if (is_first_try && atomic_load(&budget->soft_bytes) < atomic_load(&budget->hard_bytes) &&
        !atomic_load(&budget->is_over) && missing_bytes(&reclaim) > 0)
        call_on_crossing(budget);
    return reclaim.first_missing_bytes == 0 ||
           (reclaim.first_missing_bytes > 0 &&
            missing_bytes(&reclaim) < reclaim.first_missing_bytes);
}

/* With no credit and no fast path, the budget sees each byte that the callbacks give back. */
static bool make_room(struct nmt_budget_state *budget, int64_t requested_bytes, unsigned *tries)
{
    NMT_KEEP_LAST_ERROR();
    const int saved_errno = errno;
    nmt_reclaiming = (struct nmt_reclaiming){budget->category, 0};
    atomic_fetch_add(&budget->recallers, 1);
    nmt_request_slow_path(true);
    const bool is_nearer = call_for_room(budget, requested_bytes, *tries == 0);
    nmt_request_slow_path(false);
    atomic_fetch_sub(&budget->recallers, 1);
    nmt_reclaiming.category = NULL;
    errno = saved_errno;
    *tries += *tries == 0 || !is_nearer;
    return is_nearer || (nmt_reclaiming.added_bytes < 0 && *tries < MOST_LOST_TRIES);
}

static void count_refusal(struct nmt_category_record *category, uint64_t hard_bytes)
{
    atomic_store(&category->refusing_bytes, hard_bytes);
    atomic_fetch_add(&category->refusals, 1);
    nmt_mirror_shared(&category->refusing_bytes);
    nmt_mirror_shared(&category->refusals);
}

bool nmt_budgets_reclaim(unsigned *tries)
{
    const nmt_refusal shortage = last_shortage;
    struct nmt_category_record *category = nmt_category_hold(shortage.category);
    struct nmt_budget_state *budget = category != NULL ? atomic_load(&category->budget) : NULL;
    const bool tries_again = budget != NULL && shortage.requested_bytes <= shortage.hard_bytes &&
                             may_call_back() && nmt_reclaiming.category == NULL &&
                             make_room(budget, (int64_t)shortage.requested_bytes, tries);
    if (!tries_again) {
        last_refusal = shortage;
        if (budget != NULL)
            count_refusal(category, shortage.hard_bytes);
    }
    nmt_category_release(category);
    return tries_again;
}

void nmt_budgets_forget_refusal(void)
{
    last_refusal = (nmt_refusal){0};
}

nmt_status nmt_budget_last_refusal(nmt_refusal *out)
{
    if (out == NULL)
        return NMT_EINVAL;
    *out = last_refusal;
    return out->requested_bytes != 0 ? NMT_OK : NMT_ENOENT;
}

nmt_status nmt_budget_exempt(bool on)
{
    if (nmt_self.exemptions == (on ? UINT16_MAX : 0))
        return nmt_bad_call();
    nmt_self.exemptions += on ? 1 : -1;
    return NMT_OK;
}
