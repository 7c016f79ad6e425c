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
    struct nmt_site_record *site;
    nmt_ticket ticket;
    nmt_category category;
    _Atomic uint32_t last_generation; /* of code in which its return addresses mean the same */
};

extern NMT_HIDDEN struct nmt_stack_cache {
    _Atomic uint64_t
        mask; /* grows with the number of cached stacks; what it misplaces is relearned */
    _Atomic uint64_t *_Atomic slots; /* set before mask first grows */
} nmt_stack_cache;

/* From the top, a slot holds the place of the word to look at or 0, 16 bits of the key, and the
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
    return nmt_cache_key((height * NMT_MAX_CATEGORIES + category) << 16,
                         nmt_caller_address(caller));
}

NMT_INLINE _Atomic uint64_t *nmt_cache_slot(struct nmt_cache_table table, uint64_t key)
{
    return &table.slots[key >> 32 & table.mask];
}

/* Never 0, so no key is found in an empty slot. */
NMT_INLINE uint32_t nmt_key_tag(uint64_t key)
{
    return (uint32_t)(key >> 48) | 1;
}

NMT_INLINE bool nmt_slot_has_key(uint64_t slot, uint64_t key)
{
    return (uint16_t)(slot >> 32) == nmt_key_tag(key);
}

NMT_INLINE uint32_t nmt_slot_place(uint64_t slot)
{
    return (uint32_t)(slot >> 48);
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

/* False if the caller's stack is not cached. height is the bytes that may be read from its first
 * slot upwards. */
NMT_INLINE bool nmt_stack_cache_find(const struct nmt_shard *shard, nmt_category category,
                                     struct nmt_caller caller, uintptr_t height,
                                     const struct nmt_cached_stack **found)
{
    NMT_SUSPEND_TAG_CHECKS();
    for (uint64_t key = nmt_cache_first_key(category, caller, height);;) {
        const struct nmt_cache_table table = nmt_cache_table();
        /* Acquire, pairs with the release in set_slot(). */
        uint64_t slot = atomic_load_explicit(nmt_cache_slot(table, key), memory_order_acquire);
        if (NMT_LIKELY((uint32_t)(slot >> 32) == nmt_key_tag(key))) { /* and no place */
            const struct nmt_cached_stack *cached = *found =
                nmt_cached_stack_at(table, (uint32_t)slot);
            return NMT_LIKELY(cached->category == category &&
                              nmt_load_plain(&cached->last_generation) >= shard->code_generation) &&
                   nmt_pattern_fits(nmt_cached_stack_pattern(cached), caller, height);
        }
        if (!nmt_slot_has_key(slot, key) || nmt_slot_place(slot) * sizeof(uintptr_t) >= height)
            return false;
        key = nmt_cache_key(key, nmt_caller_word(caller, nmt_slot_place(slot)));
    }
}

/* For when the depth of stacks changes, while no thread is inside nmt. */
void nmt_stack_cache_forget(void);
/* For when the sites that they lead to are left behind, while no other thread runs. */
void nmt_stack_cache_restart(void);

/* After a walk that came to ticket, whose site has been charged so many times. */
void nmt_stack_cache_consider(struct nmt_shard *shard, struct nmt_caller caller, uintptr_t height,
                              nmt_ticket ticket, uint64_t charges);

#endif
