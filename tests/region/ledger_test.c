/* Reads the regions of running, stopped, killed and damaged ledgers. */
#include "reading.h"
#include "report/ledger/extents.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

enum { HERDS = 40, WRITERS = 3 };

static char folder[] = "/tmp/nmt-regions-XXXXXX";

static bool holds_whole_herds(const struct nmt_region_copies *copies)
{
    static nmt_region regions[HERDS * HERD_PAGES];
    size_t count = NMT_MIN(copies->regions.count, NMT_COUNT_OF(regions));
    for (size_t i = 0; i < count; i++)
        regions[i] = copies->regions.at[i].region;
    return are_whole_herds(regions, count, HERDS);
}

static void *keep_changing(void *herd)
{
    for (;;)
        herd_change(herd);
    return NULL;
}

/* Publishing begins while the writers run. */
static _Noreturn void be_busy(int ready)
{
    static struct herd herds[HERDS];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t i = 0; i < HERDS; i++)
        herds[i] = herd_new(i);
    for (size_t i = 0; i < WRITERS; i++)
        pthread_create(&(pthread_t){0}, NULL, keep_changing, &herds[i * 11]);
    usleep(1000);
    if (nmt_publish() == NMT_OK)
        close(ready);
    for (;;)
        pause();
}

static pid_t start_busy_child(int *ledger)
{
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    pid_t child = fork();
    if (child == 0)
        be_busy(ready[1]);
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);

    char pattern[64];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/%d-*" NMT_LEDGER_SUFFIX, folder, child);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    *ledger = open(found.gl_pathv[0], O_RDONLY);
    unlink(found.gl_pathv[0]);
    globfree(&found);
    return child;
}

/* Returns whether it got one version. */
static bool check_ledger(int ledger)
{
    struct nmt_file_reader reader = {.fd = ledger};
    struct nmt_region_copies copies = read_regions(nmt_file_source(&reader));
    nmt_file_reader_free(&reader);
    bool is_one_version = !copies.is_stitched && !copies.is_incomplete;
    assert_true(!is_one_version || holds_whole_herds(&copies));
    assert_int_equal(copies.totals.count, 1);
    assert_int_equal(copies.totals.at[0].totals.reserved_bytes, HERDS * HERD_BYTES);
    nmt_region_copies_free(&copies);
    return is_one_version;
}

static void test_running_stopped_and_killed(void **state)
{
    (void)state;
    unsigned reads = 0, whole_reads = 0;
    for (unsigned round = 0; round < 10; round++) {
        int ledger;
        pid_t child = start_busy_child(&ledger);
        usleep(20000);
        for (unsigned i = 0; i < 5; i++, reads++) {
            whole_reads += check_ledger(ledger);
            kill(child, SIGSTOP);
            waitpid(child, NULL, WUNTRACED);
            assert_true(check_ledger(ledger));
            kill(child, SIGCONT);
            usleep(500);
        }
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        assert_true(check_ledger(ledger));
        close(ledger);
    }
    print_message("%u of %u reads of a running process got one version\n", whole_reads, reads);
}

struct interference {
    struct herd herds[HERDS];
    unsigned reads, interrupted_reads, reads_between_bursts;
};

static bool read_amid_changes(void *context, unsigned table, uint32_t offset, void *out,
                              size_t bytes)
{
    struct interference *plan = context;
    if (++plan->reads % plan->reads_between_bursts == 0 && plan->reads < plan->interrupted_reads) {
        for (unsigned i = 0; i < 10 * HERDS; i++)
            herd_change(&plan->herds[i % HERDS]);
    }
    return nmt_private()->read_ledger(table, offset, out, bytes);
}

