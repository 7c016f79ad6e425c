#include "os/windows/system.h"

#include <string.h>

bool nmt_os_start(void)
{
    return true;
}

bool nmt_os_sees_sandboxing(void)
{
    return false;
}

/* These three serve forks and scans for leaks, which Windows does not have. */

void nmt_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    (void)before, (void)in_parent, (void)in_child;
}

void nmt_os_after_destructors(void (*function)(void))
{
    function();
}

void nmt_os_defer_crashes(void (*wait)(void))
{
    wait();
}

uint32_t nmt_os_process_id(void)
{
    return GetCurrentProcessId();
}

struct nmt_os_identity nmt_os_identity(void)
{
    NMT_KEEP_LAST_ERROR();
    return nmt_identity_of(GetCurrentProcess());
}

uint64_t nmt_os_unix_ns(void)
{
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return nmt_unix_ns_of(now);
}

/* The value is a copy in UTF-8, for good. */
const char *nmt_os_getenv(const char *name)
{
    enum { LONGEST_NAME = 32, BYTES_PER_UNIT = 3 };
    NMT_KEEP_LAST_ERROR();
    wchar_t wide_name[LONGEST_NAME];
    MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, LONGEST_NAME);
    const DWORD capacity = GetEnvironmentVariableW(wide_name, NULL, 0);
    wchar_t *wide = capacity > 0 ? nmt_os_map(capacity * (sizeof *wide + BYTES_PER_UNIT)) : NULL;
    if (wide == NULL)
        return NULL;
    char *text = (char *)(wide + capacity);
    const DWORD count = GetEnvironmentVariableW(wide_name, wide, capacity);
    nmt_narrow(text, (size_t)(capacity - 1) * BYTES_PER_UNIT, wide, count < capacity ? count : 0);
    return text;
}

size_t nmt_os_command(char *text, size_t capacity)
{
    const wchar_t *line = GetCommandLineW();
    return nmt_narrow(text, capacity, line, wcslen(line));
}

void nmt_os_write_error(const char *text, size_t length)
{
    NMT_KEEP_LAST_ERROR();
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), text, (DWORD)length, &(DWORD){0}, NULL);
}
