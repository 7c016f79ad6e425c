/* usage: unordered [race]
 *
 * Threads take turns at each part of the API. Nothing that ThreadSanitizer can see orders the
 * turns, so it reports whatever it sees of nmt's own accesses. With "race" the program has a real
 * race. */
#include <nmt/nmt.h>
#include <nmt/snapshot.h>

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

enum { THREADS = 3, PAGE_BYTES = 64 << 10, MEBIBYTE = 1 << 20 };

static atomic_size_t turn;
static bool has_race;
static volatile size_t raced;

static void categories(size_t thread)
{
    nmt_category cache = nmt_category_get("db/cache");
    CHECK(strcmp(nmt_category_path(cache), "db/cache") == 0);
    CHECK(nmt_scope_push(cache) == NMT_OK && nmt_scope_pop() == NMT_OK);
    CHECK(nmt_category_stats(cache, &(nmt_stats){0}) == NMT_OK);
    CHECK(nmt_thread_stats(&(nmt_thread_totals){0}) == NMT_OK);
    if (has_race)
        raced = thread;
}

static void heap(size_t thread)
{
    nmt_category category = nmt_category_get("heap");
    CHECK(nmt_watch_begin() == NMT_OK);
    char *text = nmt_realloc(category, nmt_strdup(category, "some text"), 5000 + thread);
    CHECK(text != NULL && strcmp(text, "some text") == 0);
    nmt_extent extent;
    void *frames[16];
    CHECK(nmt_address_find(text + 1, &extent) == NMT_OK);
    CHECK(nmt_ticket_stack(extent.ticket, frames, 16) > 0 && nmt_stack_capture(frames, 16, 0) > 0);
    CHECK(nmt_watch_end(&(nmt_watch){0}) == NMT_OK);
    nmt_free(text);
    nmt_free(nmt_calloc(category, 3, 100));
    nmt_free(nmt_aligned_alloc(category, 256, 100));
    nmt_discharge(nmt_charge(category, 100), 100);
}

static void pools(size_t thread)
{
    nmt_category pool = nmt_category_get("pool");
    nmt_arena arena;
    CHECK(nmt_pool_record(pool, (void *)((thread + 1) * PAGE_BYTES), 100) == NMT_OK);
    CHECK(nmt_pool_block_bytes(pool, (void *)PAGE_BYTES) == 100);
    CHECK(nmt_arena_open(&arena, pool) == NMT_OK && nmt_arena_resize(&arena, 100) == NMT_OK);
    CHECK(nmt_arena_close(&arena) == NMT_OK);
    CHECK(thread < THREADS - 1 || nmt_pool_drop(pool) == NMT_OK);
}

static void regions(size_t thread)
{
    nmt_category category = nmt_category_get("regions");
    nmt_space space = nmt_space_get("device");
    for (uint64_t page = 0; page < 300; page++) {
        uint64_t base = (page * THREADS + thread + 1) * 2 * PAGE_BYTES;
        CHECK(nmt_space_reserve_and_commit(space, category, base, PAGE_BYTES) == NMT_OK);
        CHECK(nmt_region_reserve(category, (void *)base, PAGE_BYTES) == NMT_OK);
        CHECK(nmt_region_release((void *)base, PAGE_BYTES) == NMT_OK);
    }
    nmt_region listed[8];
    size_t count;
    nmt_thread_stack stack;
    CHECK(nmt_space_list(space, 0, listed, 8, &count) == NMT_OK && count == 8);
    CHECK(nmt_thread_stack_record(category, (void *)MEBIBYTE, PAGE_BYTES, NMT_STACK_COUNTED,
                                  &stack) == NMT_OK);
    CHECK(nmt_thread_stack_delete(stack) == NMT_OK);
}

static void generated_code(size_t thread)
{
    char *start = (char *)((thread + 1) * MEBIBYTE);
    CHECK(nmt_code_register(start, 100, "compiled") == NMT_OK);
    CHECK(nmt_code_move(start, start + PAGE_BYTES) == NMT_OK);
}

static void note_crossing(nmt_category category, void *crossings)
{
    (void)category;
    ++*(int *)crossings;
}

/* One thread prepares a callback's context, and it runs on another. */
static void budgets(size_t thread)
{
    static int crossings = -1;
    nmt_category category = nmt_category_get("limited");
    if (thread == 0) {
        crossings = 0;
        CHECK(nmt_budget_set_soft(category, 1000, note_crossing, &crossings) == NMT_OK);
        CHECK(nmt_budget_set_hard(category, 3000) == NMT_OK);
    } else if (thread == 1) {
        CHECK(nmt_charge(category, 2000) != NMT_NO_TICKET && crossings == 1);
    } else {
        CHECK(nmt_malloc(category, 2000) == NULL);
    }
}

/* Each thread pushes the blocks of the one before out of the quarantine. */
static void guards(size_t thread)
{
    CHECK(nmt_guard_start(NULL, NULL) == NMT_OK);
    for (int i = 0; i < 5000; i++) {
        char *block = nmt_malloc(NMT_ALL, 64);
        block[0] = (char)thread;
        nmt_free(block);
    }
}

static void snapshots(size_t thread)
{
    CHECK(thread != 1 || nmt_publish() == NMT_OK);
#ifndef WITHOUT_REPORT_LIBRARY
    nmt_snapshot *snapshot;
    FILE *sink = fopen("/dev/null", "w");
    CHECK(nmt_snapshot_take(NMT_LEVEL_SUMMARY, &snapshot) == NMT_OK);
    CHECK(nmt_snapshot_print(snapshot, sink, NMT_LEVEL_SUMMARY, 0) == NMT_OK);
    nmt_snapshot_free(snapshot);
    fclose(sink);
#endif
}

static void *work(void *number)
{
    static void (*const parts[])(size_t thread) = {categories,     heap,    pools,  regions,
                                                   generated_code, budgets, guards, snapshots};
    size_t thread = (size_t)number;
    for (size_t part = 0; part < sizeof parts / sizeof *parts; part++) {
        while (atomic_load_explicit(&turn, memory_order_relaxed) != part * THREADS + thread)
            sched_yield();
        parts[part](thread);
        atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    has_race = count > 1 && strcmp(arguments[1], "race") == 0;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    puts("done");
    return 0;
}
