/* A program for nmt.exe to read. Each argument is a step; test_command.py knows the figures, and
 * finds the lines by their comments. */
#include <nmt/nmt.h>
#include <nmt/snapshot.h>

#include <stdlib.h>
#include <windows.h>

static void *volatile kept;

static inline __attribute__((always_inline)) void add_entry(size_t bytes)
{
    kept = nmt_malloc(nmt_category_get("db/caché"), bytes); /* line: add_entry */
}

static __attribute__((noinline)) void fill_cache(void)
{
    for (volatile int i = 0; i < 100; i++)
        add_entry(1000); /* line: fill_cache */
}

static __attribute__((noinline)) void grow_index(void)
{
    kept = nmt_malloc(nmt_category_get("db/index"), 7777); /* line: grow_index */
}

static __attribute__((noinline)) void map_arena(void)
{
    void *base = VirtualAlloc(NULL, 1 << 20, MEM_RESERVE, PAGE_READWRITE);
    nmt_region_reserve(nmt_category_get("arena"), base, 1 << 20);
    nmt_region_commit(VirtualAlloc(base, 8192, MEM_COMMIT, PAGE_READWRITE), 8192);
}

/* Says that it has got here, and waits for a line. */
static void pause_here(void)
{
    printf("%lu\n", GetCurrentProcessId());
    fflush(stdout);
    getchar();
}

static void start_child(bool waits)
{
    wchar_t program[MAX_PATH];
    PROCESS_INFORMATION child;
    GetModuleFileNameW(NULL, program, MAX_PATH);
    if (!CreateProcessW(program, waits ? (wchar_t[]){L"child"} : (wchar_t[]){L"child pause"}, NULL,
                        NULL, TRUE, 0, NULL, NULL, &(STARTUPINFOW){.cb = sizeof(STARTUPINFOW)},
                        &child))
        exit(1);
    WaitForSingleObject(child.hProcess, INFINITE);
}

static void save_snapshot(void)
{
    nmt_snapshot *snapshot;
    if (nmt_snapshot_take(NMT_LEVEL_DETAIL, &snapshot) != NMT_OK ||
        nmt_snapshot_save(snapshot, "från insidan.nmt") != NMT_OK)
        exit(1);
}

int wmain(int count, wchar_t **steps);

int wmain(int count, wchar_t **steps)
{
    fill_cache(); /* line: wmain */
    map_arena();
    for (int i = 1; i < count; i++) {
        if (wcscmp(steps[i], L"grow") == 0)
            grow_index();
        else if (wcscmp(steps[i], L"pause") == 0)
            pause_here();
        else if (wcscmp(steps[i], L"sleep") == 0)
            Sleep(1000);
        else if (wcscmp(steps[i], L"child") == 0 || wcscmp(steps[i], L"paused-child") == 0)
            start_child(steps[i][0] == L'c');
        else if (wcscmp(steps[i], L"save") == 0)
            save_snapshot();
        else if (wcscmp(steps[i], L"farewell") == 0)
            nmt_report_at_exit(NMT_LEVEL_DETAIL, 1);
        else if (wcscmp(steps[i], L"terminate") == 0)
            TerminateProcess(GetCurrentProcess(), 9);
        else if (wcscmp(steps[i], L"fail") == 0)
            return 3;
        else
            for (const wchar_t *letter = steps[i]; *letter != L'\0'; letter++)
                printf("%x%c", *letter, letter[1] != L'\0' ? ' ' : '\n');
    }
    return 0;
}
