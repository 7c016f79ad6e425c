#include "base/digits.h"
#include "os/linux/libc.h"
#include "os/linux/proc.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

/* No thread has this mask, as SIGKILL cannot be blocked. */
#define NO_MASK UINT64_MAX

static pthread_key_t exit_key;
static bool has_exit_key;
static void (*exit_hook)(void *);

uint32_t nmt_os_thread_id(void)
{
    long id = NMT_SYSCALL(SYS_gettid);
    return id > 0 ? (uint32_t)id : 0;
}

bool nmt_os_thread_has_ended(uint32_t thread_id)
{
    return NMT_SYSCALL(SYS_tgkill, nmt_os_process_id(), thread_id, 0) == -ESRCH;
}

void nmt_os_thread_name(char name[NMT_OS_THREAD_NAME_BYTES])
{
    memset(name, 0, NMT_OS_THREAD_NAME_BYTES);
    NMT_SYSCALL(SYS_prctl, PR_GET_NAME, name);
}

bool nmt_os_name_of_thread(uint32_t thread_id, char name[NMT_OS_THREAD_NAME_BYTES])
{
    struct nmt_digits number;
    char path[sizeof "/proc/self/task//comm" + sizeof number];
    stpcpy(stpcpy(stpcpy(path, "/proc/self/task/"), nmt_digits(thread_id, 10, &number)), "/comm");
    memset(name, 0, NMT_OS_THREAD_NAME_BYTES);
    size_t length = nmt_read_small_file(path, name, NMT_OS_THREAD_NAME_BYTES);
    if (length > 0)
        name[length - 1] = '\0'; /* a newline */
    return length > 0;
}

void nmt_os_yield(void)
{
    NMT_SYSCALL(SYS_sched_yield);
}

void nmt_os_nap(long nanoseconds)
{
    const struct timespec length = {.tv_nsec = nanoseconds};
    NMT_SYSCALL(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &length, 0);
}

uint64_t nmt_os_block_signals(void)
{
    /* Blocked, a fault of our own or a sandbox's SIGSYS would kill the process outright. */
    uint64_t all = ~(1ULL << (SIGSEGV - 1) | 1ULL << (SIGBUS - 1) | 1ULL << (SIGSYS - 1) |
                     1ULL << (NMT_SETUID_SIGNAL - 1));
    uint64_t before = NO_MASK;
    NMT_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    return before;
}

void nmt_os_restore_signals(uint64_t mask)
{
    if (mask != NO_MASK)
        NMT_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}

void nmt_os_set_exit_hook(void (*hook)(void *))
{
    exit_hook = hook;
    has_exit_key = pthread_key_create(&exit_key, hook) == 0;
}

void nmt_os_share_exit_hook(void *key_create)
{
    __typeof__(pthread_key_create) *create = key_create;
    for (pthread_key_t key = 0; has_exit_key && create != NULL;)
        if (create(&key, exit_hook) != 0 || key >= exit_key)
            break;
}

void nmt_os_arm_exit_hook(void)
{
    int saved_errno = errno;
    if (has_exit_key)
        pthread_setspecific(exit_key, &exit_key);
    errno = saved_errno;
}
