/* Every system call of the tracker passes through nmt_syscall6(). Here they are made to fail. */
#include "api/lifecycle.h"
#include "base/hash.h"
#include "ledger/mirror.h"
#include "os/linux/constants.h"
#include "os/linux/syscall.h"
#include "work.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Enough for the table of sites to need a second segment. */
    STACKS = NMT_SEGMENT_BYTES / sizeof(struct nmt_site_record) + 100
};

struct call {
    long number, a, b, c, d;
};

/* Returns the error with which a call fails, or 0. */
static int (*sabotage)(struct call call);
static void (*after_call)(struct call call);

static struct shared {
    uint64_t calls, first_failing, last_failing, failures;
    struct totals parent, child;
    pid_t child_pid;
} * shared;

long __real_nmt_syscall6(long number, long a, long b, long c, long d, long e, long f); /* NOLINT */
long __wrap_nmt_syscall6(long number, long a, long b, long c, long d, long e, long f); /* NOLINT */

long __wrap_nmt_syscall6(long number, long a, long b, long c, long d, long e, long f) /* NOLINT */
{
    struct call call = {number, a, b, c, d};
    int error = sabotage != NULL ? sabotage(call) : 0;
    shared->failures += error != 0;
    long result = error != 0 ? -error : __real_nmt_syscall6(number, a, b, c, d, e, f);
    if (after_call != NULL)
        after_call(call);
    return result;
}

static int fail_by_count(struct call call)
{
    /* These only undo an earlier call. If they fail there is nothing left to try. */
    if (call.number == SYS_close || call.number == SYS_unlinkat ||
        (call.number == SYS_rt_sigprocmask && call.a == SIG_SETMASK))
        return 0;
    shared->calls++;
    return shared->calls >= shared->first_failing && shared->calls <= shared->last_failing ? ENOMEM
                                                                                           : 0;
}

static int lowest_free_descriptor(void)
{
    int descriptor = open("/", O_RDONLY | O_CLOEXEC);
    close(descriptor);
    return descriptor;
}

static void work_as_child(void)
{
    /* Where the state page could not be set to be wiped, a child does not know that it is one. */
    bool has_restarted = nmt_start() && (nmt_header()->flags & NMT_LEDGER_FORKED) != 0;
    shared->child = has_restarted ? inherited_totals(shared->parent) : shared->parent;
    work(&shared->child, 20);
    require_own_totals(&shared->child);
}

static void live_a_whole_life(void)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    int descriptor = lowest_free_descriptor();

    work(&shared->parent, STACKS);
    work_on_thread(&shared->parent, 20);
    shared->child_pid = start_trial(work_as_child);
    REQUIRE(end_of_trial(shared->child_pid) == 0);
    require_own_totals(&shared->parent);

    sigprocmask(SIG_SETMASK, NULL, &mask);
    REQUIRE(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
    REQUIRE(lowest_free_descriptor() == descriptor);
}

static void sweep(uint64_t failures_in_a_row)
{
    unsigned whole = 0, cut_short = 0, missing = 0;
    sabotage = fail_by_count;
    uint64_t nth = 0;
    do {
        nth++;
        *shared =
            (struct shared){.first_failing = nth, .last_failing = nth + failures_in_a_row - 1};
        pid_t trial = start_trial(live_a_whole_life);
        int status = end_of_trial(trial);
        if (status != 0)
            fail_msg("status %#x when call %lu fails", (unsigned)status, nth);
        struct ledger ledger = require_ledger(trial, &shared->parent, NMT_LEVEL_SUMMARY);
        require_ledger(shared->child_pid, &shared->child, NMT_LEVEL_SUMMARY);
        remove_ledger(trial);
        remove_ledger(shared->child_pid);
        ++*(!ledger.is_there                      ? &missing
            : ledger.flags & NMT_LEDGER_TRUNCATED ? &cut_short
                                                  : &whole);
    } while (shared->failures > 0);
    print_message("%lu calls; ledgers: %u whole, %u cut short, %u missing\n", nth - 1, whole,
                  cut_short, missing);
    assert_true(whole > 0 && cut_short > 0 && missing > 0);
}

static void test_any_one_call_may_fail(void **state)
{
    (void)state;
    sweep(1);
}

static void test_all_calls_may_fail_from_any_moment_on(void **state)
{
    (void)state;
    sweep(UINT32_MAX);
}

static int refuse_new_windows(struct call call)
{
    return call.number == SYS_mremap ? ENOMEM : 0;
}

static int refuse_to_let_go_of_windows(struct call call)
{
    bool is_over_window = call.number == SYS_mmap && (call.d & MAP_FIXED) != 0 &&
                          (call.d & MAP_ANONYMOUS) != 0 && call.b == NMT_SEGMENT_BYTES;
    return is_over_window ? ENOMEM : refuse_new_windows(call);
}

static int (*childs_sabotage)(struct call call);

static void work_as_sabotaged_child(void)
{
    sabotage = childs_sabotage;
    after_call = NULL;
    work(&shared->child, STACKS);
}

/* Of what this process's ledger holds for its sites, and of the page after them. */
static uint64_t hash_of_mirror(void)
{
    uint64_t hash = 0;
    for (uint32_t offset = 0; offset <= nmt_table_used_bytes(NMT_TABLE_SITES); offset += 4096)
        hash =
            nmt_hash_bytes(hash, NMT_MIRROR((char *)nmt_table_at(NMT_TABLE_SITES, offset)), 4096);
    return hash;
}

