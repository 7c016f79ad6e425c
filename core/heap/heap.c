#include "heap/heap.h"

#include "budget/callbacks.h"
#include "heap/transient_charge.h"
#include "ledger/notes.h"

#include <errno.h>

atomic_bool nmt_allocator_is_programs;
struct nmt_block_table nmt_heap_blocks = NMT_EMPTY_BLOCK_TABLE;

static atomic_bool expects_dense_blocks;

void nmt_heap_expect_dense_blocks(void)
{
    atomic_store(&expects_dense_blocks, true);
    atomic_store(&nmt_heap_blocks.least_spaced_bytes, NMT_TINY_BYTES + 1);
}

/* Until the allocator is known to keep its blocks apart, the table assumes nothing. */
static void check_spacing(void)
{
    static _Atomic uintptr_t checked_malloc;
    uintptr_t allocator = (uintptr_t)nmt_allocator.malloc;
    if (nmt_load(&checked_malloc) == allocator)
        return;
    nmt_store(&checked_malloc, allocator);
    if (nmt_os_malloc_spacing_bytes(allocator) >= 2 * NMT_TINY_BYTES &&
        !nmt_load(&expects_dense_blocks))
        nmt_store(&nmt_heap_blocks.least_spaced_bytes, 0);
}

static void discharge_stale(void *unused, struct nmt_block entry)
{
    (void)unused;
    nmt_discharge_slow(entry);
    nmt_note_loss(NMT_LOSS_UNSEEN_FREES);
}

static NMT_NOINLINE void put_block_slow(void *block, struct nmt_block entry)
{
    check_spacing();
    if (!nmt_blocks_put(&nmt_heap_blocks, (uintptr_t)block, entry, discharge_stale, NULL))
        nmt_note_loss(NMT_LOSS_UNINDEXED_BLOCKS);
}

NMT_INLINE void put_tracked_block(void *block, struct nmt_block entry)
{
    if (NMT_UNLIKELY(entry.ticket >= NMT_FIRST_WIDE_TICKET ||
                     !nmt_blocks_put_fast(&nmt_heap_blocks, (uintptr_t)block, entry)))
        put_block_slow(block, entry);
}

static void set_newest(void *block)
{
    struct nmt_shard *shard = nmt_resting_shard();
    if (shard != NULL)
        shard->newest_block = block;
}

/* For a block that has just been counted. */
NMT_INLINE void put_block(void *block, struct nmt_block entry)
{
    if (entry.ticket >= NMT_UNTRACKED_TICKET) {
        if (entry.ticket == NMT_UNTRACKED_TICKET)
            return;
        set_newest(block);
    }
    put_tracked_block(block, entry);
}

void *nmt_heap_refuse(const struct nmt_allocator *allocator, void *block)
{
    allocator->free(block);
    errno = ENOMEM;
    return NULL;
}

NMT_INLINE void *put_saved(struct nmt_shard *shard, nmt_ticket ticket)
{
    void *block = shard->newest_block;
    nmt_signal_fence(); /* once it is in the table, a scan for leaks must find it in a register */
    nmt_blocks_fill(nmt_heap_saved_vacancy(shard), ticket << 8);
    nmt_shard_leave_fast(shard);
    return block;
}

static NMT_NOINLINE void *add_site_slow(struct nmt_shard *shard, size_t bytes,
                                        struct nmt_caller caller)
{
    return put_saved(shard, nmt_site_charge_slow(shard, shard->streak.in.category, bytes, caller));
}

void *nmt_heap_add_site(struct nmt_shard *shard, size_t bytes, struct nmt_caller caller)
{
    const struct nmt_cached_stack *cached;
    if (nmt_site_find_fast(shard, caller, &cached) && nmt_site_charge_fast(shard, cached, bytes))
        return put_saved(shard, cached->ticket);
    return add_site_slow(shard, bytes, caller);
}

/* A budget that was made during a realloc() has refused what cannot be undone. */
static NMT_COLD void *add_anyway(nmt_category category, void *block, size_t bytes,
                                 struct nmt_caller caller)
{
    struct nmt_resize resize = {.request = {.category = category, .bytes = bytes}};
    nmt_heap_resize_end(&resize, block, bytes, caller);
    return block;
}

static NMT_NOINLINE void *add_block(const struct nmt_allocator *allocator, nmt_category category,
                                    void *block, size_t bytes, struct nmt_caller caller)
{
    if (block == NULL) {
        nmt_budgets_forget_refusal();
        return NULL;
    }
    nmt_ticket ticket = nmt_charge_here(category, bytes, &caller);
    if (NMT_UNLIKELY(ticket == NMT_NO_TICKET))
        return allocator != NMT_UNREFUSABLE ? nmt_heap_refuse(allocator, block)
                                            : add_anyway(category, block, bytes, caller);
    put_block(block, (struct nmt_block){bytes, ticket});
    return block;
}

