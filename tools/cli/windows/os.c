#include "os.h"

#include "cli.h"
#include "report/files.h"
#include "report/windows/win32.h"
#include "windows/console.h"

#include <shellapi.h>

static struct {
    HANDLE screen;
    UINT code_page; /* 0 unless we have changed it */
    DWORD mode;
} console;

static HANDLE stop_event;

void cli_console_take(void)
{
    console.screen = GetStdHandle(isatty(STDOUT_FILENO) ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
    if (!GetConsoleMode(console.screen, &console.mode))
        return;
    console.code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    SetConsoleMode(console.screen, console.mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

void cli_console_give_back(void)
{
    if (console.code_page == 0)
        return;
    fflush(NULL);
    SetConsoleOutputCP(console.code_page);
    SetConsoleMode(console.screen, console.mode);
    console.code_page = 0;
}

static BOOL WINAPI notice_stop(DWORD kind)
{
    (void)kind;
    if (stop_event != NULL)
        return SetEvent(stop_event);
    cli_console_give_back();
    return FALSE;
}

char **cli_os_start(char **argv)
{
    _setmode(STDOUT_FILENO, O_BINARY);
    _setmode(STDERR_FILENO, O_BINARY);
    cli_console_take();
    atexit(cli_console_give_back);
    SetConsoleCtrlHandler(notice_stop, TRUE);

    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    argv = calloc((size_t)count + 1, sizeof *argv);
    for (int i = 0; i < count && argv != NULL; i++)
        if ((argv[i] = nmt_utf8_copy(wide[i])) == NULL)
            argv = NULL;
    if (argv == NULL)
        cli_fail("not enough memory");
    LocalFree(wide);
    return argv;
}

void cli_fit_terminal(struct nmt_render_options *options, int fd)
{
    HANDLE screen = (HANDLE)_get_osfhandle(fd);
    CONSOLE_SCREEN_BUFFER_INFO facts;
    DWORD mode;
    if (!GetConsoleScreenBufferInfo(screen, &facts) || !GetConsoleMode(screen, &mode))
        return;
    options->columns = facts.srWindow.Right - facts.srWindow.Left + 1;
    options->colour = (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) && getenv("NO_COLOR") == NULL;
}

static DWORD WINAPI run_thread(void *body)
{
    ((void *(*)(void *))body)(NULL);
    return 0;
}

bool cli_start_thread(void *(*body)(void *))
{
    HANDLE thread = CreateThread(NULL, 0, run_thread, (void *)body, 0, NULL);
    return thread != NULL && CloseHandle(thread);
}

void cli_catch_stops(void)
{
    stop_event = CreateEventW(NULL, TRUE, FALSE, NULL);
}

bool cli_wait_for_stop(int64_t deadline_ns)
{
    return nmt_wait_until(stop_event, deadline_ns);
}

const char *cli_temporary_folder(void)
{
    static char path[PATH_MAX];
    wchar_t wide[MAX_PATH + 1] = L"";
    const DWORD length = GetTempPathW(NMT_COUNT_OF(wide), wide);
    if (length > 0 && length < NMT_COUNT_OF(wide))
        wide[length - 1] = L'\0'; /* a backslash */
    return nmt_narrow_path(path, wide);
}
