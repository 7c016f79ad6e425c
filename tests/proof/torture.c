/* Everything at once, for the sanitizers: threads that start and end, free each other's blocks and
 * are interrupted by allocating signal handlers, while others fork, change the level and budgets,
 * begin to publish, and take snapshots. In the end the figures must be exact. */
#include "api/lifecycle.h"
#include "api/reader.h"
#include "thread/shard.h"
#include "work.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LANES = 4, /* of threads that follow one another */
    LEAST_THREADS = 30,
    ROUNDS = 600,
    SLOTS = 256,
    LEVELS = 10,
    CHARGE_BYTES = 48,
    REGION_BYTES = 1 << 16,
};

static _Atomic nmt_ticket tickets[SLOTS];
static void *_Atomic blocks[SLOTS];
static _Atomic int64_t total_bytes, total_blocks;
static _Atomic unsigned interruptions, farewells, disturbances, running_lanes = LANES;
static _Atomic pid_t thread_ids[LANES];
static pthread_key_t farewell_key;

static void count(size_t bytes)
{
    nmt_add(&total_bytes, (int64_t)bytes);
    nmt_add(&total_blocks, 1);
}

static void swap_charge(uint64_t random, nmt_category category)
{
    nmt_ticket ticket = charge_along(random >> 8, LEVELS, category, CHARGE_BYTES);
    count(CHARGE_BYTES);
    nmt_discharge(atomic_exchange(&tickets[random % SLOTS], ticket), CHARGE_BYTES);
}

static void swap_block(uint64_t random, nmt_category category)
{
    size_t bytes = 1 + (random >> 16) % (random % 16 == 0 ? 100000 : 400);
    void *block = nmt_realloc(category, atomic_exchange(&blocks[random % SLOTS], NULL), bytes);
    REQUIRE(block != NULL && nmt_block_bytes(block) == bytes);
    count(bytes);
    nmt_free(atomic_exchange(&blocks[(random >> 8) % SLOTS], block));
}

static void use_region(uint64_t lane, nmt_category category)
{
    const char *base = (const char *)((lane + 1) * REGION_BYTES);
    nmt_region found;
    REQUIRE(nmt_region_reserve(category, base, REGION_BYTES) == NMT_OK);
    REQUIRE(nmt_region_commit(base + 4096, 4096) == NMT_OK);
    REQUIRE(nmt_region_find(base + 5000, &found) == NMT_OK && found.bytes == 4096);
    REQUIRE(nmt_region_release(base, REGION_BYTES) == NMT_OK);
}

static void on_signal(int signal)
{
    (void)signal;
    nmt_add(&interruptions, nmt_load(&nmt_self.key) == NMT_KEY_BUSY);
    swap_charge((uint64_t)nmt_load(&total_blocks), NMT_ALL);
}

/* Runs after nmt's own destructor, whose key is older. */
static void say_farewell(void *unused)
{
    (void)unused;
    nmt_add(&farewells, nmt_self.has_ended);
    swap_block(0, NMT_ALL);
    /* ThreadSanitizer forgets a thread before it is gone, and then cannot run its handlers. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void *live_briefly(void *argument)
{
    uint64_t state = (uintptr_t)argument, lane = state % LANES;
    char path[32];
    snprintf(path, sizeof path, "part%lu/piece%lu", random_below(&state, 3),
             random_below(&state, 9));
    nmt_category category = nmt_category_get(path);
    pthread_setspecific(farewell_key, &farewell_key);
    nmt_store(&thread_ids[lane], gettid());
    for (uint64_t rounds = 1 + random_below(&state, ROUNDS); rounds > 0; rounds--) {
        swap_charge(random_below(&state, UINT64_MAX), category);
        swap_block(random_below(&state, UINT64_MAX), category);
        if (rounds % 16 == 0)
            use_region(lane, category);
        if (rounds % 32 == 0)
            tgkill(getpid(), nmt_load(&thread_ids[random_below(&state, LANES)]), SIGUSR1);
    }
    nmt_store(&thread_ids[lane], 0);
    return NULL;
}

static bool has_seen_enough(void)
{
    return nmt_load(&interruptions) >= 3 && nmt_load(&disturbances) >= 8;
}

static void *run_lane(void *lane)
{
    for (uintptr_t i = 0; i < LEAST_THREADS || !has_seen_enough(); i++) {
        pthread_t thread;
        void *seed = (void *)((i << 32) + (uintptr_t)lane);
        REQUIRE(pthread_create(&thread, NULL, live_briefly, seed) == 0);
        pthread_join(thread, NULL);
    }
    running_lanes--;
    return NULL;
}

static void count_as_child(void)
{
    int64_t before = own_totals().total_blocks;
    for (uint64_t path = 0; path < 100; path++)
        REQUIRE(charge_along(path, LEVELS, NMT_ALL, 1) != NMT_NO_TICKET);
    use_region(LANES, NMT_ALL);
    REQUIRE(own_totals().total_blocks == before + 100);
    nmt_finish();
}

static void disturb(uint64_t *state)
{
    static char table[1 << 16];
    nmt_level_set((const nmt_level[]){NMT_LEVEL_SUMMARY, NMT_LEVEL_SAMPLED, NMT_LEVEL_DETAIL,
                                      NMT_LEVEL_DETAIL}[random_below(state, 4)]);
    nmt_budget_set_hard(NMT_ALL, random_below(state, 3) == 0 ? 1 << 30 : NMT_NO_BUDGET);
    REQUIRE(end_of_trial(start_trial(count_as_child)) == 0);
    REQUIRE(nmt_ledger_read(NMT_TABLE_SITES, 0, table, sizeof table));

    int64_t finished = total_blocks;
    REQUIRE(own_totals().total_blocks >= finished);
    if (++disturbances == 3)
        REQUIRE(nmt_publish() == NMT_OK);
    struct ledger ledger =
        read_ledger(getpid(), disturbances % 8 == 0 ? NMT_LEVEL_DETAIL : NMT_LEVEL_SUMMARY);
    REQUIRE(ledger.is_there == (disturbances >= 3));
}

static void free_all(void)
{
    for (size_t slot = 0; slot < SLOTS; slot++) {
        nmt_discharge(tickets[slot], CHARGE_BYTES);
        nmt_free(blocks[slot]);
    }
}

static void torture(void)
{
    setenv("NMT_PUBLISH", "0", 1);
    REQUIRE(nmt_start() && pthread_key_create(&farewell_key, say_farewell) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    pthread_t lanes[LANES];
    for (uintptr_t i = 0; i < LANES; i++)
        REQUIRE(pthread_create(&lanes[i], NULL, run_lane, (void *)i) == 0);
    for (uint64_t state = 0; running_lanes > 0;)
        disturb(&state);
    for (size_t i = 0; i < LANES; i++)
        pthread_join(lanes[i], NULL);

    free_all();
    struct totals expected = {.total_bytes = total_bytes, .total_blocks = total_blocks};
    require_own_totals(&expected);
    require_ledger(getpid(), &expected, NMT_LEVEL_SUMMARY);
    REQUIRE(live_bytes_of_sites() == 0);
    REQUIRE(farewells >= LANES * LEAST_THREADS);
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++)
        REQUIRE(nmt_header()->losses[loss] == 0);
    /* Each thread may hold its own and one for a handler, and they are used again. */
    REQUIRE(nmt_shard_count() <= 2 * (LANES + 1) + LANES);
}

static void test_the_books_are_exact_after_everything_at_once(void **state)
{
    (void)state;
    run_trial(torture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(test_the_books_are_exact_after_everything_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