/* For the transient that the shard holds, it counts in line. */
NMT_INLINE void *add_in_transient(const struct nmt_allocator *allocator, nmt_category category,
                                  void *block, size_t bytes, struct nmt_caller caller)
{
    uint64_t key;
    if (NMT_UNLIKELY(block == NULL || bytes > NMT_STREAK_BYTES) || !nmt_shard_is_open_for(&key))
        return add_block(allocator, category, block, bytes, caller);
    struct nmt_shard *shard = nmt_shard_enter_fast();
    const nmt_ticket ticket = nmt_shard_holds(shard, category)
                                  ? nmt_charge_record(shard, shard->transient, bytes, caller)
                                  : NMT_NO_TICKET;
    shard->newest_block = block;
    nmt_shard_leave_fast(shard);
    if (NMT_UNLIKELY(ticket == NMT_NO_TICKET))
        return add_block(allocator, category, block, bytes, caller);
    put_tracked_block(block, (struct nmt_block){bytes, ticket});
    nmt_budgets_call_back();
    return block;
}

NMT_INLINE bool is_transient_handle(nmt_category category)
{
    return (int32_t)category >= NMT_MAX_CATEGORIES;
}

static NMT_NOINLINE void *add_in_transient_call(const struct nmt_allocator *allocator,
                                                nmt_category category, void *block, size_t bytes,
                                                struct nmt_caller caller)
{
    return add_in_transient(allocator, category, block, bytes, caller);
}

void *nmt_heap_add_slow(const struct nmt_allocator *allocator, nmt_category category, void *block,
                        size_t bytes, struct nmt_caller caller)
{
    if (category == NMT_SCOPE_CATEGORY && nmt_shard_is_open())
        category = nmt_self.shard->scope;
    return is_transient_handle(category)
               ? add_in_transient_call(allocator, category, block, bytes, caller)
               : add_block(allocator, category, block, bytes, caller);
}

static NMT_NOINLINE struct nmt_block take_block_slow(void *block)
{
    return block != NULL && !atomic_load(&nmt_is_detached)
               ? nmt_blocks_take(&nmt_heap_blocks, (uintptr_t)block)
               : (struct nmt_block){0};
}

NMT_INLINE struct nmt_block take_block(void *block)
{
    struct nmt_block entry;
    return NMT_LIKELY(nmt_blocks_take_fast(&nmt_heap_blocks, (uintptr_t)block, &entry))
               ? entry
               : take_block_slow(block);
}

NMT_NOINLINE void nmt_heap_finish_free(void *block, const struct nmt_allocator *allocator,
                                       struct nmt_block entry, enum nmt_discharge so_far)
{
    if (so_far == NMT_OWES_BUDGETS)
        nmt_finish_with_budgets(entry.bytes);
    else
        nmt_finish_discharge(entry);
    allocator->free(block);
}

static NMT_NOINLINE void finish_site_free(void *block, const struct nmt_allocator *allocator,
                                          uint64_t bytes, nmt_ticket ticket)
{
    nmt_take_in_hand(nmt_self.shard, block);
    nmt_heap_finish_free(block, allocator, (struct nmt_block){bytes, ticket}, NMT_DECLINED);
}

NMT_INLINE void free_taken(void *block, const struct nmt_allocator *allocator,
                           struct nmt_block entry, struct nmt_shard *shard)
{
    nmt_category category;
    if (!nmt_discharge_site(shard, entry, block, &category))
        return finish_site_free(block, allocator, entry.bytes, entry.ticket);
    struct nmt_streak *streak = &shard->streak;
    nmt_heap_end_free(block, allocator, shard->key, category, entry.bytes,
                      NMT_LIKELY(streak->in.category == category)
                          ? nmt_discharge_on_credit(streak, entry.bytes)
                          : NMT_DECLINED);
}

static NMT_NOINLINE void free_in_site(void *block, const struct nmt_allocator *allocator,
                                      uint64_t bytes, nmt_ticket site, struct nmt_shard *shard)
{
    free_taken(block, allocator, (struct nmt_block){bytes, site}, shard);
}

/* Before a slow path counts the block out. */
static void take_in_hand(void *block)
{
    struct nmt_shard *shard = nmt_resting_shard();
    if (shard != NULL)
        nmt_take_in_hand(shard, block);
}

static NMT_NOINLINE void discharge_slow(uint64_t bytes, nmt_ticket ticket, void *block)
{
    if (ticket >= NMT_FIRST_SITE)
        take_in_hand(block);
    nmt_discharge_slow((struct nmt_block){bytes, ticket});
}

