/* Runs under the shim, and asks it what it saw. tests/cases covers the calls that succeed. */
#include "reading.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <threads.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS  (MAP_PRIVATE | MAP_ANONYMOUS)

static size_t page;

/* One letter a page: '.' free, 'r' reserved, 'C' committed. */
static const char *drawing(const char *base, size_t pages)
{
    static char letters[32];
    for (size_t i = 0; i < pages; i++) {
        nmt_region region;
        bool is_known = nmt_region_find(base + i * page, &region) == NMT_OK;
        letters[i] = ".rC"[is_known + (is_known && region.committed_by != NMT_NO_TICKET)];
    }
    letters[pages] = 0;
    return letters;
}

static void test_failed_calls_change_nothing(void **state)
{
    (void)state;
    char *base = mmap(NULL, 6 * page, PROT_NONE, ANONYMOUS, -1, 0);
    mprotect(base + page, 2 * page, READ_WRITE);
    uint64_t anomalies = losses(NMT_LOSS_REGION_ANOMALIES);
    nmt_stats before = stats_of(NMT_ALL);

    assert_int_equal(munmap(base + 1, page), -1);
    assert_int_equal(munmap(base, SIZE_MAX / 2), -1);
    assert_int_equal(mprotect(base, page, ~0), -1);
    assert_ptr_equal(mmap(base, page, READ_WRITE, MAP_PRIVATE | MAP_FIXED, -1, 0), MAP_FAILED);
    assert_ptr_equal(mremap(base, 2 * page, 9 * page, MREMAP_MAYMOVE), MAP_FAILED);
    assert_ptr_equal(mremap(base + page, 2 * page, 3 * page, 0), MAP_FAILED);
    assert_int_equal(errno, ENOMEM);

    assert_string_equal(drawing(base, 6), "rCCrrr");
    assert_int_equal(stats_of(NMT_ALL).reserved_bytes, before.reserved_bytes);
    assert_int_equal(stats_of(NMT_ALL).peak_committed_bytes, before.peak_committed_bytes);
    assert_in_range(losses(NMT_LOSS_REGION_ANOMALIES), anomalies, anomalies + 1);
    munmap(base, 6 * page);
}

static void test_a_protection_refused_half_way(void **state)
{
    (void)state;
    char *base = mmap(NULL, 5 * page, PROT_NONE, ANONYMOUS, -1, 0);
    int read_only = open("/proc/self/exe", O_RDONLY);
    assert_ptr_not_equal(
        mmap(base + 2 * page, page, PROT_NONE, MAP_SHARED | MAP_FIXED, read_only, 0), MAP_FAILED);
    close(read_only);
    assert_int_equal(pkey_mprotect(base, 5 * page, READ_WRITE, -1), -1);
    assert_int_equal(errno, EACCES);
    assert_string_equal(drawing(base, 5), "CCrrr");
    munmap(base, 5 * page);
}

