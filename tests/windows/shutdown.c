/* ExitProcess() kills threads wherever they are, and then runs the DLLs' last code. */
#include "last_words.h"
#include "support.h"

#include <string.h>

static atomic_int laps;

static DWORD WINAPI work_for_good(void *kind)
{
    const nmt_category category = nmt_category_get("work");
    for (threads_inside++;; laps++) {
        if ((uintptr_t)kind == 0) {
            nmt_discharge(nmt_charge(category, 100), 100);
        } else if ((uintptr_t)kind == 1) {
            nmt_region_reserve(category, (void *)0x10000, 4096);
            nmt_region_release((void *)0x10000, 4096);
        } else {
            nmt_budget_set_hard(category, (1 << 30) + (unsigned)laps);
        }
    }
}

static void exit_amid_work(void)
{
    for (uintptr_t kind = 0; kind < 6; kind++)
        start_thread(work_for_good, kind % 3);
    while (threads_inside < 6 || laps < 10000)
        Sleep(1);
}

static DWORD WINAPI start_nmt(void *unused)
{
    (void)unused;
    threads_inside++;
    nmt_level_get();
    threads_inside--;
    laps++;
    Sleep(INFINITE);
    return 0;
}

/* The start makes the ledger's file, so the folder tells when it is under way. */
static void exit_amid_the_start(void)
{
    wchar_t pattern[MAX_PATH];
    swprintf(pattern, MAX_PATH, L"%ls\\%lu-*", _wgetenv(L"NMT_DIR"), GetCurrentProcessId());
    HANDLE thread = start_thread(start_nmt, 0);
    while (laps == 0 && FindFirstFileW(pattern, &(WIN32_FIND_DATAW){0}) == INVALID_HANDLE_VALUE)
        Sleep(0);
    SuspendThread(thread);
}

static void check_exits(const wchar_t *how, int least_runs)
{
    int kills = 0;
    for (int run = 0; run < least_runs || (kills == 0 && run < 100); run++) {
        const DWORD verdict = exit_code_of(start_self(how).hProcess);
        assert_in_range(verdict, WAS_EXACT, WAS_EXACT_AFTER_A_KILL);
        kills += verdict == WAS_EXACT_AFTER_A_KILL;
    }
    assert_int_not_equal(kills, 0);
}

static void test_threads_are_killed_at_work(void **state)
{
    (void)state;
    check_exits(L"work", 10);
}

static void test_a_thread_is_killed_as_it_starts_nmt(void **state)
{
    (void)state;
    check_exits(L"start", 10);
}

int main(int count, char **arguments)
{
    if (count > 1) {
        (strcmp(arguments[1], "work") == 0 ? exit_amid_work : exit_amid_the_start)();
        return 0;
    }
    SetEnvironmentVariableW(L"NMT_LEVEL", L"detail");
    SetEnvironmentVariableW(L"NMT_PUBLISH", L"1");
    SetEnvironmentVariableW(L"NMT_DIR", L"shutdown-ledgers");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_are_killed_at_work),
        cmocka_unit_test(test_a_thread_is_killed_as_it_starts_nmt),
    };
    /* The DLL's verdict must not become this process's. */
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    fflush(NULL);
    TerminateProcess(GetCurrentProcess(), (UINT)failures);
}