static void keep(void *block)
{
    (void)block;
}

static NMT_NOINLINE void finish_discharge(void *block, uint64_t bytes, nmt_ticket ticket,
                                          struct nmt_shard *shard)
{
    static const struct nmt_allocator no_allocator = {.free = keep};
    if (ticket - NMT_FIRST_SITE < NMT_MAX_SITES)
        return free_in_site(block, &no_allocator, bytes, ticket, shard);
    nmt_take_in_hand(shard, block);
    nmt_finish_discharge((struct nmt_block){bytes, ticket});
}

/* nmt_discharge_here(), for a block whose address may show that it is temporary. */
NMT_INLINE void discharge_if_known(void *block, struct nmt_block entry)
{
    uint64_t key;
    if (NMT_UNLIKELY(entry.ticket == NMT_NO_TICKET)) {
        if (block != NULL)
            nmt_note_unmatched_free();
    } else if (NMT_UNLIKELY(entry.bytes > NMT_STREAK_BYTES) || !nmt_shard_is_open_for(&key)) {
        discharge_slow(entry.bytes, entry.ticket, block);
    } else {
        struct nmt_shard *shard = nmt_shard_enter_fast();
        if (!nmt_discharge_fast(&shard->streak, nmt_category_of_own_ticket(entry.ticket),
                                entry.bytes))
            return finish_discharge(block, entry.bytes, entry.ticket, shard);
        nmt_shard_leave_with(key);
    }
}

void nmt_heap_remove(void *block)
{
    discharge_if_known(block, take_block(block));
}

static NMT_NOINLINE void free_block(void *block, const struct nmt_allocator *allocator,
                                    uintptr_t caller)
{
    if (NMT_UNLIKELY(nmt_is_watched_loader(caller)))
        nmt_modules_note_loader_free(block);
    discharge_if_known(block, take_block(block));
    allocator->free(block);
}

void nmt_heap_free_slow(void *block, const struct nmt_allocator *allocator, uintptr_t caller)
{
    if (block == NULL)
        allocator->free(block);
    else
        free_block(block, allocator, caller);
}

void nmt_heap_free_other(void *block, nmt_block_word *word, const struct nmt_allocator *allocator,
                         uint32_t entry, struct nmt_shard *shard)
{
    nmt_blocks_clear(word);
    free_taken(block, allocator, nmt_entry_block(entry), shard);
}

void nmt_heap_free_spilled(void *block, nmt_block_word *word, const struct nmt_allocator *allocator,
                           uint32_t entry, struct nmt_shard *shard)
{
    struct nmt_block taken = {nmt_load(word + 1) >> 8, nmt_entry_block(entry).ticket};
    nmt_blocks_clear(word);
    nmt_blocks_clear(word + 1);
    free_taken(block, allocator, taken, shard);
}

void nmt_heap_free_stub(void *block, nmt_block_word *word, const struct nmt_allocator *allocator,
                        uint32_t entry, struct nmt_shard *shard)
{
    struct nmt_block taken = nmt_entry_block(entry);
    nmt_blocks_clear(word);
    taken.ticket = nmt_discharge_stub(shard, taken);
    if (taken.ticket >= NMT_FIRST_SITE)
        return free_in_site(block, allocator, taken.bytes, taken.ticket, shard);
    free_taken(block, allocator, taken, shard);
}

static void put_back(const struct nmt_resize *resize)
{
    if (resize->request.replaced.ticket != NMT_NO_TICKET)
        put_tracked_block(resize->block, resize->request.replaced);
}

bool nmt_heap_resize_begin(struct nmt_resize *resize, nmt_category category, void *block,
                           size_t bytes)
{
    *resize = (struct nmt_resize){block, {category, bytes, .replaced = take_block(block)}};
    bool is_free = block != NULL && bytes == 0;
    if (is_free || nmt_request_admit(&resize->request))
        return true;
    put_back(resize);
    errno = ENOMEM;
    return false;
}

void nmt_heap_resize_end(struct nmt_resize *resize, void *resized, size_t bytes,
                         struct nmt_caller caller)
{
    struct nmt_request *request = &resize->request;
    if (resized != NULL) {
        if (resize->block != NULL && request->replaced.ticket == NMT_NO_TICKET)
            nmt_note_unmatched_free();
        else if (request->replaced.ticket >= NMT_FIRST_SITE)
            take_in_hand(resize->block);
        put_block(resized, (struct nmt_block){bytes, nmt_request_complete(request, caller)});
    } else {
        nmt_request_cancel(request);
        nmt_budgets_forget_refusal();
        if (bytes != 0)
            put_back(resize);
        else
            discharge_if_known(resize->block, request->replaced);
    }
    nmt_budgets_call_back();
}

