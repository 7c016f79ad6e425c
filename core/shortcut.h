/* Shortcuts take a stack that is often seen straight to its site, with no walk.
 *
 * The stack's height and its innermost return address lead to a slot of a lossy table. The slot
 * either names a shortcut, or names a word of the stack that tells the candidates apart and leads
 * on to another slot. All of that is a guess. What makes it exact is that a shortcut counts only if
 * its whole pattern fits the stack. So threads share the table, and may race on it as they like. */
#ifndef NMT_SHORTCUT_H
#define NMT_SHORTCUT_H

#include "pattern.h"
#include "shard.h"

/* A pattern follows it. */
struct nmt_shortcut {
    _Alignas(uint64_t) nmt_ticket ticket;
    nmt_category category;

    _Atomic uint32_t last_generation; /* of code in which its return addresses mean the same */
};

extern NMT_HIDDEN struct nmt_shortcuts {
    _Atomic uint64_t mask; /* grows with the number of shortcuts; what it misplaces is relearned */
    _Atomic uint64_t *_Atomic slots; /* set before mask first grows */
} nmt_shortcuts;

/* From the top, a slot holds 16 bits of the key, the place of the word to look at or 0, and the
 * signed distance in words from the slots to a shortcut. Where the way forks, that shortcut is just
 * one of those further on. */
struct nmt_shortcut_table {
    _Atomic uint64_t *slots;
    uint64_t mask;
};

NMT_INLINE struct nmt_shortcut_table nmt_shortcut_table(void)
{
    /* Acquire, pairs with the CAS in count_shortcut(): a mask comes with its slots. */
    uint64_t mask = atomic_load_explicit(&nmt_shortcuts.mask, memory_order_acquire);
    return (struct nmt_shortcut_table){nmt_load(&nmt_shortcuts.slots), mask};
}

NMT_INLINE uint64_t nmt_shortcut_key(uint64_t key, uintptr_t word)
{
    return (key + word) * NMT_TRAIL_BASE;
}

NMT_INLINE uint64_t nmt_shortcut_first_key(nmt_category category, struct nmt_caller caller,
                                           uintptr_t height)
{
    return nmt_shortcut_key((height << 13) + ((uint64_t)category << 40),
                            nmt_caller_word(caller, 0));
}

NMT_INLINE _Atomic uint64_t *nmt_shortcut_slot(struct nmt_shortcut_table table, uint64_t key)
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

NMT_INLINE struct nmt_shortcut *nmt_shortcut_at(struct nmt_shortcut_table table, uint32_t distance)
{
    return (struct nmt_shortcut *)((uintptr_t)table.slots + (intptr_t)(int32_t)distance * 8);
}

NMT_INLINE const struct nmt_pattern *nmt_shortcut_pattern(const struct nmt_shortcut *shortcut)
{
    return (const struct nmt_pattern *)(shortcut + 1);
}

/* The site of the caller's stack, or NMT_NO_TICKET if it has no shortcut. */
NMT_INLINE nmt_ticket nmt_shortcut_take(const struct nmt_shard *shard,
                                        const struct nmt_walker *walker, nmt_category category,
                                        struct nmt_caller caller)
{
    const uintptr_t height = nmt_caller_height(walker, caller);
    const struct nmt_shortcut_table table = nmt_shortcut_table();
    if (NMT_UNLIKELY(height == 0))
        return NMT_NO_TICKET;
    for (uint64_t key = nmt_shortcut_first_key(category, caller, height);;) {
        /* Acquire, pairs with the release in set_slot(). */
        uint64_t slot = atomic_load_explicit(nmt_shortcut_slot(table, key), memory_order_acquire);
        uint32_t place = nmt_slot_place(slot);
        if (NMT_UNLIKELY(!nmt_slot_has_key(slot, key) || place >= height / sizeof(uintptr_t)))
            return NMT_NO_TICKET;
        if (place == 0) {
            const struct nmt_shortcut *shortcut = nmt_shortcut_at(table, (uint32_t)slot);
            bool applies = shortcut->category == category &&
                           nmt_load(&shortcut->last_generation) >= shard->code_generation &&
                           nmt_pattern_fits(nmt_shortcut_pattern(shortcut), caller, height);
            return NMT_LIKELY(applies) ? shortcut->ticket : NMT_NO_TICKET;
        }
        key = nmt_shortcut_key(key, nmt_caller_word(caller, place));
    }
}

/* For when the depth of stacks changes, while no thread is inside nmt. */
void nmt_shortcuts_forget(void);
/* For when the sites that they lead to are left behind, while no other thread runs. */
void nmt_shortcuts_restart(void);

/* After a walk that came to ticket, whose site has been charged so many times. */
void nmt_shortcut_consider(struct nmt_shard *shard, struct nmt_caller caller, nmt_ticket ticket,
                           uint64_t charges);

#endif
