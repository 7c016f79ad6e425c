/* Preloaded into `nmt attach`, which it kills between the first two patches. */
#include <dlfcn.h>
#include <signal.h>

enum { POKE_TEXT = 4, JUMP_OPCODE = 0xe9 };

long ptrace(int request, int thread, void *address, unsigned long word);

/* The word ends with the five bytes of a patch. */
long ptrace(int request, int thread, void *address, unsigned long word)
{
    static int patches;
    if (request == POKE_TEXT && (word >> 24 & 0xff) == JUMP_OPCODE && patches++ == 1)
        raise(SIGKILL);
    __typeof__(ptrace) *next = dlsym(RTLD_NEXT, "ptrace");
    return next(request, thread, address, word);
}
