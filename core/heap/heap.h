/* The process's heap, for those who wrap its allocator. A block is recorded after the allocator has
 * given it out and forgotten before it goes back, so its address is never in doubt.
 *
 *   NMT_HEAP_ALLOCATE()          where a hard budget may have to be asked before the allocator
 *
 *   nmt_heap_add()               in line, in malloc() and nmt_malloc()
 *     nmt_blocks_vacancy()       finds the word for a block of under 4 KiB
 *     nmt_charge_fast()          counts it in the streak; or else nmt_charge_on_credit() does
 *     nmt_blocks_fill()
 *     nmt_heap_add_site()        if its stack is due
 *     nmt_heap_add_slow()        for a transient, any other block, or any other state
 *
 *   nmt_heap_free()              in line, in free() and nmt_free()
 *     nmt_blocks_peek(), nmt_streak_free(), nmt_blocks_clear()
 *     nmt_discharge_on_credit()  under a budget
 *     nmt_heap_free_other()      for a small block that has a site, or another category
 *     nmt_heap_free_spilled()    for a block of 254 bytes to 4 KiB
 *     nmt_heap_free_stub()       for a small block of a transient
 *     nmt_heap_free_slow()       for any other block, or any other state */
#ifndef NMT_HEAP_HEAP_H
#define NMT_HEAP_HEAP_H

#include "heap/charge.h"
#include "ledger/mirror.h"

typedef int nmt_memalign_function(void **block, size_t alignment, size_t bytes);

struct nmt_allocator {
    void *(*malloc)(size_t bytes);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t bytes_each);
    void *(*realloc)(void *block, size_t bytes);
    nmt_memalign_function *posix_memalign;
    /* Only the shim has these. */
    void *(*aligned_alloc)(size_t alignment, size_t bytes);
    void *(*memalign)(size_t alignment, size_t bytes);
    void *(*valloc)(size_t bytes);
    void *(*pvalloc)(size_t bytes);
};

/* What nmt_malloc() and its family call. Whoever interposes the allocator points these past itself,
 * so that nothing is counted twice. */
extern NMT_HIDDEN struct nmt_allocator nmt_allocator;
extern NMT_HIDDEN atomic_bool nmt_allocator_is_programs; /* see nmt_allocator_set() */

extern NMT_HIDDEN struct nmt_block_table nmt_heap_blocks;

/* Call before a second allocator's blocks are added: they may lie closer than the first's. */
void nmt_heap_expect_dense_blocks(void);

/* Frees a block, if any, that was refused. Returns NULL, and sets errno. */
NMT_COLD void *nmt_heap_refuse(const struct nmt_allocator *allocator, void *block);

/* The same as nmt_heap_add(), which rarer entry points call directly. */
void *nmt_heap_add_slow(const struct nmt_allocator *allocator, nmt_category category, void *block,
                        size_t bytes, struct nmt_caller caller);
/* As the allocator, for a block that can no longer be refused. */
#define NMT_UNREFUSABLE ((const struct nmt_allocator *)NULL)

/* As nmt_heap_put(), for the shard's newest block. */
void *nmt_heap_add_site(struct nmt_shard *shard, size_t bytes, struct nmt_caller caller);

NMT_INLINE void nmt_heap_save(struct nmt_shard *shard, void *block, struct nmt_vacancy vacancy)
{
    shard->newest_block = block;
    shard->saved.word = vacancy.word;
    shard->saved.rest = vacancy.rest;
}

NMT_INLINE struct nmt_vacancy nmt_heap_saved_vacancy(const struct nmt_shard *shard)
{
    return (struct nmt_vacancy){shard->saved.word, shard->saved.rest};
}

/* Puts a block that the streak has counted in the table, and leaves the shard. */
NMT_INLINE void *nmt_heap_put(struct nmt_shard *shard, uint64_t key, void *block, size_t bytes,
                              struct nmt_vacancy vacancy, const struct nmt_caller *caller)
{
    if (nmt_stack_is_due(shard, bytes)) {
        nmt_heap_save(shard, block, vacancy);
        return nmt_heap_add_site(shard, bytes, NMT_CALLER_OR_OWN(caller));
    }
    nmt_blocks_fill(vacancy, shard->streak.in.ticket_bits);
    nmt_shard_leave_with(key);
    return block;
}

