/* The process's cache of unwind rules, by return address: one word each, read without a lock. */
#ifndef NMT_ARCH_COMMON_RULES_H
#define NMT_ARCH_COMMON_RULES_H

#include "arch/common/cfi.h"
#include "arch/stack.h"
#include "cpu.h"

/* How to get from a frame's slot, the word below its stack pointer, to its caller's. */
enum nmt_step_kind {
    NMT_STEP_UNKNOWN,
    NMT_STEP_SP,        /* next = slot + offset */
    NMT_STEP_FP,        /* next = fp + offset */
    NMT_STEP_REALIGNED, /* next = *(fp - offset) - 8 */
    NMT_STEP_SIGNAL,
    NMT_STEP_OUTERMOST,
    NMT_STEP_GUESS,  /* no unwind tables: fp may be a frame pointer */
    NMT_STEP_UNUSUAL /* does not fit in a word: ask nmt_rule_in_full() */
};

/* From the top: 28 bits of distances, as cpu.h packs them; whether a call precedes the address; the
 * kind; and the frame's code. 0 is no rule. */
typedef uint64_t nmt_packed_rule;

enum { NMT_RULE_KIND_SHIFT = 32, NMT_RULE_AFTER_CALL_SHIFT = 35 };

NMT_INLINE uint32_t nmt_rule_code(nmt_packed_rule rule)
{
    return (uint32_t)rule;
}

NMT_INLINE enum nmt_step_kind nmt_rule_kind(nmt_packed_rule rule)
{
    return (enum nmt_step_kind)(rule >> NMT_RULE_KIND_SHIFT & 7);
}

NMT_INLINE bool nmt_rule_is_after_call(nmt_packed_rule rule)
{
    return (rule >> NMT_RULE_AFTER_CALL_SHIFT & 1) != 0;
}

/* Open addressing. An address is set once; its rule may come, go and come again. At least half of
 * the entries stay empty. */
struct nmt_rule_table {
    struct nmt_rule_entry {
        _Atomic uintptr_t address;
        _Atomic nmt_packed_rule rule;
    } * entries;
    uintptr_t mask;
    struct nmt_rule_table *smaller; /* its entries move up as they are used */
    _Alignas(NMT_CACHE_LINE_BYTES) _Atomic uintptr_t count;
};

extern NMT_HIDDEN struct nmt_rule_table *_Atomic nmt_rules;

/* The entry for address, or the empty one where it would go. */
NMT_INLINE struct nmt_rule_entry *nmt_rule_entry(struct nmt_rule_entry *entries, uintptr_t mask,
                                                 uintptr_t address, bool *is_found)
{
    for (uintptr_t index = address ^ address >> 11;; index++) {
        uintptr_t held = nmt_load(&entries[index & mask].address);
        *is_found = held == address;
        if (NMT_LIKELY(*is_found) || held == 0)
            return &entries[index & mask];
    }
}

NMT_INLINE nmt_packed_rule nmt_rule_cached(struct nmt_rule_entry *entries, uintptr_t mask,
                                           uintptr_t address)
{
    bool is_found;
    struct nmt_rule_entry *entry = nmt_rule_entry(entries, mask, address, &is_found);
    return is_found ? atomic_load_explicit(&entry->rule, memory_order_acquire) : 0;
}

/* The rule for any word that is taken for a return address, or 0 if it lies in no module's code and
 * follows no call. */
nmt_packed_rule nmt_rule_for(uintptr_t address);
/* With its code, for a frame in no module, whose slot is readable up to last_word. It is found anew
 * each time, as what lies there may change. */
nmt_packed_rule nmt_rule_for_generated(uintptr_t address, uintptr_t slot, uintptr_t last_word);
struct nmt_rule nmt_rule_in_full(uintptr_t address);

#endif
