/* The stack cache takes a stack that is often seen straight to its site, with no walk.
 *
 * The stack's height and its innermost return address lead to a slot of a lossy table. The slot
 * either names a cached stack, or names a word of the stack that tells the candidates apart and
 * leads on to another slot. All of that is a guess. What makes it exact is that a cached stack
 * counts only if its whole pattern fits the stack. So threads share the table, and may race on it
 * as they like. */
#ifndef NMT_STACK_CACHE_H
#define NMT_STACK_CACHE_H

#include "pattern.h"
#include "stack/site.h"

/* A pattern follows it. */
struct nmt_cached_stack {
    _Alignas(uint64_t) nmt_ticket ticket;
    nmt_category category;

    _Atomic uint32_t last_generation; /* of code in which its return addresses mean the same */
};

extern NMT_HIDDEN struct nmt_stack_cache {
    _Atomic uint64_t
        mask; /* grows with the number of cached stacks; what it misplaces is relearned */
    _Atomic uint64_t *_Atomic slots; /* set before mask first grows */
} nmt_stack_cache;

/* From the top, a slot holds 16 bits of the key, the place of the word to look at or 0, and the
 * signed distance in words from the slots to a cached stack. Where the way forks, that cached stack
 * is just one of those further on. */
struct nmt_cache_table {
    _Atomic uint64_t *slots;
    uint64_t mask;
};

NMT_INLINE struct nmt_cache_table nmt_cache_table(void)
{
    /* Acquire, pairs with the CAS in count_cached(): a mask comes with its slots. */
    uint64_t mask = atomic_load_explicit(&nmt_stack_cache.mask, memory_order_acquire);
    return (struct nmt_cache_table){nmt_load(&nmt_stack_cache.slots), mask};
}

NMT_INLINE uint64_t nmt_cache_key(uint64_t key, uintptr_t word)
{
    return (key + word) * NMT_TRAIL_BASE;
}

NMT_INLINE uint64_t nmt_cache_first_key(nmt_category category, struct nmt_caller caller,
                                        uintptr_t height)
{
    return nmt_cache_key((height << 13) + ((uint64_t)category << 40), nmt_caller_word(caller, 0));
}

NMT_INLINE _Atomic uint64_t *nmt_cache_slot(struct nmt_cache_table table, uint64_t key)
{
    return &table.slots[key >> 32 & table.mask];
}

NMT_INLINE bool nmt_slot_has_key(uint64_t slot, uint64_t key)
{
    return (slot ^ key) >> 48 == 0 && (uint32_t)slot != 0;
}

NMT_INLINE uint32_t nmt_slot_place(uint64_t slot)
{
    return (uint16_t)(slot >> 32);
}

NMT_INLINE struct nmt_cached_stack *nmt_cached_stack_at(struct nmt_cache_table table,
                                                        uint32_t distance)
{
    return (struct nmt_cached_stack *)((uintptr_t)table.slots + (intptr_t)(int32_t)distance * 8);
}

NMT_INLINE const struct nmt_pattern *nmt_cached_stack_pattern(const struct nmt_cached_stack *cached)
{
    return (const struct nmt_pattern *)(cached + 1);
}

/* The site of the caller's stack, or NMT_NO_TICKET if it has no cached stack. */
NMT_INLINE nmt_ticket nmt_stack_cache_find(const struct nmt_stack_state *state,
                                           nmt_category category, struct nmt_caller caller)
{
    const uintptr_t height = nmt_caller_height(&state->walker, caller);
    const struct nmt_cache_table table = nmt_cache_table();
    if (NMT_UNLIKELY(height == 0))
        return NMT_NO_TICKET;
    for (uint64_t key = nmt_cache_first_key(category, caller, height);;) {
        /* Acquire, pairs with the release in set_slot(). */
        uint64_t slot = atomic_load_explicit(nmt_cache_slot(table, key), memory_order_acquire);
        uint32_t place = nmt_slot_place(slot);
        if (NMT_UNLIKELY(!nmt_slot_has_key(slot, key) || place >= height / sizeof(uintptr_t)))
            return NMT_NO_TICKET;
        if (place == 0) {
            const struct nmt_cached_stack *cached = nmt_cached_stack_at(table, (uint32_t)slot);
            bool applies = cached->category == category &&
                           nmt_load(&cached->last_generation) >= state->code_generation &&
                           nmt_pattern_fits(nmt_cached_stack_pattern(cached), caller, height);
            return NMT_LIKELY(applies) ? cached->ticket : NMT_NO_TICKET;
        }
        key = nmt_cache_key(key, nmt_caller_word(caller, place));
    }
}

/* For when the depth of stacks changes, while no thread is inside nmt. */
void nmt_stack_cache_forget(void);
/* For when the sites that they lead to are left behind, while no other thread runs. */
void nmt_stack_cache_restart(void);

/* After a walk that came to ticket, whose site has been charged so many times. */
void nmt_stack_cache_consider(struct nmt_shard *shard, struct nmt_caller caller, nmt_ticket ticket,
                              uint64_t charges);

#endif
