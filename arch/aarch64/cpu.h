/* What the walker in arch/common needs to know of AArch64. x86_64/cpu.h explains the names. */
#ifndef NMT_ARCH_AARCH64_CPU_H
#define NMT_ARCH_AARCH64_CPU_H

#include "arch/common/cfi.h"
#include "base/compiler.h"
#include "os/os.h"

#include <stdbool.h>

/* A call leaves its return address in x30, and the callee saves that where it likes: gcc at the
 * bottom of its frame, clang near the top. */
#define NMT_HAS_LINK_REGISTER true

enum { NMT_DWARF_BASE = 19, NMT_DWARF_FP = 29, NMT_DWARF_RA = 30, NMT_DWARF_SP = 31 };

/* A signature fills the bits between the address and the tag, and the kernel decides how many those
 * are. XPACLRI clears just them, and does nothing on a CPU that does not sign. It is applied to a
 * constant, so that a loop needs it once.
 *
 * The tag stays. A stack from a tagging malloc has it in sp and in each fp, and its reads need it.
 */
NMT_INLINE uintptr_t nmt_without_signature(uintptr_t word)
{
    register uintptr_t mask __asm__("x30") = ~(UINT64_C(1) << 55); /* that bit is the kernel's */
    __asm__("hint 7" : "+r"(mask));
    return word & mask;
}

/* The function's own copy of x30 is gone after a tail call, so the address is held by value. */
struct nmt_caller {
    const uintptr_t *slot;
    uintptr_t fp;
    uintptr_t address;
};

#ifdef __clang__ /* whose __builtin_dwarf_cfa() gives the frame record */
#define NMT_CALLERS_SP() __builtin_sponentry()
#else
#define NMT_CALLERS_SP() __builtin_dwarf_cfa()
#endif

/* The compiler strips the return address. */
#define NMT_CALLER()                                                                               \
    ((struct nmt_caller){(const uintptr_t *)NMT_CALLERS_SP() - 1,                                  \
                         *(const uintptr_t *)__builtin_frame_address(0),                           \
                         (uintptr_t)__builtin_return_address(0)})

NMT_INLINE uintptr_t nmt_caller_address(struct nmt_caller caller)
{
    return caller.address;
}

/* Under the Memory Tagging Extension a readable page may hold words of another tag. The first of
 * these returns whether the checks were on. */
bool nmt_tag_checks_suspend(void);
void nmt_tag_checks_resume(void);
extern NMT_HIDDEN atomic_bool nmt_cpu_lacks_tags; /* once the first has found that out */

NMT_INLINE void nmt_tag_checks_restore(const bool *were_on)
{
    if (NMT_UNLIKELY(*were_on))
        nmt_tag_checks_resume();
}

#define NMT_SUSPEND_TAG_CHECKS()                                                                   \
    __attribute__((cleanup(nmt_tag_checks_restore), unused)) const bool were_tags_checked =        \
        NMT_UNLIKELY(!nmt_load(&nmt_cpu_lacks_tags)) && nmt_tag_checks_suspend()

struct nmt_gap {
    uint32_t bytes;
};

NMT_INLINE struct nmt_gap nmt_gap_of(uintptr_t bytes)
{
    return (struct nmt_gap){(uint32_t)bytes};
}

NMT_INLINE uintptr_t nmt_gap_bytes(struct nmt_gap gap)
{
    return gap.bytes;
}

/* The return address splits the offset in two, and a frame's variables lie all on one side of it.
 * So a rule has, from the top: the words of the longer part, those of the shorter, whether the gap
 * is the longer, and whether fp is saved, which then is just below the return address. */
enum {
    NMT_RULE_FP_SHIFT = 36,
    NMT_RULE_LONG_GAP_SHIFT = 37,
    NMT_RULE_SHORTER_SHIFT = 38,
    NMT_RULE_SHORTER_MOST_WORDS = 255,
    NMT_RULE_LONGER_SHIFT = 46,
};

NMT_INLINE bool nmt_pack_distances(uint64_t offset, uint64_t gap_bytes, uint64_t fp_bytes,
                                   uint64_t *bits)
{
    const uint64_t gap = gap_bytes / sizeof(uintptr_t), rest = offset / sizeof(uintptr_t) - gap;
    const uint64_t longer = NMT_MAX(gap, rest), shorter = NMT_MIN(gap, rest);
    *bits = longer << NMT_RULE_LONGER_SHIFT | shorter << NMT_RULE_SHORTER_SHIFT |
            (uint64_t)(gap > rest) << NMT_RULE_LONG_GAP_SHIFT |
            (uint64_t)(fp_bytes != 0) << NMT_RULE_FP_SHIFT;
    return (offset | gap_bytes) % sizeof(uintptr_t) == 0 &&
           (fp_bytes == 0 || fp_bytes == sizeof(uintptr_t)) &&
           longer >> (64 - NMT_RULE_LONGER_SHIFT) == 0 && shorter <= NMT_RULE_SHORTER_MOST_WORDS;
}

NMT_INLINE uintptr_t nmt_rule_shorter_words(uint64_t rule)
{
    return rule >> NMT_RULE_SHORTER_SHIFT & NMT_RULE_SHORTER_MOST_WORDS;
}

NMT_INLINE uintptr_t nmt_rule_offset(uint64_t rule)
{
    return ((rule >> NMT_RULE_LONGER_SHIFT) + nmt_rule_shorter_words(rule)) * sizeof(uintptr_t);
}

NMT_INLINE struct nmt_gap nmt_rule_gap(uint64_t rule)
{
    const bool is_longer = (rule >> NMT_RULE_LONG_GAP_SHIFT & 1) != 0;
    return nmt_gap_of((is_longer ? rule >> NMT_RULE_LONGER_SHIFT : nmt_rule_shorter_words(rule)) *
                      sizeof(uintptr_t));
}

NMT_INLINE uintptr_t nmt_rule_fp_bytes(uint64_t rule)
{
    return (rule >> NMT_RULE_FP_SHIFT & 1) * sizeof(uintptr_t);
}

#define NMT_CALL_MAX_BYTES 4

/* Whether the instruction before the address, which must be readable, is a call. */
bool nmt_call_precedes(const uint8_t *return_address);

struct nmt_rule nmt_rule_without_tables(uintptr_t address, struct nmt_range code);

/* A trace leaves the interpreter's frame pointer in x29, which is enough. */
NMT_INLINE struct nmt_rule nmt_rule_of_trace(uintptr_t slot, uintptr_t last_word)
{
    (void)slot, (void)last_word;
    return (struct nmt_rule){.kind = NMT_RULE_NONE};
}

#endif
