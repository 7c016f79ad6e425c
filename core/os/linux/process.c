#include "os/linux/syscall.h"
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Points at argc, which argv and the first environment follow. */
extern void *__libc_stack_end; /* NOLINT: glibc's name */

uint32_t nmt_os_process_id(void)
{
    return (uint32_t)NMT_SYSCALL(SYS_getpid);
}

static uint64_t start_ticks(void)
{
    enum { NAME_FIELD = 2, START_FIELD = 22 };
    char line[512];
    long file = NMT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    long length = NMT_SYSCALL(SYS_read, file, line, sizeof line - 1);
    NMT_SYSCALL(SYS_close, file);
    line[length > 0 ? length : 0] = '\0';

    const char *field = strrchr(line, ')'); /* the name may hold spaces */
    for (int number = NAME_FIELD; field != NULL && number < START_FIELD; number++)
        field = strchr(field + 1, ' ');
    uint64_t ticks = 0;
    while (field != NULL && *++field >= '0' && *field <= '9')
        ticks = ticks * 10 + (uint64_t)(*field - '0');
    return ticks;
}

struct nmt_os_identity nmt_os_identity(void)
{
    struct stat pid_namespace = {0};
    NMT_SYSCALL(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &pid_namespace, 0);
    return (struct nmt_os_identity){
        .pid = nmt_os_process_id(),
        .parent_pid = (uint32_t)NMT_SYSCALL(SYS_getppid),
        .pid_namespace = pid_namespace.st_ino,
        .start_ticks = start_ticks(),
    };
}

uint64_t nmt_os_unix_ns(void)
{
    struct timespec now = {0}; /* not through libc: tools that fake time interpose and allocate */
    NMT_SYSCALL(SYS_clock_gettime, CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

char *const *nmt_os_arguments(void)
{
    return (char *const *)__libc_stack_end + 1;
}

const char *nmt_os_getenv(const char *name)
{
    int saved_errno = errno;
    bool is_privileged = getauxval(AT_SECURE) != 0;
    errno = saved_errno;
    if (is_privileged)
        return NULL;

    char *const *entry = environ;
    if (entry == NULL)
        entry = nmt_os_arguments() + *(const long *)__libc_stack_end + 1;
    size_t length = strlen(name);
    for (; *entry != NULL; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

void nmt_os_warn(const char *const parts[])
{
    enum { LONGEST_PART = 120 };
    char line[400] = "nmt: ";
    size_t length = strlen(line);
    for (; *parts != NULL; parts++) {
        for (size_t i = 0; (*parts)[i] != '\0' && i < LONGEST_PART && length < sizeof line - 1;
             i++) {
            char letter = (*parts)[i];
            line[length++] = (char)(letter >= ' ' && letter <= '~' ? letter : '?');
        }
    }
    line[length++] = '\n';
    NMT_SYSCALL(SYS_write, STDERR_FILENO, line, length);
}
