/* Lock-freedom, by suspending a thread at each instruction of each operation.
 *
 * The trap flag takes the victim through an operation one instruction at a time. At each one that
 * it has not been to yet in that operation, the process is copied. In the copy the victim stays
 * where it is, while a rival does the same operation on the same records, and then some of every
 * other. The rival must finish. Then the victim goes on, and the figures must be as if the two had
 * taken turns.
 *
 * The rival is another thread, or a signal handler on the victim's own, or the child of a fork in
 * which the victim never goes on, or a handler in the child that it has forked. */
#include "base/hash.h"
#include "ledger/hash_map.h"
#include "ledger/own_memory.h"
#include "stack/cell.h"
#include "work.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
#define _Fork() (pid_t) syscall(SYS_fork) /* NOLINT: glibc's name */
#endif

enum {
    TRAP_FLAG = 0x100,
    LEVELS = 10, /* also the depth of stacks, so that victim and rival come to the same site */
    PAGE = 4096,
};

enum who { VICTIM, RIVAL };

/* Operations */

static nmt_category category;
static nmt_ticket tickets[2];
static bool may_miscount; /* the operation that a handler has forked in */
static void (*end_thread)(void *);

void __wrap_nmt_os_set_exit_hook(void (*hook)(void *)); /* NOLINT */
void __wrap_nmt_os_set_exit_hook(void (*hook)(void *))  /* NOLINT */
{
    end_thread = hook;
}

static void charge(enum who who)
{
    tickets[who] = charge_along(1, LEVELS, category, 100);
}

static void warm_up(void)
{
    category = nmt_category_get("warm/cache");
    nmt_discharge(charge_along(2, LEVELS, category, 1 << 20), 1 << 20);
}

static void cache_the_stack(void)
{
    warm_up();
    for (int i = 0; i < 2000; i++)
        nmt_discharge(charge_along(1, LEVELS, category, 1), 1);
}

static void start_only(void)
{
    REQUIRE(nmt_start());
}

static void *charge_twice(void *unused)
{
    charge(VICTIM);
    charge(RIVAL);
    return unused;
}

static void run_thread(void *(*body)(void *))
{
    static _Alignas(PAGE) char stack[128 << 10];
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    REQUIRE(pthread_create(&thread, &attributes, body, NULL) == 0);
    pthread_join(thread, NULL);
}

static void charge_elsewhere(void)
{
    warm_up();
    run_thread(charge_twice);
}

static void discharge(enum who who)
{
    nmt_discharge(tickets[who], 100);
}

static void say_goodbye(enum who who)
{
    if (who == VICTIM)
        end_thread(NULL);
    else
        charge(who);
}

static void make_category(enum who who)
{
    tickets[who] = nmt_charge(nmt_category_get("new/child"), 1 << 21);
}

static void use_blocks(enum who who)
{
    uintptr_t address = (UINT64_C(1) << 40) + (uintptr_t)who * 1024;
    add_block(category, address, 300);
    add_block(category, address + 512, 40);
    nmt_free((char *)address + 512);
    REQUIRE(nmt_block_bytes((void *)address) == 300);
}

static void go_to_summary(void)
{
    warm_up();
    nmt_level_set(NMT_LEVEL_SUMMARY);
}

static void fill_a_segment(void)
{
    warm_up();
    uint32_t room = NMT_SEGMENT_BYTES - NMT_SPARE_BYTES - nmt_table_used_bytes(NMT_TABLE_FRAMES);
    nmt_table_append(NMT_TABLE_FRAMES, room, 1);
}

static void grow_tables(enum who who)
{
    uint32_t offset = nmt_table_append(NMT_TABLE_FRAMES, NMT_SPARE_BYTES, 64);
    _Atomic uint32_t *word = nmt_table_at(NMT_TABLE_FRAMES, offset);
    REQUIRE(offset != NMT_TABLE_FULL && *word == 0);
    nmt_mirror_store(word, 1 + who);
    for (int i = 0; i < 4; i++) {
        char *memory = nmt_own_memory(256 << 10);
        REQUIRE(memory != NULL && (*memory)++ == 0);
    }
}

static struct nmt_hash_map numbers;
static uint32_t number_count;

/* Up to the insert that ends a migration, which a twin map finds out. */
static void fill_map(void)
{
    unsigned migrations = 6; /* the first table that is large enough to be wiped */
    static struct nmt_hash_map twin;
    start_only();
    nmt_hash_map_insert(&twin, nmt_mix(1), 1);
    while (migrations > 0) {
        const struct nmt_hash_table *oldest = twin.oldest;
        number_count++;
        nmt_hash_map_insert(&numbers, nmt_mix(number_count), number_count);
        nmt_hash_map_insert(&twin, nmt_mix(number_count + 1), number_count + 1);
        migrations -= twin.oldest != oldest;
    }
}

