#include "base/compiler.h"
#include "base/digits.h"
#include "os/linux/proc.h"
#include "os/linux/seccomp.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static atomic_bool sees_sandboxing;

bool nmt_os_start(void)
{
    if (nmt_os_is_supported())
        nmt_seccomp_inherit();
    return nmt_os_is_supported();
}

bool nmt_os_sees_sandboxing(void)
{
    return nmt_load(&sees_sandboxing);
}

void nmt_os_watch_sandboxing(bool on)
{
    nmt_store(&sees_sandboxing, on);
}

uint32_t nmt_os_process_id(void)
{
    long id = NMT_SYSCALL(SYS_getpid);
    return id > 0 ? (uint32_t)id : 0;
}

static uint64_t start_ticks(void)
{
    char line[512];
    line[nmt_read_small_file("/proc/self/stat", line, sizeof line - 1)] = '\0';
    return nmt_read_digits(nmt_stat_field(line, NMT_STAT_START_TICKS));
}

struct nmt_os_identity nmt_os_identity(void)
{
    long parent = NMT_SYSCALL(SYS_getppid);
    return (struct nmt_os_identity){
        .pid = nmt_os_process_id(),
        .parent_pid = parent > 0 ? (uint32_t)parent : 0,
        .pid_namespace = nmt_namespace_at("/proc/self/ns/pid"),
        .start_ticks = start_ticks(),
    };
}

uint64_t nmt_os_unix_ns(void)
{
    struct timespec now = {0}; /* not through libc: tools that fake time interpose and allocate */
    NMT_SYSCALL(SYS_clock_gettime, CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t nmt_os_file_size_limit(void)
{
    struct rlimit limit = {0};
    NMT_SYSCALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    return limit.rlim_cur;
}

size_t nmt_os_command(char *text, size_t capacity)
{
    size_t length = nmt_read_small_file("/proc/thread-self/cmdline", text, capacity);
    if (length == 0)
        return nmt_os_module_path(NULL, text, capacity);
    length -= text[length - 1] == '\0';
    for (char *end = text; (end = memchr(end, '\0', (size_t)(text + length - end))) != NULL;)
        *end = ' ';
    return length;
}

/* Asked once, since that touches errno. */
static bool is_privileged(void)
{
    static _Atomic enum { UNKNOWN, NO, YES } answer;
    if (nmt_load(&answer) == UNKNOWN) {
        int saved_errno = errno;
        nmt_store(&answer, getauxval(AT_SECURE) != 0 ? YES : NO);
        errno = saved_errno;
    }
    return nmt_load(&answer) == YES;
}

const char *nmt_os_getenv(const char *name)
{
    if (is_privileged())
        return NULL;
    size_t length = strlen(name);
    for (char **entry = nmt_os_environment(); entry != NULL && *entry != NULL; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

void nmt_os_write_error(const char *text, size_t length)
{
    NMT_SYSCALL(SYS_write, STDERR_FILENO, text, length);
}