static void test_a_hard_budget_fails_the_call(void **state)
{
    (void)state;
    nmt_category capped = nmt_category_get("capped");
    nmt_budget_set_hard(capped, 3 * page);
    nmt_scope_push(capped);
    char *base = mmap(NULL, 6 * page, PROT_NONE, ANONYMOUS, -1, 0);
    int allowed = mprotect(base, 2 * page, READ_WRITE);
    void *fresh = mmap(NULL, 2 * page, READ_WRITE, ANONYMOUS, -1, 0);
    void *overlay = mmap(base + 3 * page, 2 * page, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
    void *bad_file = mmap(base + 3 * page, page, READ_WRITE, MAP_PRIVATE | MAP_FIXED, -1, 0);
    void *grown = mremap(base, 2 * page, 4 * page, MREMAP_MAYMOVE);
    int refused = mprotect(base, 4 * page, READ_WRITE), error = errno;
    nmt_scope_pop();

    assert_true(allowed == 0 && refused == -1 && error == ENOMEM);
    assert_true(fresh == MAP_FAILED && overlay == MAP_FAILED && bad_file == MAP_FAILED &&
                grown == MAP_FAILED);
    assert_string_equal(drawing(base, 6), "CCrrrr");
    assert_int_equal(mprotect(base, 3 * page, READ_WRITE), 0);
    munmap(base, 6 * page);
    assert_int_equal(stats_of(capped).reserved_bytes, 0);
    nmt_budget_set_hard(capped, NMT_NO_BUDGET);
}

static uint64_t committed_bytes(void)
{
    return stats_of(NMT_ALL).committed_bytes;
}

static void test_calls_by_number(void **state)
{
    (void)state;
    char *base = (char *)syscall(SYS_mmap, NULL, 6 * page, PROT_NONE, ANONYMOUS, -1, 0);
    assert_int_equal(syscall(SYS_mprotect, base + page, 2 * page, READ_WRITE), 0);
    assert_int_equal(syscall(SYS_munmap, base + 5 * page, page), 0);
    assert_int_equal(syscall(SYS_mremap, base + page, page, page, MREMAP_MAYMOVE | MREMAP_FIXED,
                             base + 4 * page),
                     base + 4 * page);
    assert_int_equal(syscall(SYS_munmap, base + 1, page), -1);
    assert_int_equal(errno, EINVAL);
    assert_string_equal(drawing(base, 6), "r.CrC.");
    nmt_region region;
    void *frame = NULL;
    Dl_info place;
    nmt_region_find(base, &region);
    nmt_ticket_stack(region.reserved_by, &frame, 1);
    assert_true(dladdr(frame, &place) && strstr(place.dli_fname, "libnmt") == NULL);
    munmap(base, 5 * page);
}

static void test_the_break(void **state)
{
    (void)state;
    const uint64_t before = committed_bytes();
    char *start = sbrk(1000);
    const uint64_t after_sbrk = committed_bytes();
    const int result = brk(start + 5000);
    const long end = syscall(SYS_brk, start + 90000);
    const uint64_t at_most = committed_bytes();
    syscall(SYS_brk, start + 5000);
    const bool is_refused = sbrk(INTPTR_MAX / 2) == (void *)-1 && errno == ENOMEM;
    nmt_budget_set_hard(NMT_ALL, 0);
    const bool is_over_budget =
        sbrk(8) == (void *)-1 && syscall(SYS_brk, start + 6000) == (long)start + 5000;
    nmt_budget_set_hard(NMT_ALL, NMT_NO_BUDGET);
    assert_ptr_equal(sbrk(-5000), start + 5000);
    assert_true(result == 0 && end == (long)start + 90000 && is_refused && is_over_budget);
    assert_int_equal(after_sbrk - before, 1000);
    assert_int_equal(at_most - before, 90000);
    assert_int_equal(committed_bytes(), before);
}

static void test_system_v_segments(void **state)
{
    (void)state;
    const int id = shmget(IPC_PRIVATE, page + 1, 0600);
    if (id < 0)
        skip();
    char *base = mmap(NULL, 5 * page, PROT_NONE, ANONYMOUS, -1, 0);
    for (volatile size_t at = 0; at < 4; at += 2) /* one stack, so that the regions merge */
        assert_ptr_equal(shmat(id, base + at * page, SHM_REMAP), base + at * page);
    shmctl(id, IPC_RMID, NULL);
    assert_string_equal(drawing(base, 5), "CCCCr");
    assert_int_equal(shmdt(base + page), -1);
    assert_int_equal(shmdt(base), 0);
    assert_string_equal(drawing(base, 5), "..CCr");
    assert_int_equal(syscall(SYS_shmdt, base + 2 * page), 0);
    assert_string_equal(drawing(base, 5), "....r");
    munmap(base + 4 * page, page);
}

static void test_huge_pages_count_whole(void **state)
{
    (void)state;
    const int file = memfd_create("huge", MFD_HUGETLB);
    struct statfs system;
    if (file < 0 || fstatfs(file, &system) != 0)
        skip();
    const uint64_t before = committed_bytes(), huge = (uint64_t)system.f_bsize;
    const int id = shmget(IPC_PRIVATE, 1, SHM_HUGETLB | SHM_NORESERVE | 0600);
    char *bases[] = {mmap(NULL, 1, READ_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0),
                     mmap(NULL, 1, READ_WRITE, ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1, 0),
                     shmat(id, NULL, 0)}; /* which needs a privilege */
    shmctl(id, IPC_RMID, NULL);
    assert_int_equal(committed_bytes() - before, (id >= 0 ? 3 : 2) * huge);
    munmap(bases[0], huge);
    munmap(bases[1], huge);
    shmdt(bases[2]);
    close(file);
    assert_int_equal(committed_bytes(), before);
}

static void test_a_child_lacks_what_is_not_forked(void **state)
{
    (void)state;
    char *base = mmap(NULL, 4 * page, READ_WRITE, ANONYMOUS, -1, 0);
    const char *unmapped = (const char *)0x123400000000;
    nmt_region_reserve(NMT_ALL, unmapped, page);
    madvise(base + page, 2 * page, MADV_DONTFORK);
    const pid_t child = fork();
    if (child == 0)
        _exit(strcmp(drawing(base, 4), "C..C") != 0 || strcmp(drawing(unmapped, 1), "r") != 0);
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    assert_string_equal(drawing(base, 4), "CCCC");
    nmt_region_release(unmapped, page);
    munmap(base, 4 * page);
}

static void test_a_program_may_record_its_own_mappings(void **state)
{
    (void)state;
    uint64_t anomalies = losses(NMT_LOSS_REGION_ANOMALIES);
    nmt_region_release(AT(1), PAGE);
    assert_int_equal(losses(NMT_LOSS_REGION_ANOMALIES), ++anomalies);

    uint64_t reserved_bytes = stats_of(NMT_ALL).reserved_bytes;
    char *base = mmap(NULL, 2 * page, PROT_NONE, ANONYMOUS, -1, 0);
    nmt_region_reserve(nmt_category_get("own"), base, 2 * page);
    assert_int_equal(stats_of(NMT_ALL).reserved_bytes, reserved_bytes + 2 * page);
    assert_int_equal(losses(NMT_LOSS_REGION_ANOMALIES), anomalies);
    nmt_region_reserve(NMT_ALL, base, page);
    assert_int_equal(losses(NMT_LOSS_REGION_ANOMALIES), ++anomalies);
    nmt_region_release(base, 2 * page);
    munmap(base, 2 * page);
    assert_int_equal(losses(NMT_LOSS_REGION_ANOMALIES), anomalies);
}

static size_t stack_count(nmt_stack_form form)
{
    struct nmt_region_copies copies = own_regions();
    size_t count = 0;
    NMT_EACH (stack, copies.stacks)
        count += stack->form == form;
    nmt_region_copies_free(&copies);
    return count;
}

static nmt_region region_of_this_stack(void)
{
    nmt_region region = {0};
    nmt_region_find(__builtin_frame_address(0), &region);
    return region;
}

struct sighting {
    nmt_region region;
    size_t regions, labels, true_bytes;
    void *true_base;
};

static void *look_around(void *argument)
{
    struct sighting *seen = argument;
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &seen->true_base, &seen->true_bytes);
    pthread_attr_destroy(&attributes);
    seen->region = region_of_this_stack();
    seen->regions = stack_count(NMT_STACK_REGION);
    seen->labels = stack_count(NMT_STACK_LABEL);
    pthread_exit(seen);
}

