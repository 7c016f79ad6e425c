#include "os/thread_name.h"

#include "os/digits.h"
#include "os/linux/syscall.h"

#include <fcntl.h>
#include <string.h>

bool nmt_os_name_of_thread(uint32_t thread_id, char name[NMT_OS_THREAD_NAME_BYTES])
{
    struct nmt_digits number;
    char path[sizeof "/proc/self/task//comm" + sizeof number];
    stpcpy(stpcpy(stpcpy(path, "/proc/self/task/"), nmt_digits(thread_id, 10, &number)), "/comm");
    long file = NMT_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    memset(name, 0, NMT_OS_THREAD_NAME_BYTES);
    long length = NMT_SYSCALL(SYS_read, file, name, NMT_OS_THREAD_NAME_BYTES);
    NMT_SYSCALL(SYS_close, file);
    if (length > 0)
        name[length - 1] = '\0'; /* a newline */
    return length > 0;
}