/* Records the allocator's answer, which may be NULL, and returns what the program gets: NULL if a
 * hard budget refuses it. */
NMT_INLINE void *nmt_heap_add(const struct nmt_allocator *allocator, nmt_category category,
                              void *block, size_t bytes, const struct nmt_caller *caller)
{
    struct nmt_vacancy vacancy;
    uint64_t key;
    if (!nmt_blocks_vacancy(&nmt_heap_blocks, (uintptr_t)block, bytes, &vacancy))
        return nmt_heap_add_slow(allocator, category, block, bytes, NMT_CALLER_OR_OWN(caller));
    if (nmt_shard_is_open_for(&key)) {
        struct nmt_shard *shard = nmt_shard_enter_fast();
        if (nmt_charge_fast(&shard->streak, nmt_shard_category(shard, category), bytes))
            return nmt_heap_put(shard, key, block, bytes, vacancy, caller);

        nmt_signal_fence(); /* so that the compiler keeps no register for what follows */
        bool is_in_category = shard->streak.in.category == nmt_shard_category(shard, category);
        if (!is_in_category) {
            nmt_heap_save(shard, block, vacancy);
            is_in_category = nmt_streak_move(shard, nmt_shard_category(shard, category));
            shard = nmt_self.shard;
            block = shard->newest_block;
            vacancy = nmt_heap_saved_vacancy(shard);
            key = shard->key;
        }
        if (is_in_category && nmt_charge_on_credit(&shard->streak, bytes))
            return nmt_heap_put(shard, key, block, bytes, vacancy, caller);
        nmt_shard_leave_with(key);
    }
    nmt_blocks_vacate(vacancy, bytes);
    return nmt_heap_add_slow(allocator, category, block, bytes, NMT_CALLER_OR_OWN(caller));
}

/* block may be NULL, or one that nmt has never seen. */
void nmt_heap_remove(void *block);
void nmt_heap_free_slow(void *block, const struct nmt_allocator *allocator, uintptr_t caller);
/* These four go on in the shard that nmt_heap_free() has entered. For the last, the word is clear.
 */
void nmt_heap_free_other(void *block, nmt_block_word *word, const struct nmt_allocator *allocator,
                         uint32_t entry, struct nmt_shard *shard);
void nmt_heap_free_spilled(void *block, nmt_block_word *word, const struct nmt_allocator *allocator,
                           uint32_t entry, struct nmt_shard *shard);
void nmt_heap_free_stub(void *block, nmt_block_word *word, const struct nmt_allocator *allocator,
                        uint32_t entry, struct nmt_shard *shard);
void nmt_heap_finish_free(void *block, const struct nmt_allocator *allocator,
                          struct nmt_block entry, enum nmt_discharge so_far);

/* For a block whose word is clear, and that is in no site any more. */
NMT_INLINE void nmt_heap_end_free(void *block, const struct nmt_allocator *allocator, uint64_t key,
                                  nmt_category category, uint64_t bytes, enum nmt_discharge result)
{
    if (NMT_UNLIKELY(result != NMT_DISCHARGED))
        return nmt_heap_finish_free(
            block, allocator, (struct nmt_block){bytes, nmt_ticket_of_category(category)}, result);
    nmt_shard_leave_with(key);
    allocator->free(block);
}

