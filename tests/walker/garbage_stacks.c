/* The stack holds real return addresses with every kind of rule, pointers into itself, and junk.
 * The script changes a word at a time and walks from anywhere, so consecutive stacks are alike in
 * all the ways that could mislead the reuse of outer frames. */
#include "garbage_stacks.h"

#include "api/lifecycle.h"
#include "pattern.h"
#include "stack/fibers.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { KINDS = 16, WORDS = 256, ZEROS_ABOVE = 256, STEP_BYTES = 4 };

/* Functions that are never run. Each adds the address after its call to garbage_returns. The first
 * nine are the usual kinds. */
#define FRAME_WITH(cfi, after)                                                                     \
    ".text\n.cfi_startproc\n" cfi "\nnop; nop; nop;" CALL " 1f\n1:" after "\n.cfi_endproc\n"       \
    ".section .data.rel.ro.garbage, \"aw\"\n.quad 1b\n"
#define FRAME(cfi) FRAME_WITH(cfi, "nop")

/* clang-format off */
#ifdef __x86_64__
#define CALL "call"
#define CALLER(slot, fp, address) ((struct nmt_caller){slot, fp})
#define FRAMES \
    FRAME(".cfi_def_cfa_offset 16") \
    FRAME(".cfi_def_cfa_offset 16") \
    FRAME(".cfi_def_cfa_offset 32") \
    FRAME(".cfi_def_cfa_offset 16; .cfi_offset rbp, -16") \
    FRAME(".cfi_def_cfa_offset 32; .cfi_offset rbp, -32") \
    FRAME(".cfi_def_cfa rbp, 16; .cfi_offset rbp, -16") \
    FRAME(".cfi_def_cfa rbp, 48; .cfi_offset rbp, -32") \
    FRAME(".cfi_def_cfa rbp, 16") \
    FRAME(".cfi_escape 0x10, 6, 2, 0x76, 0, 0x0f, 3, 0x76, 0x78, 6") /* realigned */ \
    FRAME(".cfi_escape 0x0f, 5, 0x77, 0, 6, 0x23, 8") /* saved rsp */ \
    FRAME(".cfi_signal_frame; .cfi_escape 0x0f, 4, 0x77, 0xa0, 1, 6") \
    FRAME(".cfi_def_cfa_offset 8") \
    FRAME(".cfi_def_cfa_offset 16; .cfi_offset rbp, -48") /* in the red zone */ \
    FRAME(".cfi_def_cfa_offset 0") \
    FRAME(".cfi_def_cfa r10, 0") /* no rule */ \
    FRAME(".cfi_undefined rip")
#else
#define CALL "bl"
#define CALLER(slot, fp, address) ((struct nmt_caller){slot, fp, address})
#define FRAMES \
    FRAME(".cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8") \
    FRAME(".cfi_def_cfa_offset 16; .cfi_offset x30, -8") \
    FRAME(".cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24") \
    FRAME(".cfi_def_cfa_offset 48; .cfi_offset x29, -32; .cfi_offset x30, -24") \
    FRAME(".cfi_def_cfa_offset 32; .cfi_offset x30, -24") \
    FRAME(".cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8") \
    FRAME(".cfi_def_cfa x29, 48; .cfi_offset x29, -48; .cfi_offset x30, -40") \
    FRAME(".cfi_def_cfa x29, 32; .cfi_offset x30, -24") \
    FRAME(".cfi_def_cfa x10, 0") /* no rule */ \
    FRAME(".cfi_escape 0x0f, 5, 0x8f, 0, 6, 0x23, 16; .cfi_offset x30, -8") /* saved sp */ \
    FRAME_WITH(".cfi_signal_frame", "mov x8, 139; svc 0") \
    FRAME(".cfi_def_cfa_offset 0") /* a leaf */ \
    FRAME(".cfi_def_cfa_offset 16; .cfi_offset x30, -16") \
    FRAME(".cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -8") \
    FRAME(".cfi_def_cfa_offset 16; .cfi_offset x30, -40") /* below sp */ \
    FRAME(".cfi_undefined x30")
#endif
/* clang-format on */

__asm__(".pushsection .data.rel.ro.garbage, \"aw\"\n.balign 8\n"
        ".globl garbage_returns\ngarbage_returns:\n" FRAMES ".popsection");
extern const uintptr_t garbage_returns[KINDS];

/* On Arm a word with one of these is as good as without. */
#define TAG       (UINT64_C(5) << 56)
#define SIGNATURE (UINT64_C(3) << 53)

struct arena {
    uintptr_t *words;
    uintptr_t forbidden_page;
};

static uintptr_t word_for(struct arena arena, size_t index, uint8_t kind, uint8_t choice)
{
    const uintptr_t junk[] = {0,
                              1,
                              8,
                              UINTPTR_MAX,
                              UINTPTR_MAX - 7,
                              UINT64_C(1) << 47,
                              arena.forbidden_page,
                              arena.forbidden_page + 8};
    switch (kind % 8) {
    case 0:
        return junk[choice % NMT_COUNT_OF(junk)];
    case 1:
        return (uintptr_t)&arena.words[choice] + (kind > 240) + (kind < 16 ? TAG : 0);
    case 2:
    case 3:
        return (uintptr_t)&arena.words[index + 1 + choice % 8];
    case 4:
        return garbage_returns[choice % KINDS] + (kind < 32 ? SIGNATURE : 0);
    default:
        return garbage_returns[choice % 9];
    }
}

