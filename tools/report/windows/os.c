#include "report/os.h"

#include "report/files.h"
#include "report/windows/win32.h"

#include <errno.h>

const char nmt_program_magic[] = "MZ";
const char nmt_unlocked_vfs[] = "win32-none";
const char nmt_abrupt_end[] = "ended, by a crash or by force";

bool nmt_make_folder(const char *chosen, char path[PATH_MAX])
{
    char usual[NMT_FOLDER_PATH_BYTES];
    const bool is_named = chosen != NULL || nmt_folder_default(usual);
    nmt_format_path(path, "%s", chosen ?: is_named ? usual : "%LOCALAPPDATA%\\nmt");
    errno = ENOENT;
    return is_named && (mkdir(path, S_IRWXU) == 0 || access(path, F_OK) == 0);
}

void nmt_each_default_folder(void (*visit)(const char *folder, void *context), void *context)
{
    char usual[NMT_FOLDER_PATH_BYTES];
    if (nmt_folder_default(usual))
        visit(usual, context);
}

bool nmt_ledger_is_held(int fd)
{
    return nmt_ledger_is_live((HANDLE)_get_osfhandle(fd));
}

struct call {
    void (*function)(void);
    void *caller;
};

static void WINAPI run_call(void *context)
{
    const struct call *call = context;
    call->function();
    SwitchToFiber(call->caller);
}

/* A new thread would not start while the loader's lock is held, as it is for a report at exit. */
void nmt_call_on_stack(void (*function)(void), size_t bytes)
{
    const bool was_fiber = IsThreadAFiber();
    struct call call = {function, was_fiber ? GetCurrentFiber() : ConvertThreadToFiber(NULL)};
    if (call.caller == NULL)
        return;
    void *callee = CreateFiberEx(0, bytes, 0, run_call, &call);
    if (callee != NULL) {
        SwitchToFiber(callee);
        DeleteFiber(callee);
    }
    if (!was_fiber)
        ConvertFiberToThread();
}