NMT_INLINE void nmt_heap_free(const struct nmt_allocator *allocator, void *block)
{
    nmt_block_word *word;
    uint32_t entry;
    uint64_t key;
    if (NMT_LIKELY(nmt_blocks_peek(&nmt_heap_blocks, (uintptr_t)block, &word, &entry) &&
                   nmt_shard_is_open_for(&key))) {
        struct nmt_shard *shard = nmt_shard_enter_fast();
        struct nmt_streak *streak = &shard->streak;
        /* This is a size only if the entry has the streak's ticket, so one test checks both. */
        uint64_t bytes = entry - streak->in.ticket_bits;
        if (NMT_LIKELY(bytes < streak->in.fast_bytes)) {
            nmt_blocks_clear(word);
            bool fits = nmt_streak_free(streak, bytes);
            return nmt_heap_end_free(block, allocator, key, streak->in.category, bytes,
                                     fits ? NMT_DISCHARGED : NMT_DECLINED);
        }
        if (bytes < NMT_SMALL_BYTES && streak->in.credit != NULL) {
            nmt_blocks_clear(word);
            return nmt_heap_end_free(block, allocator, key, streak->in.category, bytes,
                                     nmt_discharge_on_credit(streak, bytes));
        }
        if (nmt_entry_is_small(entry))
            return nmt_heap_free_other(block, word, allocator, entry, shard);
        /* The record of a module, which the loader frees, is never a small block. */
        if (nmt_entry_has_spilled(entry) && nmt_word_has_next(NMT_TIER_32, (uintptr_t)block) &&
            !nmt_is_watched_loader((uintptr_t)__builtin_return_address(0)))
            return nmt_heap_free_spilled(block, word, allocator, entry, shard);
        if (nmt_entry_has_stub(entry) && (uint8_t)entry < NMT_SIZE_SPILLED)
            return nmt_heap_free_stub(block, word, allocator, entry, shard);
        nmt_shard_leave_with(key);
    }
    nmt_heap_free_slow(block, allocator, (uintptr_t)__builtin_return_address(0));
}

/* As nmt_block_retag(). */
nmt_status nmt_heap_retag(nmt_category category, void *block, struct nmt_caller caller);

/* As realloc(). */
void *nmt_heap_realloc(const struct nmt_allocator *allocator, nmt_category category, void *block,
                       size_t bytes, struct nmt_caller caller);

/* For calls that resize in other ways. */
struct nmt_resize {
    void *block;
    struct nmt_request request;
};

/* Before the call. If a hard budget refuses, it sets errno and returns false: then do not make the
 * call, nor call the end. */
bool nmt_heap_resize_begin(struct nmt_resize *resize, nmt_category category, void *block,
                           size_t bytes);
/* After it. If resized is NULL the call failed, unless bytes is 0: then it freed the block. */
void nmt_heap_resize_end(struct nmt_resize *resize, void *resized, size_t bytes,
                         struct nmt_caller caller);

/* Whether a request is to be admitted before the allocator sees it. */
bool nmt_heap_must_ask(nmt_category category, size_t bytes);
/* nmt_heap_add(), out of line. */
void *nmt_heap_add_call(const struct nmt_allocator *allocator, nmt_category category, void *block,
                        size_t bytes, struct nmt_caller caller);

/* Evaluates call, which asks the allocator for a block, unless a budget refuses. The value is what
 * the program gets. */
#define NMT_HEAP_ALLOCATE(allocator, category, bytes, caller, call)                                \
    __extension__({                                                                                \
        struct nmt_resize asked_;                                                                  \
        const bool asks_ = nmt_hard_budgets_exist() && nmt_heap_must_ask(category, bytes);         \
        void *block_ = NULL;                                                                       \
        if (!asks_ || nmt_heap_resize_begin(&asked_, category, NULL, bytes)) {                     \
            block_ = call;                                                                         \
            if (asks_)                                                                             \
                nmt_heap_resize_end(&asked_, block_, bytes, caller);                               \
            else                                                                                   \
                block_ = nmt_heap_add_call(allocator, category, block_, bytes, caller);            \
        }                                                                                          \
        block_;                                                                                    \
    })

/* The same for malloc() and calloc(), as one call. */
void *nmt_heap_allocate(const struct nmt_allocator *allocator, nmt_category category, size_t bytes,
                        bool is_zeroed, struct nmt_caller caller);

#endif
