#include "os/windows/system.h"

#include <string.h>

static void (*_Atomic exit_hook)(void *);
static NMT_THREAD_LOCAL bool is_armed;

struct nmt_os_stack nmt_os_thread_stack(void)
{
    const struct nmt_range stack = nmt_os_current_stack();
    return (struct nmt_os_stack){stack.start, stack.end};
}

uint32_t nmt_os_thread_id(void)
{
    return nmt_os_killable_thread();
}

/* The id may since have gone to a thread of another process, which OpenThread() might be denied.
 * Told the process, Windows says instead that there is no such thread; Wine opens it. */
static DWORD open_own_thread(uint32_t thread_id, ACCESS_MASK access, HANDLE *thread)
{
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof attributes};
    CLIENT_ID id = {ULongToHandle(GetCurrentProcessId()), ULongToHandle(thread_id)};
    const NTSTATUS status =
        NtOpenThread(thread, access | THREAD_QUERY_LIMITED_INFORMATION, &attributes, &id);
    if (!NT_SUCCESS(status))
        return RtlNtStatusToDosError(status);
    const DWORD process = GetProcessIdOfThread(*thread);
    if (process == 0 || process == GetCurrentProcessId())
        return ERROR_SUCCESS;
    CloseHandle(*thread);
    return ERROR_INVALID_PARAMETER;
}

/* ExitProcess() has killed all others by the time that it tells the modules. */
bool nmt_os_thread_has_ended(uint32_t thread_id)
{
    NMT_KEEP_LAST_ERROR();
    if (RtlDllShutdownInProgress())
        return thread_id != nmt_os_thread_id();
    HANDLE thread;
    const DWORD error = open_own_thread(thread_id, SYNCHRONIZE, &thread);
    if (error != ERROR_SUCCESS)
        return error == ERROR_INVALID_PARAMETER;
    const bool has_ended = WaitForSingleObject(thread, 0) == WAIT_OBJECT_0;
    CloseHandle(thread);
    return has_ended;
}

/* GetThreadDescription() allocates. */
static bool read_name(HANDLE thread, char name[NMT_OS_THREAD_NAME_BYTES])
{
    enum { THREAD_NAME_INFORMATION = 38, LONGEST_NAME = 256 };
    struct {
        UNICODE_STRING text;
        wchar_t room[LONGEST_NAME];
    } answer;
    memset(name, 0, NMT_OS_THREAD_NAME_BYTES);
    if (!NT_SUCCESS(NtQueryInformationThread(thread, (THREADINFOCLASS)THREAD_NAME_INFORMATION,
                                             &answer, sizeof answer, NULL)))
        return false;
    nmt_narrow(name, NMT_OS_THREAD_NAME_BYTES - 1, answer.text.Buffer,
               answer.text.Length / sizeof(wchar_t));
    return true;
}

void nmt_os_thread_name(char name[NMT_OS_THREAD_NAME_BYTES])
{
    read_name(GetCurrentThread(), name);
}

bool nmt_os_name_of_thread(uint32_t thread_id, char name[NMT_OS_THREAD_NAME_BYTES])
{
    NMT_KEEP_LAST_ERROR();
    HANDLE thread;
    if (open_own_thread(thread_id, 0, &thread) != ERROR_SUCCESS)
        return false;
    const bool is_read = read_name(thread, name);
    CloseHandle(thread);
    return is_read;
}

bool nmt_os_has_tls(void)
{
    return true;
}

uintptr_t nmt_os_thread_pointer(void)
{
    return (uintptr_t)NtCurrentTeb();
}

void nmt_os_yield(void)
{
    SwitchToThread();
}

/* Sleep() would last to the clock's next tick, which may be 15 ms away. */
void nmt_os_nap(long nanoseconds)
{
    enum { HIGH_RESOLUTION = 2, NS_PER_TICK = 100 };
    NMT_KEEP_LAST_ERROR();
    const LARGE_INTEGER from_now = {.QuadPart = -nanoseconds / NS_PER_TICK};
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (timer == NULL) {
        nmt_os_yield();
        return;
    }
    if (SetWaitableTimer(timer, &from_now, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    CloseHandle(timer);
}

/* No handler interrupts a thread but for its own faults. */
uint64_t nmt_os_block_signals(void)
{
    return 0;
}

void nmt_os_restore_signals(uint64_t mask)
{
    (void)mask;
}

void nmt_os_set_exit_hook(void (*hook)(void *))
{
    atomic_store(&exit_hook, hook);
}

void nmt_os_arm_exit_hook(void)
{
    is_armed = true;
}

/* A callback of fiber-local storage would also run for each fiber that is deleted. */
static void NTAPI see_thread_end(void *module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    if (reason == DLL_THREAD_DETACH && is_armed)
        atomic_load (&exit_hook)(NULL);
}
NMT_TLS_CALLBACK(see_thread_end);
