/* What the tests of Windows share. */
#ifndef NMT_TESTS_WINDOWS_SUPPORT_H
#define NMT_TESTS_WINDOWS_SUPPORT_H

#include <nmt/nmt.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <windows.h>

#include <cmocka.h>

/* Keeps a function out of line, and its last call from becoming a jump. */
#define FRAME        __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" : : : "memory")

enum { PATIENCE_MS = 120000 };

static inline nmt_stats stats_of(nmt_category category)
{
    nmt_stats stats = {0};
    nmt_category_stats(category, &stats);
    return stats;
}

static inline HANDLE start_thread(LPTHREAD_START_ROUTINE body, uintptr_t argument)
{
    return CreateThread(NULL, 0, body, (void *)argument, 0, NULL);
}

/* Waits for a thread or a process. */
static inline void join(HANDLE handle)
{
    assert_int_equal(WaitForSingleObject(handle, PATIENCE_MS), WAIT_OBJECT_0);
    CloseHandle(handle);
}

/* Starts this program again, with one argument. */
static inline PROCESS_INFORMATION start_self(const wchar_t *argument)
{
    wchar_t program[MAX_PATH], line[MAX_PATH];
    GetModuleFileNameW(NULL, program, MAX_PATH);
    swprintf(line, MAX_PATH, L"self %ls", argument);
    PROCESS_INFORMATION process;
    assert_true(CreateProcessW(program, line, NULL, NULL, FALSE, 0, NULL, NULL,
                               &(STARTUPINFOW){.cb = sizeof(STARTUPINFOW)}, &process));
    CloseHandle(process.hThread);
    return process;
}

static inline DWORD exit_code_of(HANDLE process)
{
    DWORD code = STILL_ACTIVE;
    if (WaitForSingleObject(process, PATIENCE_MS) != WAIT_OBJECT_0)
        TerminateProcess(process, code);
    GetExitCodeProcess(process, &code);
    CloseHandle(process);
    return code;
}

#endif
