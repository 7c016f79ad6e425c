/* launch RESULT RUNS [NAME=VALUE]... COMMAND...
 *
 * Runs the command RUNS times with those variables set, and writes the mean cost of a run to RESULT
 * as JSON. It is a small program of its own because a child starts with its parent's peak RSS, and
 * so that a preloaded tracker sees the command alone, not the script that leads to it. */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double ms_of(struct timeval time)
{
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static void run(char **command)
{
    pid_t pid;
    int error = posix_spawnp(&pid, command[0], NULL, NULL, command, environ);
    if (error != 0)
        errx(1, "%s: %s", command[0], strerror(error));
    int status;
    if (waitpid(pid, &status, 0) != pid)
        err(1, "waitpid");
    if (WIFSIGNALED(status))
        errx(1, "%s: %s", command[0], strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) != 0)
        errx(1, "%s: exit status %d", command[0], WEXITSTATUS(status));
}

static void write_cost(const char *path, double runs, double wall_ms)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    FILE *file = fopen(path, "we");
    if (file == NULL)
        err(1, "%s", path);
    fprintf(file, "{\"wall_ms\": %f, \"cpu_ms\": %f, \"faults\": %f, \"peak_mib\": %f}\n",
            wall_ms / runs, (ms_of(usage.ru_utime) + ms_of(usage.ru_stime)) / runs,
            (double)usage.ru_minflt / runs, (double)usage.ru_maxrss / 1024);
    if (fclose(file) != 0)
        err(1, "%s", path);
}

int main(int argc, char **argv)
{
    long runs = argc > 3 ? strtol(argv[2], NULL, 10) : 0;
    if (runs < 1)
        errx(2, "usage: launch RESULT RUNS [NAME=VALUE]... COMMAND...");
    char **command = argv + 3;
    for (; command[1] != NULL && strchr(*command, '=') != NULL; command++)
        putenv(*command);

    double start_ms = now_ms();
    for (long i = 0; i < runs; i++)
        run(command);
    write_cost(argv[1], (double)runs, now_ms() - start_ms);
    return 0;
}
