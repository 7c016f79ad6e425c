#include "stack/fibers.h"

#include "base/hash.h"
#include "ledger/hash_map.h"
#include "ledger/table.h"
#include "stack/cap.h"
#include "stack/modules.h"
#include "thread/process.h"

enum {
    PAGE_BYTES = 4096, /* the least: a larger page is taken for several */
    TOP_BITS = 18,
    BACK_BITS = 19,
    PROOF_BITS = 24,
    ENTRY_BYTES = 32, /* with its share of the map */
    CALLS_UNDER_WAY = 0xffff,
};

/* What is known of the stack that has a frame in one page. One word, so threads may race on it. */
union fiber {
    struct {
        uint64_t top_words : TOP_BITS;   /* from the page to the end of the outermost frame */
        uint64_t pages_back : BACK_BITS; /* to where its block begins */
        uint64_t proof : PROOF_BITS;     /* see proof_of(); 0 if the pages must be checked */
        uint64_t is_held : 1;            /* it lies in a block or a region */
        uint64_t is_static : 1;          /* it lies in a module that is never unloaded */
        uint64_t is_whole : 1;
    };
    uint64_t word;
};

static struct nmt_hash_map pages; /* to the offset of a word in the private table */
/* The calls that have taken pages away, above those that are under way. */
static _Atomic uint64_t unmappings;

void nmt_fibers_unmapping_begin(void)
{
    atomic_fetch_add(&unmappings, 1);
}

void nmt_fibers_unmapping_end(void)
{
    atomic_fetch_add(&unmappings, CALLS_UNDER_WAY);
}

static _Atomic uint64_t *word_of(uintptr_t page, bool may_add)
{
    uint32_t offset = nmt_hash_map_find(&pages, nmt_mix(page));
    if (offset == 0 && may_add && nmt_cap_fullness() < NMT_ROOM_FOR_8_FRAMES) {
        nmt_cap_count(ENTRY_BYTES);
        offset = nmt_table_append(NMT_TABLE_PRIVATE, sizeof(uint64_t), sizeof(uint64_t));
        offset = offset != NMT_TABLE_FULL ? nmt_hash_map_insert(&pages, nmt_mix(page), offset) : 0;
    }
    return offset != 0 ? nmt_table_at(NMT_TABLE_PRIVATE, offset) : NULL;
}

static uintptr_t top_of(union fiber fiber, uintptr_t page)
{
    return page + fiber.top_words * sizeof(uintptr_t);
}

/* A number that stays the same only while no page of the holder has become unreadable; or 0 if
 * nmt could not tell. It is taken before the pages are checked. */
static uint32_t proof_of(union fiber fiber, struct nmt_holder holder)
{
    const uint64_t calls = atomic_load(&unmappings);
    if (!(fiber.is_static || holder.end != 0) || (calls & CALLS_UNDER_WAY) != 0 ||
        !nmt_modules_are_watched() || nmt_current_level() == NMT_LEVEL_OFF)
        return 0;
    return (uint32_t)(nmt_mix(nmt_mix(holder.identity) + calls) >> (64 - PROOF_BITS)) | 1;
}

/* The first page after a readable one that is not, or else top. */
static uintptr_t readable_end(uintptr_t page, uintptr_t top)
{
    do
        page += PAGE_BYTES;
    while (page < top && nmt_os_is_readable(page));
    return NMT_MIN(page, top);
}

struct nmt_home nmt_fiber_home(uintptr_t slot)
{
    const uintptr_t page = slot & -(uintptr_t)PAGE_BYTES;
    _Atomic uint64_t *word = word_of(page, false);
    union fiber fiber = {.word = word != NULL ? nmt_load(word) : 0};
    const uintptr_t top = top_of(fiber, page);
    if (slot >= top)
        return (struct nmt_home){.is_fiber = true};
    const struct nmt_holder holder =
        fiber.is_held && nmt_modules_are_watched()
            ? nmt_upcalls.holder_of(slot, page - (uintptr_t)fiber.pages_back * PAGE_BYTES)
            : (struct nmt_holder){0};
    const uint32_t proof = proof_of(fiber, holder);
    if (proof == 0 || proof != fiber.proof) {
        bool has_left_holder =
            holder.end != 0 ? top > NMT_ROUND_UP(holder.end, PAGE_BYTES) : fiber.is_held;
        if (has_left_holder || readable_end(page, top) != top) {
            nmt_store(word, 0);
            return (struct nmt_home){.is_fiber = true};
        }
        fiber.proof = proof;
        nmt_store(word, fiber.word);
    }
    return (struct nmt_home){{page, top}, true, fiber.is_whole};
}

static bool is_static(uintptr_t slot, uintptr_t top)
{
    struct nmt_os_module module;
    return nmt_os_find_module(slot, &module) && top <= NMT_ROUND_UP(module.end, PAGE_BYTES) &&
           nmt_os_module_is_permanent(&module);
}

static void learn(const struct nmt_walker *walker, uintptr_t slot, uintptr_t known_top)
{
    const uintptr_t page = slot & -(uintptr_t)PAGE_BYTES;
    uintptr_t limit = page + (sizeof(uintptr_t) << TOP_BITS) - PAGE_BYTES;
    _Atomic uint64_t *word = word_of(page, true);
    if (word == NULL || nmt_walked_home(walker, limit).range.end == known_top)
        return; /* its frames go on in another stack */
    const struct nmt_holder holder =
        nmt_modules_are_watched() ? nmt_upcalls.holder_of(slot, 0) : (struct nmt_holder){0};
    if (holder.end != 0)
        limit = NMT_MIN(limit, NMT_ROUND_UP(holder.end, PAGE_BYTES));
    /* A frame may have led across a guard page, to the stack that started this one. */
    const struct nmt_home home =
        nmt_walked_home(walker, readable_end(page, nmt_walked_home(walker, limit).range.end));
    const uintptr_t pages_back = page / PAGE_BYTES - holder.start / PAGE_BYTES;
    const bool is_held = holder.end != 0 && pages_back >> BACK_BITS == 0;
    const union fiber fiber = {{
        .top_words = (home.range.end - page) / sizeof(uintptr_t),
        .pages_back = is_held ? pages_back : 0,
        .is_held = is_held,
        .is_static = holder.end == 0 && is_static(slot, home.range.end),
        .is_whole = home.is_whole,
    }};
    if (home.range.end != known_top)
        nmt_store(word, fiber.word);
}

void nmt_fiber_learn(struct nmt_walker *walker, struct nmt_caller caller,
                     const struct nmt_home *home)
{
    const uintptr_t slot = nmt_caller_slot(caller);
    if (walker->trail.is_stale) {
        learn(walker, slot, home->range.end);
    } else if (NMT_UNLIKELY(nmt_walk_ended_below(walker, home->range.end))) {
        /* Another stack has taken its place, and what lies above that is not ours to read. */
        nmt_store(word_of(slot & -(uintptr_t)PAGE_BYTES, false), 0);
        walker->trail.is_stale = true;
    }
}
