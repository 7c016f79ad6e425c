/* What the files of this OS share: its headers, and the parts of ntdll that those leave out. */
#ifndef NMT_OS_WINDOWS_SYSTEM_H
#define NMT_OS_WINDOWS_SYSTEM_H

#include "base/compiler.h"
#include "os/os.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#include <winternl.h>

/* NOLINTBEGIN(readability-identifier-naming) */
NTSTATUS NTAPI NtOpenThread(HANDLE *thread, ACCESS_MASK access, OBJECT_ATTRIBUTES *attributes,
                            CLIENT_ID *id);
BOOLEAN NTAPI RtlDllShutdownInProgress(void);
NTSTATUS NTAPI RtlUnicodeToUTF8N(char *text, ULONG capacity, ULONG *length, const wchar_t *wide,
                                 ULONG wide_bytes);
/* NOLINTEND(readability-identifier-naming) */

/* Writes whole characters as UTF-8, with no NUL, and returns their length. */
static inline size_t nmt_narrow(char *text, size_t capacity, const wchar_t *wide, size_t count)
{
    ULONG length = 0;
    if (capacity > 0 && count > 0)
        RtlUnicodeToUTF8N(text, (ULONG)capacity, &length, wide, (ULONG)(count * sizeof *wide));
    return length;
}

/* Windows takes either kind, and reports on any system split a path at this one. */
static inline void nmt_use_forward_slashes(char *path)
{
    for (; *path != '\0'; path++)
        if (*path == '\\')
            *path = '/';
}

/* In characters. Only paths with the prefix \\?\ can be longer. */
enum { NMT_WIDE_PATH_MAX = 2048 };

static inline bool nmt_widen(wchar_t path[NMT_WIDE_PATH_MAX], const char *text)
{
    return MultiByteToWideChar(CP_UTF8, 0, text, -1, path, NMT_WIDE_PATH_MAX) > 0;
}

/* Windows counts in units of 100 ns, from the year 1601. */
static inline uint64_t nmt_ticks_of(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

static inline uint64_t nmt_unix_ns_of(FILETIME time)
{
    return (nmt_ticks_of(time) - UINT64_C(116444736000000000)) * 100;
}

static inline struct nmt_os_identity nmt_identity_of(HANDLE process)
{
    PROCESS_BASIC_INFORMATION facts = {0};
    FILETIME created = {0}, unused;
    NtQueryInformationProcess(process, ProcessBasicInformation, &facts, sizeof facts, NULL);
    GetProcessTimes(process, &created, &unused, &unused, &unused);
    return (struct nmt_os_identity){(uint32_t)facts.UniqueProcessId,
                                    (uint32_t)facts.InheritedFromUniqueProcessId,
                                    .start_ticks = nmt_ticks_of(created)};
}

/* nmt's pages lie from here up, and their windows in as much room again. Windows fills the address
 * space from its two ends, so it comes to this part only if asked. */
#define NMT_OWN_ADDRESSES ((uintptr_t)1 << 46)

/* Has the loader call a function as the process and each thread begins and ends. For the process
 * that is before all constructors, with the loader's lock held. */
#define NMT_TLS_CALLBACK(function)                                                                 \
    __attribute__((section(".CRT$XLY"), used)) static const PIMAGE_TLS_CALLBACK function##_entry = \
        function

#endif