nmt_status nmt_heap_retag(nmt_category category, void *block, struct nmt_caller caller)
{
    const struct nmt_block entry = take_block(block);
    struct nmt_resize resize = {block, {category, entry.bytes, .replaced = entry}};
    if (entry.ticket == NMT_NO_TICKET)
        return nmt_tracking_status() == NMT_OK ? NMT_ENOENT : NMT_OK;
    if (!nmt_request_admit(&resize.request)) {
        put_back(&resize);
        return NMT_EBUDGET;
    }
    set_newest(NULL); /* a block that only changes hands is not temporary */
    nmt_heap_resize_end(&resize, block, entry.bytes, caller);
    return NMT_OK;
}

/* In the thread's open shard. */
NMT_INLINE bool is_sure_to_fit(nmt_category category, size_t bytes)
{
    if (nmt_budgets_have_vouched(category, bytes))
        return true;
    struct nmt_shard *shard = nmt_shard_enter_fast();
    struct nmt_category_record *record = nmt_shard_hold(shard, category);
    const bool is_sure = record != NULL && nmt_budgets_vouch(record, bytes);
    nmt_shard_leave_fast(shard);
    return is_sure;
}

bool nmt_heap_must_ask(nmt_category category, size_t bytes)
{
    return !nmt_shard_is_open() ||
           !is_sure_to_fit(nmt_shard_category(nmt_self.shard, category), bytes);
}

NMT_NOINLINE void *nmt_heap_add_call(const struct nmt_allocator *allocator, nmt_category category,
                                     void *block, size_t bytes, struct nmt_caller caller)
{
    return nmt_heap_add(allocator, category, block, bytes, &caller);
}

NMT_INLINE void *call_allocator(const struct nmt_allocator *allocator, size_t bytes, bool is_zeroed)
{
    return is_zeroed ? allocator->calloc(1, bytes) : allocator->malloc(bytes);
}

static NMT_NOINLINE void *allocate_slow(const struct nmt_allocator *allocator,
                                        nmt_category category, size_t bytes, bool is_zeroed,
                                        struct nmt_caller caller)
{
    return NMT_HEAP_ALLOCATE(allocator, category, bytes, caller,
                             call_allocator(allocator, bytes, is_zeroed));
}

void *nmt_heap_allocate(const struct nmt_allocator *allocator, nmt_category category, size_t bytes,
                        bool is_zeroed, struct nmt_caller caller)
{
    if (!nmt_shard_is_open())
        return allocate_slow(allocator, category, bytes, is_zeroed, caller);
    category = nmt_shard_category(nmt_self.shard, category);
    if (NMT_UNLIKELY(!is_sure_to_fit(category, bytes)))
        return allocate_slow(allocator, category, bytes, is_zeroed, caller);
    void *block = call_allocator(allocator, bytes, is_zeroed);
    return is_transient_handle(category)
               ? add_in_transient(allocator, category, block, bytes, caller)
               : nmt_heap_add_call(allocator, category, block, bytes, caller);
}

static NMT_NOINLINE void *realloc_slow(const struct nmt_allocator *allocator, nmt_category category,
                                       void *block, size_t bytes, struct nmt_caller caller)
{
    struct nmt_resize resize;
    if (!nmt_heap_resize_begin(&resize, category, block, bytes))
        return NULL;
    void *resized = allocator->realloc(block, bytes);
    nmt_heap_resize_end(&resize, resized, bytes, caller);
    return resized;
}

static NMT_COLD void *end_without_block(void *block, uint64_t old_bytes, nmt_ticket ticket,
                                        size_t bytes)
{
    nmt_heap_resize_end(&(struct nmt_resize){block, .request.replaced = {old_bytes, ticket}}, NULL,
                        bytes, (struct nmt_caller){0});
    return NULL;
}

/* Where no budget can refuse it, a resize is a free and then an allocation. */
void *nmt_heap_realloc(const struct nmt_allocator *allocator, nmt_category category, void *block,
                       size_t bytes, struct nmt_caller caller)
{
    if (NMT_UNLIKELY(!nmt_shard_is_open() ||
                     (nmt_self.shard->streak.in.fast_category !=
                          nmt_shard_category(nmt_self.shard, category) &&
                      (nmt_load(&nmt_budgets.exist) || category == NMT_SAME_OWNER))))
        return realloc_slow(allocator, category, block, bytes, caller);
    struct nmt_block entry = take_block(block);
    void *resized = allocator->realloc(block, bytes);
    if (NMT_UNLIKELY(resized == NULL))
        return end_without_block(block, entry.bytes, entry.ticket, bytes);
    discharge_if_known(block, entry);
    return nmt_heap_add(NMT_UNREFUSABLE, category, resized, bytes, &caller);
}