static struct sighting run_thread(void *own_stack, size_t bytes)
{
    struct sighting seen;
    pthread_t thread;
    pthread_attr_t attributes;
    void *result;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    if (own_stack != NULL)
        pthread_attr_setstack(&attributes, own_stack, bytes);
    assert_int_equal(pthread_create(&thread, &attributes, look_around, &seen), 0);
    pthread_join(thread, &result);
    assert_ptr_equal(result, &seen);
    assert_int_equal(stack_count(NMT_STACK_REGION) + stack_count(NMT_STACK_LABEL), 1);
    return seen;
}

static int return_own_use(void *unused)
{
    (void)unused;
    return -(int)region_of_this_stack().use;
}

static void test_stacks_come_and_go_with_threads(void **state)
{
    (void)state;
    assert_int_equal(region_of_this_stack().use, NMT_REGION_THREAD_STACK);
    /* The second thread is given the first one's larger stack. */
    for (size_t bytes = 2 << 20; bytes >= 1 << 20; bytes /= 2) {
        struct sighting seen = run_thread(NULL, bytes);
        assert_int_equal(seen.regions, 2);
        assert_int_equal(seen.region.use, NMT_REGION_THREAD_STACK);
        assert_true(seen.region.reserved_by >= NMT_FIRST_SITE);
        assert_in_range((uintptr_t)seen.true_base - seen.region.base, 0, NMT_OS_MAX_PAGE_BYTES);
        assert_in_range(seen.region.bytes, seen.true_bytes - 2 * page,
                        seen.true_bytes + NMT_OS_MAX_PAGE_BYTES);
    }
    thrd_t thread;
    int result;
    assert_int_equal(thrd_create(&thread, return_own_use, NULL), thrd_success);
    thrd_join(thread, &result);
    assert_int_equal(result, -NMT_REGION_THREAD_STACK);
}