/* Its place in garbage_returns, or KINDS. */
static size_t kind_of(uintptr_t word)
{
    size_t kind = 0;
    while (kind < KINDS && garbage_returns[kind] != word)
        kind++;
    return kind;
}

static bool are_equal(const struct nmt_trail *a, struct nmt_stack first, const struct nmt_trail *b,
                      struct nmt_stack second, uint32_t depth)
{
    if (first.depth != second.depth || first.hash != second.hash)
        return false;
    for (uint32_t i = 0; i < first.depth; i++)
        if (a->frames[a->count - i].address != b->frames[b->count - i].address)
            return false;
    /* A stack that has just as many frames as were asked for may be taken for a cut one. */
    return first.end == second.end || first.depth == depth;
}

/* Innermost first. */
static void print(const char *label, const struct nmt_trail *trail, struct nmt_stack stack)
{
    fprintf(stderr, "%s:", label);
    for (uint32_t i = 0; i < stack.depth; i++) {
        fprintf(stderr, " %zu", kind_of(trail->frames[trail->count - i].address));
    }
    fprintf(stderr, "; end %d\n", stack.end);
}

static struct nmt_walker remembering, forgetful;

/* If the pattern of the walk before fits, the stack must be the same. */
static void check_pattern(struct nmt_caller caller, const struct nmt_home *home,
                          struct nmt_stack stack, uint32_t depth, struct garbage_results *results)
{
    static _Alignas(struct nmt_pattern) char room[sizeof remembering.steps];
    static const struct nmt_pattern *pattern;
    static struct nmt_stack last_stack;
    const uintptr_t height = home->range.end - nmt_caller_slot(caller);
    if (pattern != NULL && home->range.end != 0 && nmt_pattern_fits(pattern, caller, height) &&
        last_stack.depth <= depth) {
        results->fits++;
        results->disagreements +=
            forgetful.trail.count < last_stack.depth ||
            nmt_trail_stack(&forgetful.trail, last_stack.depth).hash != last_stack.hash;
    }
    size_t bytes = 0;
    pattern = nmt_pattern_of_walk(&remembering, stack.depth, &bytes);
    pattern = pattern != NULL ? memcpy(room, pattern, bytes) : NULL;
    last_stack = stack;
}

static void walk(struct nmt_caller caller, uint32_t depth, struct garbage_results *results)
{
    struct nmt_home home = nmt_home_of(&remembering, caller);
    struct nmt_stack first = nmt_walk(&remembering, caller, &home, depth);
    forgetful.trail.is_stale = true;
    nmt_home_of(&forgetful, caller);
    struct nmt_stack second = nmt_walk(&forgetful, caller, &home, depth);
    if (home.is_fiber)
        nmt_fiber_learn(&remembering, caller, &home);
    results->walks++;
    results->long_walks += first.depth > 8;
    if (are_equal(&remembering.trail, first, &forgetful.trail, second, depth))
        return check_pattern(caller, &home, first, depth, results);
    results->disagreements++;
    print("with reuse", &remembering.trail, first);
    print("without", &forgetful.trail, second);
}

/* It begins as a chain of frames with frame pointers. */
static void play(struct arena arena, const uint8_t *script, size_t bytes,
                 struct garbage_results *results)
{
    static const uint32_t depths[] = {128, 4, 12, 40};
    for (size_t i = 0; i < WORDS; i++)
        arena.words[i] = i % 2 ? word_for(arena, i, 5, (uint8_t)(i / 2 % 8))
                               : word_for(arena, i, 2, NMT_HAS_LINK_REGISTER ? 7 : 1);
    remembering.trail.is_stale = true;
    struct nmt_caller caller = {0};
    for (const uint8_t *step = script + 1; step + STEP_BYTES <= script + bytes;
         step += STEP_BYTES) {
        uintptr_t value = word_for(arena, step[1], step[2], step[3]);
        if (step[0] % 8 == 0) {
            arena.words[step[1]] = value;
            if (caller.slot != NULL && kind_of(nmt_caller_address(caller)) != KINDS)
                walk(caller, depths[script[0] / 2 % 4], results);
            continue;
        }
        size_t slot = step[1] | (step[0] < 240);
        uintptr_t fp =
            step[0] % 8 < 4 ? value : (uintptr_t)&arena.words[slot + 1 + 2 * (step[3] % 3)];
        caller = CALLER(&arena.words[slot], fp,
                        step[3] % 2 ? arena.words[slot] : garbage_returns[step[2] % 9]);
        if (kind_of(nmt_caller_address(caller)) !=
            KINDS) /* a walk starts at a true return address */
            walk(caller, depths[script[0] / 2 % 4], results);
    }
}

/* On the thread's own stack, or between two inaccessible pages as a coroutine's. */
void walk_garbage(const uint8_t *script, size_t bytes, struct garbage_results *results)
{
    const size_t page_bytes = nmt_os_page_bytes();
    static char *pages;
    if (pages == NULL) {
        pages = mmap(NULL, 3 * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(pages + page_bytes, page_bytes, PROT_READ | PROT_WRITE);
    }
    uintptr_t at_home[ZEROS_ABOVE + WORDS + ZEROS_ABOVE] = {0};
    uintptr_t *abroad = (uintptr_t *)(pages + 2 * page_bytes) - WORDS;
    if (bytes > 0 && nmt_start())
        play((struct arena){script[0] % 2 ? abroad : at_home + ZEROS_ABOVE, (uintptr_t)pages},
             script, bytes, results);
}
