/* There are no namespaces, and a PID stands in for a thread of its process. */
#include "report/proc.h"

#include "report/files.h"
#include "report/windows/win32.h"

#include <errno.h>
#include <psapi.h>
#include <tlhelp32.h>

/* NULL, with errno set, unless the process runs. One that has ended lingers while anyone has a
 * handle of it, and Windows ignores the two lowest bits of a PID. */
static HANDLE open_process(pid_t pid, DWORD rights)
{
    HANDLE process =
        OpenProcess(rights | PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, (DWORD)pid);
    errno = process == NULL && GetLastError() == ERROR_ACCESS_DENIED ? EACCES : ENOENT;
    if (process == NULL ||
        (GetProcessId(process) == (DWORD)pid && WaitForSingleObject(process, 0) == WAIT_TIMEOUT))
        return process;
    CloseHandle(process);
    return NULL;
}

uint64_t nmt_proc_own_namespace(void)
{
    return 0;
}

bool nmt_proc_descent(pid_t pid, uint32_t *parent_pid, uint64_t *start_ticks)
{
    HANDLE process = open_process(pid, 0);
    if (process == NULL)
        return false;
    const struct nmt_os_identity identity = nmt_identity_of(process);
    CloseHandle(process);
    *parent_pid = identity.parent_pid;
    *start_ticks = identity.start_ticks;
    return true;
}

bool nmt_proc_identify(pid_t pid, struct nmt_proc_identity *identity)
{
    *identity = (struct nmt_proc_identity){.pid = (uint32_t)pid};
    return nmt_proc_descent(pid, &(uint32_t){0}, &identity->start_ticks);
}

bool nmt_proc_has_identity(pid_t pid, const struct nmt_proc_identity *identity)
{
    struct nmt_proc_identity now;
    return nmt_proc_identify(pid, &now) && nmt_proc_is_same(&now, identity);
}

pid_t nmt_proc_find(const struct nmt_proc_identity *identity)
{
    return nmt_proc_has_identity((pid_t)identity->pid, identity) ? (pid_t)identity->pid : 0;
}

pid_t nmt_proc_parent(pid_t pid)
{
    uint32_t parent = 0;
    nmt_proc_descent(pid, &parent, &(uint64_t){0});
    return (pid_t)parent;
}

pid_t nmt_proc_live_thread(pid_t pid)
{
    return nmt_proc_identify(pid, &(struct nmt_proc_identity){0}) ? pid : 0;
}

pid_t nmt_proc_own_thread(void)
{
    return getpid();
}

int64_t nmt_proc_start_unix_ns(uint64_t start_ticks)
{
    return (int64_t)nmt_unix_ns_of((FILETIME){(DWORD)start_ticks, (DWORD)(start_ticks >> 32)});
}

/* The commit charge stands in for both figures. */
struct nmt_proc_memory nmt_proc_memory(pid_t live_thread)
{
    PROCESS_MEMORY_COUNTERS counters = {0};
    HANDLE process = open_process(live_thread, 0);
    if (process != NULL) {
        K32GetProcessMemoryInfo(process, &counters, sizeof counters);
        CloseHandle(process);
    }
    return (struct nmt_proc_memory){(int64_t)counters.PagefileUsage,
                                    (int64_t)counters.PagefileUsage};
}

/* "" where Windows does not say, which leaves the command that the ledger has. */
void nmt_proc_command(pid_t live_thread, char *text, size_t size)
{
    enum { COMMAND_LINE_INFORMATION = 60 };
    union {
        UNICODE_STRING line;
        wchar_t room[PATH_MAX];
    } answer;
    HANDLE process = open_process(live_thread, 0);
    text[0] = '\0';
    if (process == NULL)
        return;
    if (NT_SUCCESS(NtQueryInformationProcess(process, (PROCESSINFOCLASS)COMMAND_LINE_INFORMATION,
                                             &answer, sizeof answer, NULL)))
        text[nmt_narrow(text, size - 1, answer.line.Buffer, answer.line.Length / sizeof(wchar_t))] =
            '\0';
    CloseHandle(process);
}

