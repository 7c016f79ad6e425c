/* What the walker in arch/common needs to know of x86-64. Each CPU's cpu.h has the same names. */
#ifndef NMT_ARCH_X86_64_CPU_H
#define NMT_ARCH_X86_64_CPU_H

#include "arch/common/cfi.h"
#include "arch/x86_64/call.h"
#include "base/compiler.h"
#include "os/os.h"

/* A call pushes its return address, which so lies in the frame's slot: the word below its sp. */
#define NMT_HAS_LINK_REGISTER false

/* DWARF's numbers for rbx, which the loader keeps a CFA in, rbp, rsp and the return address. */
enum { NMT_DWARF_BASE = 3, NMT_DWARF_FP = 6, NMT_DWARF_SP = 7, NMT_DWARF_RA = 16 };

/* Valid until the function that made it returns, also in a function that it tail-calls. */
struct nmt_caller {
    const uintptr_t *slot;
    uintptr_t fp;
};

/* Asking for the frame's address makes the function push its caller's rbp first of all. On Windows
 * rbp then points further down. */
#ifdef _WIN32
#define NMT_OWN_SLOT()                                                                             \
    __extension__({                                                                                \
        __asm__("" ::"r"(__builtin_frame_address(0)));                                             \
        (const uintptr_t *)_AddressOfReturnAddress();                                              \
    })
void *_AddressOfReturnAddress(void); /* NOLINT: built in, with -fms-extensions */
#else
#define NMT_OWN_SLOT() ((const uintptr_t *)__builtin_frame_address(0) + 1)
#endif
#define NMT_CALLER() ((struct nmt_caller){NMT_OWN_SLOT(), NMT_OWN_SLOT()[-1]})

NMT_INLINE uintptr_t nmt_caller_address(struct nmt_caller caller)
{
    return *caller.slot;
}

NMT_INLINE uintptr_t nmt_without_signature(uintptr_t word)
{
    return word;
}

/* To the end of the block, a read cannot fault for its pointer's tag. */
#define NMT_SUSPEND_TAG_CHECKS() ((void)0)

/* How far below a frame's slot its return address is saved. Here that takes no room. */
struct nmt_gap {
    char none[0];
};

NMT_INLINE struct nmt_gap nmt_gap_of(uintptr_t bytes)
{
    (void)bytes;
    return (struct nmt_gap){};
}

NMT_INLINE uintptr_t nmt_gap_bytes(struct nmt_gap gap)
{
    (void)gap;
    return 0;
}

/* The top 28 bits of a packed rule hold three distances: the offset to the next slot, the gap, and
 * that from the return address down to the saved fp, which is 0 if fp is not saved. That one is
 * biased, since fp may lie in the home space. */
enum { NMT_RULE_FP_SHIFT = 36, NMT_RULE_FP_MOST_WORDS = 127, NMT_RULE_OFFSET_SHIFT = 43 };

/* False if they do not fit. */
NMT_INLINE bool nmt_pack_distances(uint64_t offset, uint64_t gap_bytes, uint64_t fp_bytes,
                                   uint64_t *bits)
{
    const uint64_t fp_words = (fp_bytes + NMT_OS_HOME_SPACE_BYTES) / sizeof(uintptr_t);
    *bits = offset << NMT_RULE_OFFSET_SHIFT | fp_words << NMT_RULE_FP_SHIFT;
    return offset >> (64 - NMT_RULE_OFFSET_SHIFT) == 0 && gap_bytes == 0 &&
           fp_bytes % sizeof(uintptr_t) == 0 && fp_words <= NMT_RULE_FP_MOST_WORDS;
}

NMT_INLINE uintptr_t nmt_rule_offset(uint64_t rule)
{
    return rule >> NMT_RULE_OFFSET_SHIFT;
}

NMT_INLINE struct nmt_gap nmt_rule_gap(uint64_t rule)
{
    (void)rule;
    return nmt_gap_of(0);
}

NMT_INLINE uintptr_t nmt_rule_fp_bytes(uint64_t rule)
{
    return (rule >> NMT_RULE_FP_SHIFT & NMT_RULE_FP_MOST_WORDS) * sizeof(uintptr_t) -
           NMT_OS_HOME_SPACE_BYTES;
}

/* For code that is known by its instructions. address is a return address, or one more than where a
 * signal came, and need not be readable. code is that of its module, or empty. */
struct nmt_rule nmt_rule_without_tables(uintptr_t address, struct nmt_range code);

/* The rule for the frame at slot, if that is a trace of LuaJIT's. The stack is known to be readable
 * from there up to last_word. */
struct nmt_rule nmt_rule_of_trace(uintptr_t slot, uintptr_t last_word);

#endif
