/* limit_file_size() makes writes beyond an offset fail, with LIMIT_CAUSE in the message. */
#ifndef NMT_TESTS_REPORT_FILE_LIMIT_H
#define NMT_TESTS_REPORT_FILE_LIMIT_H

#include <stdint.h>

#ifdef _WIN32
#include <sqlite3.h>
#include <windows.h>

#define LIMIT_CAUSE "full"

static uint64_t most_file_bytes;

static BOOL WINAPI write_within_limit(HANDLE file, const void *data, DWORD bytes, DWORD *done,
                                      OVERLAPPED *at)
{
    if (at->Offset + bytes <= most_file_bytes)
        return WriteFile(file, data, bytes, done, at);
    SetLastError(ERROR_DISK_FULL);
    return FALSE;
}

/* Windows has no such limit, but SQLite lets a test stand in for a system call. */
static void limit_file_size(uint64_t bytes)
{
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    most_file_bytes = bytes;
    files->xSetSystemCall(files, "WriteFile", (sqlite3_syscall_ptr)write_within_limit);
}
#else
#include <signal.h>
#include <sys/resource.h>

#define LIMIT_CAUSE "too large"

static void limit_file_size(uint64_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE,
              &(struct rlimit){bytes < limit.rlim_max ? bytes : limit.rlim_max, limit.rlim_max});
}
#endif

#endif
