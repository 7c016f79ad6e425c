/* An arena over reserved memory, which it commits as it grows. The region counts in the totals and
 * the budgets; the arena shows how much of it is in use. */
#include <nmt/nmt.h>

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

enum { RESERVED_BYTES = 1 << 30, STEP_BYTES = 1 << 20 };

struct arena {
    char *base;
    size_t used_bytes, committed_bytes;
    nmt_arena tracked;
};

static bool arena_open(struct arena *arena, nmt_category category)
{
    *arena = (struct arena){
        .base = mmap(NULL, RESERVED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
    if (arena->base == MAP_FAILED)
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
    if (mprotect(step, STEP_BYTES, PROT_READ | PROT_WRITE) != 0) {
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

static void arena_close(struct arena *arena)
{
    nmt_arena_close(&arena->tracked);
    nmt_region_release(arena->base, RESERVED_BYTES);
    munmap(arena->base, RESERVED_BYTES);
}

static void print(nmt_category category)
{
    nmt_stats stats;
    nmt_category_stats(category, &stats);
    printf("reserved %" PRIu64 ", committed %" PRIu64 ", in arenas %" PRIu64 "\n",
           stats.reserved_bytes, stats.committed_bytes, stats.arena_bytes);
}

int main(void)
{
    nmt_category category = nmt_category_get("compiler");
    struct arena arena;
    if (!arena_open(&arena, category))
        return 1;
    nmt_budget_set_hard(category, 4 << 20);
    for (int i = 0; i < 100; i++) {
        char *node = arena_allocate(&arena, 100000);
        if (node == NULL)
            break;
        *node = 1;
    }
    print(category);
    arena_close(&arena);
    print(category);
}