static void fork_and_expect_no_change(void)
{
    uint64_t before = hash_of_mirror();
    REQUIRE(end_of_trial(start_trial(work_as_sabotaged_child)) == 0);
    REQUIRE(hash_of_mirror() == before);
}

static void fork_after_growing(void)
{
    work(&shared->parent, STACKS);
    fork_and_expect_no_change();
}

static void fork_once_a_window_is_placed(struct call call)
{
    if (call.number == SYS_mremap && (call.d & MREMAP_FIXED) != 0 &&
        nmt_table_used_bytes(NMT_TABLE_SITES) >= NMT_HEAD_BYTES) {
        after_call = NULL;
        fork_and_expect_no_change();
    }
}

static void fork_while_growing(void)
{
    after_call = fork_once_a_window_is_placed;
    work(&shared->parent, STACKS);
    REQUIRE(after_call == NULL);
}

static void expect_whole_ledger(void (*trial)(void))
{
    *shared = (struct shared){0};
    struct ledger ledger = require_ledger(run_trial(trial), &shared->parent, NMT_LEVEL_DETAIL);
    assert_true(ledger.is_there &&
                (ledger.flags & (NMT_LEDGER_TRUNCATED | NMT_LEDGER_STACKLESS)) == 0);
    assert_true(shared->failures > 0);
}

static void test_a_crippled_child_never_writes_to_its_parents_ledger(void **state)
{
    (void)state;
    sabotage = NULL;
    childs_sabotage = refuse_to_let_go_of_windows;
    expect_whole_ledger(fork_after_growing);
}

static void test_nor_does_one_that_was_forked_while_the_ledger_grew(void **state)
{
    (void)state;
    sabotage = NULL;
    childs_sabotage = refuse_new_windows;
    expect_whole_ledger(fork_while_growing);
}

/* Another thread may take the table's length as leave to write to its mirror. */
static int require_room_not_yet_in_use(struct call call)
{
    shared->calls += call.number == SYS_mremap;
    REQUIRE(call.number != SYS_mremap || nmt_table_used_bytes(NMT_TABLE_REGION_SPACES) == 0);
    return 0;
}

static void append_first_record(void)
{
    REQUIRE(nmt_start());
    sabotage = require_room_not_yet_in_use;
    REQUIRE(nmt_table_append(NMT_TABLE_REGION_SPACES, NMT_HEAD_BYTES, 64) == 0 &&
            shared->calls > 0);
}

static void test_a_table_is_backed_before_it_grows(void **state)
{
    (void)state;
    if (nmt_os_page_bytes() >= NMT_HEAD_BYTES) /* the head is backed from the start */
        skip();
    sabotage = NULL;
    *shared = (struct shared){0};
    run_trial(append_first_record);
}

static void require_own_stack(void)
{
    struct nmt_os_stack stack = nmt_os_thread_stack();
    REQUIRE((uintptr_t)&stack - stack.floor < stack.top - stack.floor);
}

static void *fork_here(void *unused)
{
    require_own_stack();
    REQUIRE(end_of_trial(start_trial(require_own_stack)) == 0);
    return unused;
}

/* On a stack that it does not know, the walker makes system calls and remembers nothing. */
static void test_the_child_of_any_thread_knows_its_stack(void **state)
{
    (void)state;
    sabotage = NULL;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fork_here, NULL), 0);
    pthread_join(thread, NULL);
    fork_here(NULL);
}

static int be_linux_before_5_14(struct call call)
{
    return call.number == SYS_madvise && call.c == MADV_POPULATE_WRITE ? EINVAL : 0;
}

static void just_work(void)
{
    work(&shared->parent, STACKS);
}

static void test_an_old_kernel_gets_a_ledger(void **state)
{
    (void)state;
    sabotage = be_linux_before_5_14;
    expect_whole_ledger(just_work);
}

/* The quota was worked out while the disk was empty, so only the kernel can tell. */
static void fill_a_small_disk(void)
{
    mount_small_disk("ledgers", 8 << 20);
    REQUIRE(nmt_start());
    fill_disk("ledgers/other");
    just_work();
    REQUIRE(read_own_file(NMT_LEVEL_SUMMARY).flags & NMT_LEDGER_TRUNCATED);
}

static void test_an_old_kernel_notices_a_full_disk(void **state)
{
    (void)state;
    sabotage = be_linux_before_5_14;
    run_trial(fill_a_small_disk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(test_a_crippled_child_never_writes_to_its_parents_ledger),
        TRIAL_TEST(test_nor_does_one_that_was_forked_while_the_ledger_grew),
        TRIAL_TEST(test_a_table_is_backed_before_it_grows),
        TRIAL_TEST(test_the_child_of_any_thread_knows_its_stack),
        TRIAL_TEST(test_an_old_kernel_gets_a_ledger),
        TRIAL_TEST(test_an_old_kernel_notices_a_full_disk),
        TRIAL_TEST(test_any_one_call_may_fail),
        TRIAL_TEST(test_all_calls_may_fail_from_any_moment_on),
    };
    shared = shared_memory(sizeof *shared);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
