/* launcher FUNCTION PROGRAM starts the program with that function, and ends as it does. */
#include "program.h"

#include <spawn.h>

static char **command;

static void by_execve(void)
{
    CHECK(execve(command[0], command, environ) == 0);
}

static void by_execvp(void)
{
    CHECK(execvp(command[0], command) == 0);
}

static void by_execl(void)
{
    CHECK(execl(command[0], command[0], (char *)NULL) == 0);
}

static void by_posix_spawn(void)
{
    pid_t child;
    CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    wait_ok(child);
}

static void by_posix_spawnp(void)
{
    pid_t child;
    CHECK(posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0);
    wait_ok(child);
}

static void by_system(void)
{
    CHECK(system(command[0]) == 0);
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"execve", by_execve},
        {"execvp", by_execvp},
        {"execl", by_execl},
        {"posix_spawn", by_posix_spawn},
        {"posix_spawnp", by_posix_spawnp},
        {"system", by_system},
    };
    CHECK(argc == 3);
    command = argv + 2;
    perform_one(steps, COUNT_OF(steps), argv[1]);
    return 0;
}
