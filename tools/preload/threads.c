/* Records the stack of the main thread, and of each thread that the program starts.
 *
 * A new thread records its own stack, and deletes it as it ends, while the stack is surely mapped.
 * It then leaves by a tail call, so the shim adds no frame to the thread's call stacks. */
#include "lookup.h"
#include "mappings.h"
#include "os/linux/seccomp.h"
#include "os/linux/syscall.h"
#include "region/change.h"
#include "region/thread_stack.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <threads.h>

/* What is shown for a main stack that has no limit, or none that it could reach. */
#define USUAL_STACK_BYTES   (8u << 20)
#define LARGEST_STACK_BYTES (UINT64_C(64) << 30)

static pthread_key_t exit_key;
static bool has_exit_key;

static void delete_at_exit(void *unused)
{
    (void)unused;
    nmt_own_stack_delete();
}

static void record_own_stack(uint32_t number)
{
    if (has_exit_key && pthread_setspecific(exit_key, &exit_key) == 0)
        nmt_own_stack_record(number);
    else
        nmt_stack_record_give_back(number);
}

static uint32_t take_record(struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_shard_enter();
    if (shard == NULL) {
        nmt_regions_drop_change();
        return 0;
    }
    uint32_t number = nmt_stack_record_take(shard, shard->scope, caller);
    nmt_shard_leave(shard);
    return number;
}

__attribute__((constructor)) static void record_main_stack(void)
{
    has_exit_key = pthread_key_create(&exit_key, delete_at_exit) == 0;

    /* The program's name is the last thing on the stack. */
    const char *name = (const char *)getauxval(AT_EXECFN);
    struct rlimit limit = {0};
    if (nmt_os_thread_id() != nmt_os_process_id() || name == NULL ||
        NMT_SYSCALL(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit) != 0)
        return;
    uint32_t number = take_record(NMT_CALLER());
    if (number == 0)
        return;
    struct nmt_stack_facts *facts = &nmt_stack_record_at(number)->facts;
    uint64_t bytes = limit.rlim_cur <= LARGEST_STACK_BYTES ? limit.rlim_cur : USUAL_STACK_BYTES;
    facts->owner = nmt_state_owned_by(NMT_REGION_THREAD_STACK, NMT_ALL, NMT_NO_STACK);
    facts->bytes = NMT_ROUND_UP(bytes, nmt_os_page_bytes());
    facts->base = NMT_ROUND_UP((uintptr_t)name + strlen(name), nmt_os_page_bytes()) - facts->bytes;
    facts->form = NMT_STACK_REGION;
    record_own_stack(number);
}

/* Returns the record's number, as the argument for the new thread; or NULL. */
static void *prepare(const pthread_attr_t *attributes, void *routine, void *argument,
                     struct nmt_caller caller)
{
    uint32_t number = take_record(caller);
    if (number == 0)
        return NULL;
    struct nmt_stack_record *record = nmt_stack_record_at(number);
    record->routine = routine;
    record->argument = argument;
    record->is_unfiltered = nmt_seccomp_spares_thread();

    /* glibc keeps the top of a stack that the caller supplies, which is otherwise 0. */
    void *base;
    size_t bytes;
    if (attributes != NULL && pthread_attr_getstack(attributes, &base, &bytes) == 0 &&
        (uintptr_t)base + bytes != 0) {
        record->facts.base = nmt_untagged((uintptr_t)base);
        record->facts.bytes = bytes;
        record->facts.form = NMT_STACK_LABEL;
    }
    return (void *)(uintptr_t)number;
}

static void abandon(void *prepared)
{
    uint32_t number = (uint32_t)(uintptr_t)prepared;
    nmt_stack_record_at(number)->argument = NULL;
    nmt_stack_record_give_back(number);
}

struct launch {
    void *routine, *argument;
};

static NMT_NOINLINE struct launch arrive(void *prepared)
{
    uint32_t number = (uint32_t)(uintptr_t)prepared;
    struct nmt_stack_record *record = nmt_stack_record_at(number);
    struct launch launch = {record->routine, record->argument};
    nmt_signal_fence(); /* a scan for leaks finds the argument in one place or the other */
    record->argument = NULL;
    nmt_seccomp_start_thread(record->is_unfiltered);
    if (record->facts.form == NMT_STACK_REGION) {
        /* glibc may reuse a larger stack than was asked for, so the attributes do not tell. */
        struct nmt_os_stack stack = nmt_os_thread_stack();
        record->facts.base = nmt_untagged(stack.floor);
        record->facts.bytes = NMT_ROUND_UP(stack.top, nmt_os_page_bytes()) - stack.floor;
        if (stack.floor % nmt_os_page_bytes() != 0) /* a guess, which must displace no region */
            record->facts.form = NMT_STACK_COUNTED;
    }
    record_own_stack(number);
    return launch;
}

static void *start_posix_thread(void *prepared)
{
    struct launch launch = arrive(prepared);
    return ((void *(*)(void *))launch.routine)(launch.argument);
}

static int start_c11_thread(void *prepared)
{
    struct launch launch = arrive(prepared);
    return ((thrd_start_t)launch.routine)(launch.argument);
}

NMT_HOOK int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument)
{
    void *prepared = prepare(attributes, (void *)routine, argument, NMT_CALLER());
    if (prepared == NULL)
        return NMT_NEXT(pthread_create)(thread, attributes, routine, argument);
    int error = NMT_NEXT(pthread_create)(thread, attributes, start_posix_thread, prepared);
    if (error != 0)
        abandon(prepared);
    return error;
}

NMT_HOOK int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    void *prepared = prepare(NULL, (void *)routine, argument, NMT_CALLER());
    if (prepared == NULL)
        return NMT_NEXT(thrd_create)(thread, routine, argument);
    int result = NMT_NEXT(thrd_create)(thread, start_c11_thread, prepared);
    if (result != thrd_success)
        abandon(prepared);
    return result;
}

/* The kernel tells nobody else where that stack is, and a program need not remember. */
NMT_HOOK int sigaltstack(const stack_t *stack, stack_t *earlier)
{
    static NMT_THREAD_LOCAL void *volatile root_for_leak_scans __attribute__((used));
    const int result = NMT_NEXT(sigaltstack)(stack, earlier);
    if (result == 0 && stack != NULL && nmt_tls_is_ours())
        root_for_leak_scans = stack->ss_flags & SS_DISABLE ? NULL : stack->ss_sp;
    return result;
}