static void test_a_reader_that_is_overtaken(void **state)
{
    (void)state;
    static struct interference plan = {.interrupted_reads = 200, .reads_between_bursts = 50};
    struct nmt_ledger_source source = {read_amid_changes, &plan, UINT64_MAX};
    for (size_t i = 0; i < HERDS; i++)
        plan.herds[i] = herd_new(i);
    struct nmt_region_copies copies = read_regions(source);
    assert_true(plan.reads > plan.interrupted_reads && !copies.is_stitched &&
                !copies.is_incomplete);
    assert_true(holds_whole_herds(&copies));
    nmt_region_copies_free(&copies);

    plan.interrupted_reads = UINT32_MAX;
    copies = read_regions(source);
    assert_true(copies.is_stitched && !copies.is_incomplete);
    struct nmt_region_copy last = copies.regions.at[copies.regions.count - 1];
    assert_int_equal(last.region.base / PAGE / FIELD_PAGES, HERDS - 1);
    nmt_region_copies_free(&copies);
}

/* The same offset is damaged in the same way on every read. */
static bool read_damaged(void *seed, unsigned table, uint32_t offset, void *out, size_t bytes)
{
    nmt_private()->read_ledger(table, offset, out, bytes);
    for (size_t i = 0; i < bytes && table != NMT_TABLE_HEADER; i++) {
        uint64_t noise = nmt_hash_word(nmt_hash_word(0, *(unsigned *)seed),
                                       ((uint64_t)table << 32) + offset + i);
        ((uint8_t *)out)[i] ^= noise % 3000 == 0 ? 1 << (noise >> 61) : 0;
    }
    return true;
}

static void test_damage_gives_ordered_regions(void **state)
{
    (void)state;
    unsigned noticed = 0;
    for (size_t i = 0; i < HERDS; i++)
        herd_new(i);
    for (unsigned seed = test_seed(); seed != test_seed() + 100; seed++) {
        struct nmt_region_copies copies =
            read_regions((struct nmt_ledger_source){read_damaged, &seed, UINT64_MAX});
        for (size_t i = 1; i < copies.regions.count; i++) {
            nmt_region before = copies.regions.at[i - 1].region;
            assert_true(before.base + before.bytes <= copies.regions.at[i].region.base);
        }
        noticed += copies.is_incomplete;
        nmt_region_copies_free(&copies);
    }
    assert_true(noticed > 0);
}

static void test_losses_and_stacks_are_in_the_books(void **state)
{
    (void)state;
    uint64_t anomalies = losses(NMT_LOSS_REGION_ANOMALIES);
    nmt_region_uncommit(AT(1), PAGE);
    assert_int_equal(losses(NMT_LOSS_REGION_ANOMALIES), anomalies + 1);

    static _Alignas(NMT_OS_MAX_PAGE_BYTES) char fiber[3][NMT_OS_MAX_PAGE_BYTES];
    memset(fiber[2], 1, sizeof fiber[2]);
    nmt_thread_stack stack;
    nmt_category fibers = nmt_category_get("fibers");
    nmt_thread_stack_record(fibers, fiber, sizeof fiber - 100, NMT_STACK_COUNTED, &stack);
    struct nmt_region_copies copies = own_regions();
    assert_int_equal(copies.stacks.count, 1);
    assert_int_equal(copies.stacks.at[0].category, fibers);
    int pagemap = open("/proc/self/pagemap", O_RDONLY);
    assert_int_equal(nmt_stack_touched_bytes(pagemap, copies.stacks.at), sizeof fiber[2] - 100);
    close(pagemap);
    nmt_region_copies_free(&copies);
    nmt_thread_stack_delete(stack);

    char *block = nmt_malloc(fibers, 50000);
    nmt_thread_stack_record(fibers, block + 10000, 30000, NMT_STACK_COUNTED, &stack);
    copies = own_regions();
    assert_int_equal(copies.stacks.at[0].form, NMT_STACK_LABEL);
    nmt_region_copies_free(&copies);
    nmt_thread_stack_delete(stack);
    nmt_free(block);
}

int main(void)
{
    if (mkdtemp(folder) == NULL || setenv("NMT_DIR", folder, true) != 0)
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_running_stopped_and_killed),
        cmocka_unit_test_setup(test_a_reader_that_is_overtaken, release_everything),
        cmocka_unit_test_setup(test_damage_gives_ordered_regions, release_everything),
        cmocka_unit_test_setup(test_losses_and_stacks_are_in_the_books, release_everything),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}
