#include "run/plans.h"

#include "cli.h"
#include "patch/planner.h"
#include "report/files.h"
#include "tools/preload/program.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const loaders[] = {
    [NMT_GLIBC] = "/lib64/ld-linux-x86-64.so.2", [NMT_MUSL] = "/lib/ld-musl-x86_64.so.1"};

/* As ldd does. The loader runs none of the program's code. */
static _Noreturn void list_libraries(const char *program, enum nmt_libc libc, int output)
{
    dup2(output, STDOUT_FILENO);
    fcntl(STDOUT_FILENO, F_SETFD, 0);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    unsetenv("LD_AUDIT");
    unsetenv("LD_DEBUG");
    setenv("LD_TRACE_LOADED_OBJECTS", "1", true); /* musl goes by the name ldd instead */
    unsetenv("LD_WARN");
    execl(loaders[libc], "ldd", program, (char *)NULL);
    _exit(EXIT_FAILURE);
}

/* A line reads "\tNAME => PATH (ADDRESS)", or "\tPATH (ADDRESS)". */
static void plan_library(struct nmt_plans *plans, char *line)
{
    char *arrow = strstr(line, " => "), *end = strrchr(line, '(');
    const char *listed = arrow != NULL ? arrow + strlen(" => ") : line + 1;
    char path[PATH_MAX];
    if (end == NULL || end <= listed)
        return;
    end[-1] = '\0';
    if (strchr(listed, '/') != NULL && realpath(listed, path) != NULL)
        planner_add(plans, &(struct planner_module){.path = path, .name = path});
}

static void plan_libraries(struct nmt_plans *plans, const char *program, enum nmt_libc libc)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t loader = fork();
    if (loader == 0)
        list_libraries(program, libc, ends[1]);
    close(ends[1]);
    FILE *listing = fdopen(ends[0], "r");
    char line[2 * PATH_MAX];
    while (listing != NULL && fgets(line, sizeof line, listing) != NULL)
        plan_library(plans, line);
    if (listing != NULL)
        fclose(listing);
    if (loader > 0)
        waitpid(loader, NULL, 0);
}

/* Through a descriptor of ours, so that the program inherits none, and nothing is left behind.
 * Plans hold code, so no sandbox may change them. */
static int publish(const struct nmt_plans *plans)
{
    int fd = memfd_create("nmt-plans", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int kept = fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    if (kept < 0 || write(kept, plans, sizeof *plans) != sizeof *plans ||
        fcntl(kept, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0 ||
        setenv(NMT_PLAN_VARIABLE, NMT_PATH("/proc/%d/fd/%d", getpid(), kept), true) != 0)
        cli_note("cannot pass on the plan for the program's allocator: %m");
    if (fd >= 0)
        close(fd);
    return kept;
}

int cli_offer_plans(const char *command)
{
    static struct nmt_plans plans;
    char room[PATH_MAX], path[PATH_MAX];
    const char *found = nmt_program_find(command, room);
    struct nmt_program program;
    nmt_program_inspect(AT_FDCWD, found, &program);
    unsetenv(NMT_PLAN_VARIABLE);
    if (realpath(program.interpreter[0] != '\0' ? program.interpreter : found, path) == NULL)
        return -1;
    planner_add(&plans,
                &(struct planner_module){.path = path, .name = path, .is_executable = true});
    plan_libraries(&plans, path, program.libc);
    if (strstr(getenv("GLIBC_TUNABLES") ?: "", "SHSTK") != NULL)
        for (size_t i = 0; i < plans.count; i++)
            planner_refuse(&plans.at[i], "moved code does not work with a shadow stack. Take SHSTK "
                                         "out of GLIBC_TUNABLES.");
    return plans.count > 0 ? publish(&plans) : -1;
}