static void insert(enum who who)
{
    tickets[who] = nmt_hash_map_insert(&numbers, nmt_mix(number_count + 1), 1 + who);
    REQUIRE(nmt_hash_map_find(&numbers, nmt_mix(number_count + 1)) == tickets[who]);
    for (uint32_t number = 1; number <= number_count; number += 997)
        REQUIRE(nmt_hash_map_find(&numbers, nmt_mix(number)) == number);
}

static const char *region_at(uintptr_t page)
{
    return (const char *)((UINT64_C(1) << 41) + page * PAGE);
}

static void reserve_many(void)
{
    warm_up();
    for (uintptr_t i = 0; i < 40; i++)
        nmt_region_reserve(category, region_at(i * 16), 8 * (size_t)PAGE);
}

static void change_regions(enum who who)
{
    nmt_region_commit(region_at(1 + 2 * who), PAGE);
    nmt_region_release(region_at(32 + 16 * who), 8 * (size_t)PAGE);
}

static void set_budget(void)
{
    cache_the_stack();
    nmt_budget_set_hard(category, 64 << 20);
}

static void charge_within_budget(enum who who)
{
    charge(who);
    REQUIRE((tickets[who] != NMT_NO_TICKET && nmt_charge(category, 64 << 20) == NMT_NO_TICKET) ||
            may_miscount);
    discharge(who);
}

static void use_pool(enum who who)
{
    REQUIRE(nmt_pool_record(category, region_at(who), 64) == NMT_OK);
    REQUIRE(nmt_pool_forget(category, region_at(who)) == NMT_OK);
}

static nmt_category session, query;

static void open_query(void)
{
    set_budget();
    session = nmt_category_open(category, "session");
    query = nmt_category_open(session, "query");
    nmt_budget_set_hard(query, 1 << 20);
    for (int who = VICTIM; who <= RIVAL; who++)
        tickets[who] = charge_along(1, LEVELS, query, 100);
}

static void run_query(enum who who)
{
    nmt_category own = nmt_category_open(session, "own");
    nmt_ticket ticket = charge_along(1, LEVELS, own, 100);
    nmt_stats stats;
    REQUIRE(nmt_category_stats(own, &stats) == NMT_OK && stats.live_bytes == 100);
    REQUIRE(nmt_region_reserve(own, region_at(who), PAGE) == NMT_OK);
    REQUIRE(nmt_category_close(own) == NMT_OK);
    nmt_discharge(ticket, 100);
}

/* The rival closes the query, and has its record reused, in the middle of the victim's free. */
static void outlive_query(enum who who)
{
    static nmt_category next;
    if (who == RIVAL) {
        nmt_category_close(query);
        nmt_discharge(nmt_charge(session, 1), 1);
        next = nmt_category_open(session, "next");
    }
    discharge(who);
    nmt_stats stats;
    REQUIRE(next == NMT_ALL || (nmt_category_stats(next, &stats) == NMT_OK &&
                                stats.total_blocks + stats.live_bytes == 0));
}

static void take_a_lock(enum who who)
{
    static atomic_bool is_locked;
    while (atomic_exchange(&is_locked, true)) {
    }
    tickets[who]++;
    is_locked = false;
}

static const struct operation {
    const char *name;
    void (*prepare)(void);
    void (*run)(enum who);
} * operation,
    operations[] =
        {
            {"an insert that retires a table", fill_map, insert},
            {"a thread's first charge", start_only, charge},
            {"a charge at a new site", warm_up, charge},
            {"a charge from the stack cache", cache_the_stack, charge},
            {"a discharge of another thread's", charge_elsewhere, discharge},
            {"the end of a thread", warm_up, say_goodbye},
            {"a new category and peak", warm_up, make_category},
            {"blocks at detail level", warm_up, use_blocks},
            {"blocks at summary level", go_to_summary, use_blocks},
            {"growing tables", fill_a_segment, grow_tables},
            {"regions", reserve_many, change_regions},
            {"a budget", set_budget, charge_within_budget},
            {"a pool", warm_up, use_pool},
            {"a query", open_query, run_query},
            {"a free beside a close", open_query, outlive_query},
},
    locked_operation = {"a spin lock", start_only, take_a_lock};

/* Rivals */

static void *compete(void *unused)
{
    operation->run(RIVAL);
    const uintptr_t address = UINT64_C(1) << 42;
    add_block(category, address, 64);
    nmt_free((void *)address);
    REQUIRE(nmt_region_reserve(category, (void *)address, PAGE) == NMT_OK);
    own_totals();
    return unused;
}

static struct shared {
    struct totals after_both, rivals_gain;
    int64_t site_bytes;
    unsigned copies, failures;
    uintptr_t visited[1 << 16];
} * shared;

/* Hides from nmt that this process is a copy, and that its thread has a new id. */
static void pose_as_original(void)
{
    for (uint32_t number = nmt_shard_count(); number > 0; number--) {
        struct nmt_shard *shard = nmt_shard_numbered(number);
        if (shard != NULL && shard->owner != 0)
            shard->owner = (uint32_t)getpid();
    }
    nmt_header()->pid = (uint32_t)getpid();
}

