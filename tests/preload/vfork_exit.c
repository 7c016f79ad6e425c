/* A vfork child calls _exit while it shares this process's memory. Then this process is killed. */
#include "case.h"

#include <signal.h>

int main(void)
{
    pid_t child = vfork();
    if (child == 0)
        _exit(0);
    wait_ok(child);
    raise(SIGKILL);
}
