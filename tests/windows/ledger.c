/* The ledger's file: who may read it, when it goes, and a disk that fills. */
#include "ledger/table.h"
#include "ledger/windows/folder.h"
#include "ledger/worth.h"
#include "support.h"

#include <aclapi.h>
#include <string.h>

#define FOLDER      L"ledgers \u00e4\u6f22"
#define FOLDER_UTF8 "ledgers \xc3\xa4\xe6\xbc\xa2"

enum { REGIONS = 60000, WAS_TRUNCATED = 40 };

/* Returns how many there are, and leaves the last one's path. A process of 0 stands for any. */
static unsigned find_ledgers(DWORD process, wchar_t path[MAX_PATH])
{
    WIN32_FIND_DATAW entry;
    swprintf(path, MAX_PATH, process != 0 ? FOLDER "\\%lu-*.ledger" : FOLDER "\\*.ledger", process);
    HANDLE search = FindFirstFileW(path, &entry);
    unsigned count = 0;
    for (bool has = search != INVALID_HANDLE_VALUE; has;
         has = FindNextFileW(search, &entry), count++)
        swprintf(path, MAX_PATH, FOLDER "\\%ls", entry.cFileName);
    FindClose(search);
    return count;
}

static bool is_live(const wchar_t *path)
{
    HANDLE file = CreateFileW(path, GENERIC_READ, NMT_SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
    assert_ptr_not_equal(file, INVALID_HANDLE_VALUE);
    const bool is_held = nmt_ledger_is_live(file);
    CloseHandle(file);
    return is_held;
}

static int empty_the_folder(void **state)
{
    (void)state;
    for (wchar_t path[MAX_PATH]; find_ledgers(0, path) > 0 && DeleteFileW(path);) {
    }
    SetEnvironmentVariableW(L"NMT_KEEP", NULL);
    return !SetEnvironmentVariableW(L"NMT_DIR", FOLDER);
}

static PROCESS_INFORMATION start_and_await(wchar_t path[MAX_PATH])
{
    HANDLE is_ready = CreateEventW(NULL, FALSE, FALSE, L"nmt-test-is-ready");
    const PROCESS_INFORMATION child = start_self(L"wait");
    join(is_ready);
    assert_int_equal(find_ledgers(child.dwProcessId, path), 1);
    return child;
}

static void kill(PROCESS_INFORMATION child)
{
    TerminateProcess(child.hProcess, 9);
    join(child.hProcess);
}

static void test_it_shows_who_lives_and_outlasts_a_kill(void **state)
{
    (void)state;
    wchar_t path[MAX_PATH];
    const PROCESS_INFORMATION child = start_and_await(path);
    assert_true(is_live(path));
    nmt_prune(FOLDER_UTF8);
    kill(child);
    nmt_prune(FOLDER_UTF8);
    assert_int_equal(find_ledgers(child.dwProcessId, path), 1);
    assert_false(is_live(path));
}

/* Wine adds the system to each list. */
static void test_only_its_user_may_open_it(void **state)
{
    (void)state;
    wchar_t path[MAX_PATH];
    kill(start_and_await(path));
    SID *owner;
    ACL *list;
    void *descriptor;
    assert_int_equal(GetNamedSecurityInfoW(path, SE_FILE_OBJECT,
                                           OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
                                           (void **)&owner, NULL, &list, NULL, &descriptor),
                     ERROR_SUCCESS);
    assert_true(list != NULL && list->AceCount > 0);
    for (DWORD i = 0; i < list->AceCount; i++) {
        ACCESS_ALLOWED_ACE *entry;
        assert_true(GetAce(list, i, (void **)&entry));
        assert_true(EqualSid(&entry->SidStart, owner) ||
                    IsWellKnownSid(&entry->SidStart, WinLocalSystemSid));
    }
    LocalFree(descriptor);
}

static void test_an_exit_removes_it_unless_it_is_kept(void **state)
{
    (void)state;
    wchar_t path[MAX_PATH];
    assert_int_equal(exit_code_of(start_self(L"exit").hProcess), 0);
    assert_int_equal(find_ledgers(0, path), 0);
    SetEnvironmentVariableW(L"NMT_KEEP", L"1");
    assert_int_equal(exit_code_of(start_self(L"exit").hProcess), 0);
    assert_int_equal(find_ledgers(0, path), 1);
}

static void test_dead_ones_are_pruned(void **state)
{
    (void)state;
    wchar_t path[MAX_PATH], copy[MAX_PATH];
    kill(start_and_await(path));
    for (unsigned i = 1; i <= 2 * NMT_MAX_DEAD_LEDGERS; i++) {
        swprintf(copy, MAX_PATH, FOLDER "\\1-0-%u.ledger", i);
        assert_true(CopyFileW(path, copy, TRUE));
    }
    kill(start_and_await(path));
    assert_int_equal(find_ledgers(0, path), NMT_MAX_DEAD_LEDGERS + 1);
}

static void test_a_folder_that_cannot_be_made(void **state)
{
    (void)state;
    SetEnvironmentVariableW(L"NMT_DIR", L"no\\such\\folder");
    assert_int_equal(exit_code_of(start_self(L"exit").hProcess), NMT_EIO);
}

/* NMT_TEST_SMALL_DISK is a drive with a few MiB. Another program may also take the rest of it. */
static void test_a_full_disk(void **state)
{
    (void)state;
    const wchar_t *disk = _wgetenv(L"NMT_TEST_SMALL_DISK");
    if (disk == NULL)
        skip();
    SetEnvironmentVariableW(L"NMT_DIR", disk);
    assert_int_equal(exit_code_of(start_self(L"grow").hProcess), WAS_TRUNCATED);
    assert_int_equal(exit_code_of(start_self(L"fill").hProcess), WAS_TRUNCATED);
}

static void test_the_hosts_memory_is_never_taken_for_a_window(void **state)
{
    (void)state;
    assert_int_equal(exit_code_of(start_self(L"cover").hProcess), WAS_TRUNCATED);
}

static void fill_the_disk(void)
{
    static char zeros[4096];
    SetCurrentDirectoryW(_wgetenv(L"NMT_DIR"));
    HANDLE file = CreateFileW(L"filler", GENERIC_WRITE, 0, NULL, CREATE_ALWAYS,
                              FILE_FLAG_DELETE_ON_CLOSE, NULL);
    while (WriteFile(file, zeros, sizeof zeros, &(DWORD){0}, NULL)) {
    }
}

static DWORD WINAPI reserve_many(void *thread)
{
    for (uintptr_t i = 1; i <= REGIONS; i++)
        nmt_region_reserve(NMT_ALL, (char *)(i << 20) + (uintptr_t)thread * 8192, 4096);
    return 0;
}

/* Reserves where the windows of the tables' next segments would go. */
static int cover_the_holes(void)
{
    const size_t bytes = (size_t)1 << 30;
    char *start = (char *)nmt_os_reserve(1) + NMT_OS_WINDOW_DISTANCE;
    if (VirtualAlloc(start, bytes, MEM_RESERVE, PAGE_READWRITE) == NULL)
        return 1;
    reserve_many(0);
    MEMORY_BASIC_INFORMATION pages;
    VirtualQuery(start, &pages, sizeof pages);
    const bool is_untouched = pages.State == MEM_RESERVE && pages.RegionSize == bytes;
    return is_untouched && (nmt_header()->flags & NMT_LEDGER_TRUNCATED) ? WAS_TRUNCATED : 2;
}

static int be_child(const char *mode)
{
    const nmt_status status = nmt_publish();
    if (status != NMT_OK || strcmp(mode, "exit") == 0)
        return (int)status;
    if (strcmp(mode, "wait") == 0)
        SignalObjectAndWait(OpenEventW(EVENT_MODIFY_STATE, FALSE, L"nmt-test-is-ready"),
                            GetCurrentProcess(), INFINITE, FALSE);
    if (strcmp(mode, "cover") == 0)
        return cover_the_holes();
    if (strcmp(mode, "fill") == 0)
        fill_the_disk();
    HANDLE threads[] = {start_thread(reserve_many, 0), start_thread(reserve_many, 1)};
    WaitForMultipleObjects(2, threads, TRUE, INFINITE);
    const bool is_exact = stats_of(NMT_ALL).reserved_bytes == 2ULL * REGIONS * 4096;
    return is_exact && (nmt_header()->flags & NMT_LEDGER_TRUNCATED) ? WAS_TRUNCATED : 1;
}

int main(int count, char **arguments)
{
    if (count > 1)
        return be_child(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_it_shows_who_lives_and_outlasts_a_kill, empty_the_folder),
        cmocka_unit_test_setup(test_only_its_user_may_open_it, empty_the_folder),
        cmocka_unit_test_setup(test_an_exit_removes_it_unless_it_is_kept, empty_the_folder),
        cmocka_unit_test_setup(test_dead_ones_are_pruned, empty_the_folder),
        cmocka_unit_test_setup(test_a_folder_that_cannot_be_made, empty_the_folder),
        cmocka_unit_test_setup(test_a_full_disk, empty_the_folder),
        cmocka_unit_test_setup(test_the_hosts_memory_is_never_taken_for_a_window, empty_the_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
