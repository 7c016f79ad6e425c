/* An arena over VirtualAlloc(), on Windows: it reserves once, commits as it grows, and decommits
 * when it is rewound. The region counts in the totals and the budgets; the arena shows how much of
 * it is in use. */
#include <nmt/nmt.h>

#include <inttypes.h>
#include <stdio.h>
#include <windows.h>

enum { RESERVED_BYTES = 1 << 30, STEP_BYTES = 1 << 20 };

struct arena {
    char *base;
    size_t used_bytes, committed_bytes;
    nmt_arena tracked;
};

static bool arena_open(struct arena *arena, nmt_category category)
{
    *arena = (struct arena){.base = VirtualAlloc(NULL, RESERVED_BYTES, MEM_RESERVE, PAGE_NOACCESS)};
    if (arena->base == NULL)
        return false;
    nmt_region_reserve(category, arena->base, RESERVED_BYTES);
    nmt_arena_open(&arena->tracked, category);
    return true;
}

/* nmt is asked first, since a budget may refuse. */
static bool commit_step(struct arena *arena)
{
    char *step = arena->base + arena->committed_bytes;
    if (nmt_region_commit(step, STEP_BYTES) == NMT_EBUDGET)
        return false;
    if (VirtualAlloc(step, STEP_BYTES, MEM_COMMIT, PAGE_READWRITE) == NULL) {
        nmt_region_uncommit(step, STEP_BYTES);
        return false;
    }
    arena->committed_bytes += STEP_BYTES;
    return true;
}

static void *arena_allocate(struct arena *arena, size_t bytes)
{
    if (bytes > RESERVED_BYTES - arena->used_bytes)
        return NULL;
    while (arena->used_bytes + bytes > arena->committed_bytes)
        if (!commit_step(arena))
            return NULL;
    arena->used_bytes += bytes;
    nmt_arena_resize(&arena->tracked, arena->used_bytes);
    return arena->base + arena->used_bytes - bytes;
}

/* Drops all that was allocated after used_bytes, and gives back the steps that this empties. */
static void arena_rewind(struct arena *arena, size_t used_bytes)
{
    const size_t kept_bytes = (used_bytes + STEP_BYTES - 1) / STEP_BYTES * STEP_BYTES;
    const size_t spare_bytes = arena->committed_bytes - kept_bytes;
    arena->used_bytes = used_bytes;
    nmt_arena_resize(&arena->tracked, used_bytes);
    if (spare_bytes > 0 && VirtualFree(arena->base + kept_bytes, spare_bytes, MEM_DECOMMIT)) {
        nmt_region_uncommit(arena->base + kept_bytes, spare_bytes);
        arena->committed_bytes = kept_bytes;
    }
}

/* nmt is told first, since another thread may get the same addresses at once. */
static void arena_close(struct arena *arena)
{
    nmt_arena_close(&arena->tracked);
    nmt_region_release(arena->base, RESERVED_BYTES);
    VirtualFree(arena->base, 0, MEM_RELEASE);
}

/* Beside nmt's figures, what Windows says is committed at the start of the arena. */
static void print(const struct arena *arena, nmt_category category)
{
    nmt_stats stats;
    MEMORY_BASIC_INFORMATION pages;
    nmt_category_stats(category, &stats);
    VirtualQuery(arena->base, &pages, sizeof pages);
    printf("reserved %" PRIu64 ", committed %" PRIu64 " (Windows: %" PRIu64 "), in arenas %" PRIu64
           "\n",
           stats.reserved_bytes, stats.committed_bytes,
           (uint64_t)(pages.State == MEM_COMMIT ? pages.RegionSize : 0), stats.arena_bytes);
}

int main(void)
{
    nmt_category category = nmt_category_get("compiler");
    struct arena arena;
    if (!arena_open(&arena, category))
        return 1;
    nmt_budget_set_hard(category, 4 << 20);
    for (char *node; (node = arena_allocate(&arena, 100000)) != NULL;)
        *node = 1;
    print(&arena, category);
    arena_rewind(&arena, 1500000);
    print(&arena, category);
    arena_close(&arena);
    print(&arena, category);
}