static void *leave_by_number(void *unused)
{
    syscall(SYS_exit, 0);
    return unused;
}

static void *leave_unseen(void *unused)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    ((long (*)(long, ...))dlsym(libc, "syscall"))(SYS_exit, 0);
    return unused;
}

static void test_threads_that_leave_by_a_system_call(void **state)
{
    (void)state;
    pthread_t thread;
    for (int i = 0; i < 20; i++) {
        pthread_create(&thread, NULL, leave_unseen, NULL);
        pthread_join(thread, NULL);
        assert_in_range(stack_count(NMT_STACK_REGION), 1, 2);
    }
    pthread_create(&thread, NULL, leave_by_number, NULL);
    pthread_join(thread, NULL);
    assert_int_equal(stack_count(NMT_STACK_REGION), 1);
}

static void test_a_supplied_stack_only_labels_its_mapping(void **state)
{
    (void)state;
    enum { BYTES = 1 << 20 };
    char *base = mmap(NULL, BYTES, READ_WRITE, ANONYMOUS, -1, 0);
    struct sighting seen = run_thread(base, BYTES);
    assert_int_equal(seen.labels, 1);
    assert_int_equal(seen.region.use, NMT_REGION_PROGRAM);
    assert_string_equal(drawing(base, 2), "CC");
    munmap(base, BYTES);
}

static int has_only_its_own_stack(void)
{
    return stack_count(NMT_STACK_REGION) != 1 ||
           region_of_this_stack().use != NMT_REGION_THREAD_STACK;
}

static void *fork_here(void *unused)
{
    assert_in_child(has_only_its_own_stack);
    return unused;
}

static void test_a_child_keeps_only_the_forking_thread(void **state)
{
    (void)state;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fork_here, NULL), 0);
    pthread_join(thread, NULL);
}

int main(void)
{
    page = (size_t)sysconf(_SC_PAGESIZE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_failed_calls_change_nothing),
        cmocka_unit_test(test_a_protection_refused_half_way),
        cmocka_unit_test(test_a_hard_budget_fails_the_call),
        cmocka_unit_test(test_calls_by_number),
        cmocka_unit_test(test_the_break),
        cmocka_unit_test(test_system_v_segments),
        cmocka_unit_test(test_huge_pages_count_whole),
        cmocka_unit_test(test_a_child_lacks_what_is_not_forked),
        cmocka_unit_test(test_a_program_may_record_its_own_mappings),
        cmocka_unit_test(test_stacks_come_and_go_with_threads),
        cmocka_unit_test(test_a_supplied_stack_only_labels_its_mapping),
        cmocka_unit_test(test_a_child_keeps_only_the_forking_thread),
        cmocka_unit_test(test_threads_that_leave_by_a_system_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
