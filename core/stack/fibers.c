#include "stack/fibers.h"

#include "base/hash.h"
#include "ledger/hash_map.h"
#include "ledger/table.h"

enum { PAGE_BYTES = 4096, TOP_BITS = 20, BACK_BITS = 19, IDENTITY_BITS = 23 };

/* What is known of the stack that has a frame in one page. One word, so threads may race on it. */
union fiber {
    struct {
        uint64_t top_words : TOP_BITS;     /* from the page to the end of the outermost frame */
        uint64_t pages_back : BACK_BITS;   /* to where its block begins */
        uint64_t identity : IDENTITY_BITS; /* of the block or region; 0 if it is in neither */
        uint64_t is_static : 1;            /* it lies in a module that is never unloaded */
        uint64_t is_whole : 1;
    };
    uint64_t word;
};

static struct nmt_hash_map pages; /* to the offset of a word in the private table */

static _Atomic uint64_t *word_of(uintptr_t page, bool may_add)
{
    uint32_t offset = nmt_hash_map_find(&pages, nmt_mix(page));
    if (offset == 0 && may_add) {
        offset = nmt_table_append(NMT_TABLE_PRIVATE, sizeof(uint64_t), sizeof(uint64_t));
        offset = offset != NMT_TABLE_FULL ? nmt_hash_map_insert(&pages, nmt_mix(page), offset) : 0;
    }
    return offset != 0 ? nmt_table_at(NMT_TABLE_PRIVATE, offset) : NULL;
}

static uintptr_t top_of(union fiber fiber, uintptr_t page)
{
    return page + fiber.top_words * sizeof(uintptr_t);
}

static uint32_t identity_of(struct nmt_holder holder)
{
    return holder.end != 0 ? (uint32_t)(nmt_mix(holder.identity) >> (64 - IDENTITY_BITS)) | 1 : 0;
}

/* The first page after a readable one that is not, or else top. */
static uintptr_t readable_end(uintptr_t page, uintptr_t top)
{
    do
        page += PAGE_BYTES;
    while (page < top && nmt_os_is_readable(page));
    return NMT_MIN(page, top);
}

/* Whether the pages up to the top are still as they were when they were checked. */
static bool is_vouched_for(union fiber fiber, uintptr_t slot, struct nmt_holder *holder)
{
    const uintptr_t page = slot & -(uintptr_t)PAGE_BYTES;
    if (fiber.is_static)
        return true;
    *holder = nmt_upcalls.holder_of(slot, page - (uintptr_t)fiber.pages_back * PAGE_BYTES);
    return fiber.identity == identity_of(*holder) &&
           top_of(fiber, page) <= NMT_ROUND_UP(holder->end, PAGE_BYTES);
}

struct nmt_home nmt_fiber_home(uintptr_t slot)
{
    const uintptr_t page = slot & -(uintptr_t)PAGE_BYTES;
    const _Atomic uint64_t *word = word_of(page, false);
    const union fiber fiber = {.word = word != NULL ? nmt_load(word) : 0};
    const uintptr_t top = top_of(fiber, page);
    struct nmt_holder holder = {0};
    if (slot < top && is_vouched_for(fiber, slot, &holder)) {
        uintptr_t start = holder.end != 0 ? holder.start : page;
        return (struct nmt_home){{start, top}, true, fiber.is_whole};
    }
    /* Memory that nmt does not track is checked each time, but its walks are still saved. */
    if (slot < top && fiber.identity == 0 && holder.end == 0 && readable_end(page, top) == top)
        return (struct nmt_home){{page, top}, true, fiber.is_whole};
    return (struct nmt_home){.is_fiber = true};
}

static bool is_static(uintptr_t slot, uintptr_t top)
{
    struct nmt_os_module module;
    return nmt_os_find_module(slot, &module) && top <= NMT_ROUND_UP(module.end, PAGE_BYTES) &&
           nmt_os_module_is_permanent(&module);
}

void nmt_fiber_learn(const struct nmt_walker *walker, struct nmt_caller caller)
{
    const uintptr_t slot = nmt_caller_slot(caller), page = slot & -(uintptr_t)PAGE_BYTES;
    _Atomic uint64_t *word = word_of(page, true);
    if (word == NULL)
        return;
    const union fiber known = {.word = nmt_load(word)};
    struct nmt_holder holder = {0};
    const bool is_current = known.word != 0 && (is_vouched_for(known, slot, &holder) ||
                                                (known.identity == 0 && holder.end == 0));
    if (!is_current)
        holder = nmt_upcalls.holder_of(slot, 0);

    uintptr_t limit = page + (sizeof(uintptr_t) << TOP_BITS) - PAGE_BYTES;
    if (holder.end != 0)
        limit = NMT_MIN(limit, NMT_ROUND_UP(holder.end, PAGE_BYTES));
    struct nmt_home home = nmt_walked_home(walker, limit);
    if (is_current && home.range.end == top_of(known, page))
        return; /* its frames go on in another stack */
    /* A frame may have led across a guard page, to the stack that started this one. */
    home = nmt_walked_home(walker, readable_end(page, home.range.end));
    union fiber fiber = {{
        .top_words = (home.range.end - page) / sizeof(uintptr_t),
        .pages_back = holder.end != 0 ? page / PAGE_BYTES - holder.start / PAGE_BYTES : 0,
        .identity = identity_of(holder),
        .is_static = holder.end == 0 && is_static(slot, home.range.end),
        .is_whole = home.is_whole,
    }};
    nmt_store(word, fiber.word);
}