static void compete_as_thread(void)
{
    pose_as_original();
    run_thread(compete);
}

static void compete_as_handler(void)
{
    pose_as_original();
    compete(NULL);
}

static void compete_as_forked_handler(void)
{
    compete(NULL);
    may_miscount = true;
}

static struct totals gain_of_rival(void)
{
    struct totals before = own_totals();
    compete(NULL);
    struct totals after = own_totals();
    return (struct totals){.total_bytes = after.total_bytes - before.total_bytes,
                           .total_blocks = after.total_blocks - before.total_blocks,
                           .reserved_bytes = after.reserved_bytes - before.reserved_bytes,
                           .committed_bytes = after.committed_bytes - before.committed_bytes};
}

static void compete_as_child(void)
{
    nmt_self = (struct nmt_self){.key = NMT_KEY_CLOSED}; /* as if another thread had forked */
    REQUIRE(are_equal(gain_of_rival(), shared->rivals_gain));
    _exit(0);
}

/* Stepping */

static void (*rival)(void);
static suseconds_t patience_us;
static bool is_copy;

static bool is_first_visit(uintptr_t instruction)
{
    size_t slot = instruction % NMT_COUNT_OF(shared->visited);
    while (shared->visited[slot] != 0 && shared->visited[slot] != instruction)
        slot = (slot + 1) % NMT_COUNT_OF(shared->visited);
    bool is_first = shared->visited[slot] == 0;
    shared->visited[slot] = instruction;
    return is_first;
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (!is_first_visit((uintptr_t)registers[REG_RIP]))
        return;
    pid_t copy = _Fork();
    if (copy != 0) {
        shared->copies++;
        shared->failures += end_of_trial(copy) != 0;
        return;
    }
    is_copy = true;
    registers[REG_EFL] &= ~TRAP_FLAG;
    /* A rival that spins runs out of CPU time, and one that sleeps runs out of real time. */
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = patience_us}, NULL);
    alarm(60);
    rival();
}

static FRAME void flip_trap_flag(void)
{
    __asm__ volatile("pushfq; xorq %0, (%%rsp); popfq" : : "i"(TRAP_FLAG) : "cc", "memory");
}

static void step_through(void)
{
    operation->prepare();
    if (rival == compete_as_thread || rival == compete_as_handler)
        REQUIRE(madvise(nmt_state_page, PAGE, MADV_KEEPONFORK) == 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    flip_trap_flag();
    operation->run(VICTIM);
    if (!is_copy)
        _exit(0);
    if (may_miscount)
        _exit(0);
    REQUIRE(are_equal(own_totals(), shared->after_both));
    REQUIRE(live_bytes_of_sites() == shared->site_bytes);
    REQUIRE((operation->run != charge && operation->run != insert) ||
            tickets[VICTIM] == tickets[RIVAL]);
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++)
        REQUIRE(nmt_header()->losses[loss] == 0);
}

static void take_turns(void)
{
    operation->prepare();
    shared->rivals_gain = gain_of_rival();
    operation->run(VICTIM);
    shared->after_both = own_totals();
    shared->site_bytes = live_bytes_of_sites();
}

static unsigned failures_of(const struct operation *chosen)
{
    operation = chosen;
    /* Only where the file grows, since a ledger for each child takes long. */
    setenv("NMT_PUBLISH", chosen->run == grow_tables ? "1" : "0", 1);
    setenv("NMT_DEPTH", "10", 1);
    *shared = (struct shared){0};
    run_trial(take_turns);
    run_trial(step_through);
    print_message("%5u steps of %s\n", shared->copies, chosen->name);
    assert_true(shared->copies > 0);
    return shared->failures;
}

static void expect_no_failures(void (*chosen)(void))
{
    rival = chosen;
    patience_us = 900000;
    for (size_t i = 0; i < NMT_COUNT_OF(operations); i++)
        assert_int_equal(failures_of(&operations[i]), 0);
}

static void test_other_threads_finish(void **state)
{
    (void)state;
    expect_no_failures(compete_as_thread);
}

static void test_a_signal_handler_finishes(void **state)
{
    (void)state;
    expect_no_failures(compete_as_handler);
}

static void test_a_child_finishes(void **state)
{
    (void)state;
    expect_no_failures(compete_as_child);
}

static void test_a_handler_may_fork_and_return(void **state)
{
    (void)state;
    expect_no_failures(compete_as_forked_handler);
}

static void test_a_lock_would_be_found(void **state)
{
    (void)state;
    rival = compete_as_thread;
    patience_us = 50000;
    assert_in_range(failures_of(&locked_operation), 1, shared->copies - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(test_a_lock_would_be_found),         TRIAL_TEST(test_other_threads_finish),
        TRIAL_TEST(test_a_signal_handler_finishes),     TRIAL_TEST(test_a_child_finishes),
        TRIAL_TEST(test_a_handler_may_fork_and_return),
    };
    shared = shared_memory(sizeof *shared);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