void nmt_proc_each(void (*visit)(pid_t pid, void *context), void *context)
{
    HANDLE list = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32W entry = {.dwSize = sizeof entry};
    if (list == INVALID_HANDLE_VALUE)
        return;
    for (BOOL has_one = Process32FirstW(list, &entry); has_one;
         has_one = Process32NextW(list, &entry))
        visit((pid_t)entry.th32ProcessID, context);
    CloseHandle(list);
}

#define DRIVES "/?\?/"

/* Windows names a mapped file by its device, for which one of the drives stands. */
static void name_mapped_file(HANDLE process, void *address, char path[PATH_MAX])
{
    wchar_t name[PATH_MAX] = L"", drive[] = L"A:", device[MAX_PATH];
    char rest[PATH_MAX];
    if (K32GetMappedFileNameW(process, address, name, PATH_MAX - 1) == 0)
        return;
    nmt_narrow_path(rest, name);
    if (nmt_has_prefix(rest, DRIVES)) /* Wine names the drive */
        nmt_format_path(path, "%s", rest + strlen(DRIVES));
    else
        nmt_format_path(path, "//?/GLOBALROOT%s", rest);
    for (; drive[0] <= L'Z'; drive[0]++) {
        const size_t length = QueryDosDeviceW(drive, device, MAX_PATH) != 0 ? wcslen(device) : 0;
        if (length > 0 && wcsncmp(name, device, length) == 0 && name[length] == L'\\')
            nmt_format_path(path, "%c:%s", (char)drive[0], nmt_narrow_path(rest, name + length));
    }
}

/* The tables begin one window into a reservation, and the file's windows lie above them all. */
bool nmt_proc_tracker_maps(pid_t live_thread, enum nmt_maps_search search,
                           struct nmt_tracker_maps *maps)
{
    (void)search;
    *maps = (struct nmt_tracker_maps){0};
    HANDLE process = open_process(live_thread, PROCESS_QUERY_INFORMATION);
    if (process == NULL)
        return false;
    MEMORY_BASIC_INFORMATION pages;
    for (uintptr_t at = NMT_OWN_ADDRESSES;
         at < NMT_OWN_ADDRESSES + 2 * NMT_OS_WINDOW_DISTANCE && maps->ledger[0] == '\0' &&
         VirtualQueryEx(process, (void *)at, &pages, sizeof pages) != 0;
         at += pages.RegionSize) {
        if (pages.State != MEM_COMMIT || pages.AllocationBase != pages.BaseAddress)
            continue;
        if (pages.Type == MEM_MAPPED)
            name_mapped_file(process, pages.BaseAddress, maps->ledger);
        else if (maps->candidate_count < NMT_COUNT_OF(maps->candidates))
            maps->candidates[maps->candidate_count++] = at + nmt_os_window_bytes();
    }
    CloseHandle(process);
    if (!nmt_is_ledger_name(basename(maps->ledger)))
        maps->ledger[0] = '\0';
    return true;
}

/* A handle has 32 significant bits. */
int nmt_proc_open_memory(pid_t live_thread)
{
    HANDLE process = open_process(live_thread, PROCESS_VM_READ | PROCESS_QUERY_INFORMATION);
    return process != NULL ? HandleToLong(process) : -1;
}

/* What a table has not yet committed reads as zeros. */
bool nmt_proc_read_memory(int memory, uint64_t address, void *out, size_t bytes)
{
    HANDLE process = LongToHandle(memory);
    errno = ESRCH;
    if (ReadProcessMemory(process, (void *)address, out, bytes, NULL))
        return true;
    for (size_t done = 0, part; done < bytes; done += part) {
        MEMORY_BASIC_INFORMATION pages;
        const char *from = (const char *)address + done;
        if (VirtualQueryEx(process, from, &pages, sizeof pages) == 0)
            return false;
        part = NMT_MIN(bytes - done, (size_t)((char *)pages.BaseAddress + pages.RegionSize - from));
        if (pages.State == MEM_RESERVE)
            memset((char *)out + done, 0, part);
        else if (!ReadProcessMemory(process, from, (char *)out + done, part, NULL))
            return false;
    }
    return true;
}

void nmt_proc_close_memory(int memory)
{
    CloseHandle(LongToHandle(memory));
}
