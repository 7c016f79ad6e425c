#include "windows/launch.h"

#include "cli.h"

#include <shellapi.h>

/* The rest of our own command line, from its last count arguments on. A program splits its line by
 * rules of its own, as cmd.exe does, so it must get the very text that the user gave. */
static const wchar_t *last_arguments(int count)
{
    const wchar_t *line = GetCommandLineW(), *at = line;
    int total = 0;
    LocalFree(CommandLineToArgvW(line, &total));
    wchar_t *head = _wcsdup(line);
    if (head == NULL)
        cli_fail("not enough memory");
    /* They start at the first letter that adds one more to the arguments before them. */
    for (int so_far = 0; *at != L'\0'; at++) {
        const size_t length = (size_t)(at - line) + 1;
        head[length] = L'\0';
        LocalFree(CommandLineToArgvW(head, &so_far));
        head[length] = line[length];
        if (so_far > total - count)
            break;
    }
    free(head);
    return at;
}

HANDLE cli_launch(char **command)
{
    int count = 0;
    while (command[count] != NULL)
        count++;
    wchar_t *line = _wcsdup(last_arguments(count));
    STARTUPINFOW start = {.cb = sizeof start,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                          .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                          .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION started = {0};
    if (CreateProcessW(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &started))
        CloseHandle(started.hThread);
    else
        nmt_set_errno();
    free(line);
    return started.hProcess;
}
