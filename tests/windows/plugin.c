/* A DLL that calls back from a frame of FRAME_BYTES, or that holds the loader's lock for a while.
 */
#include <windows.h>

__declspec(dllexport) void call(void (*function)(void));

void call(void (*function)(void))
{
    volatile char room[FRAME_BYTES];
    room[0] = 0;
    function();
    room[1] = room[0];
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved);

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    HANDLE may_go_on = OpenEventW(SYNCHRONIZE, FALSE, L"nmt-test-may-go-on");
    if (reason == DLL_PROCESS_ATTACH && may_go_on != NULL)
        SignalObjectAndWait(OpenEventW(EVENT_MODIFY_STATE, FALSE, L"nmt-test-holds-lock"),
                            may_go_on, INFINITE, FALSE);
    CloseHandle(may_go_on);
    return TRUE;
}
