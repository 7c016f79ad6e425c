/* launcher FUNCTION PROGRAM [NAME=VALUE...] starts the program with that function and with only
 * those variables. Without arguments it is the program: it prints its environment, and leaks. */
#include "case.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>

SITE void site_child(void)
{
    leak(70000);
}

/* As the run-time libraries of some languages find it. */
static int has_auxiliary_vector(char **variables)
{
    while (*variables++ != NULL) {
    }
    const Elf64_auxv_t *entry = (const Elf64_auxv_t *)variables;
    while (entry->a_type != AT_NULL && entry->a_type != AT_PAGESZ)
        entry++;
    return entry->a_type == AT_PAGESZ && entry->a_un.a_val == PAGE;
}

static void by_shell(const char *function, const char *program)
{
    char command[PATH_MAX + 64];
    snprintf(command, sizeof command, "echo \"$0\" 'it'\\''s'; %s; exit 3", program);
    int status = strcmp(function, "system") == 0 ? system(command) : pclose(popen(command, "w"));
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
}

static char **launched;

static void by_vfork(char **command)
{
    pid_t child = vfork(); /* NOLINT: what is tested */
    if (child == 0)
        _exit(execve(command[0], command, launched + 1));
    wait_ok(child);
}

static long mapped_pages(void)
{
    char sizes[32] = "";
    int file = open("/proc/self/statm", O_RDONLY);
    CHECK(read(file, sizes, sizeof sizes - 1) > 0 && close(file) == 0);
    return strtol(sizes, NULL, 10);
}

static void *spawn_and_vfork(void *unused)
{
    char *command[] = {launched[0], NULL}, *idle[] = {"/bin/true", NULL};
    pid_t child = 0;
    CHECK(posix_spawn(&child, command[0], NULL, NULL, command, launched + 1) == 0);
    wait_ok(child);
    by_vfork(command);
    const long before = mapped_pages();
    for (int i = 0; i < 5; i++)
        by_vfork(idle);
    CHECK(mapped_pages() == before);
    return unused;
}

static void on_small_stack(char **program_and_variables)
{
    pthread_attr_t attributes;
    pthread_t thread;
    launched = program_and_variables;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    CHECK(pthread_create(&thread, &attributes, spawn_and_vfork, NULL) == 0);
    pthread_join(thread, NULL);
}

int main(int count, char **arguments, char **own)
{
    if (count == 1) {
        CHECK(own == environ && has_auxiliary_vector(own));
        while (*own != NULL)
            puts(*own++);
        site_child();
        return 0;
    }
    const char *function = arguments[1], *program = arguments[2];
    char *command[] = {arguments[2], NULL}, **variables = arguments + 3;
    pid_t child = 0;
    if (strcmp(function, "execve") == 0) {
        execve(program, command, variables);
    } else if (strcmp(function, "null") == 0) {
        syscall(SYS_execve, program, command, NULL);
    } else if (strcmp(function, "fexecve") == 0) {
        fexecve(open(program, O_RDONLY | O_CLOEXEC), command, variables);
    } else if (strcmp(function, "vfork") == 0) {
        if ((child = vfork()) == 0) /* NOLINT: what is tested */
            _exit(execve(program, command, variables));
    } else if (strcmp(function, "posix_spawn") == 0) {
        CHECK(posix_spawn(&child, program, NULL, NULL, command, variables) == 0);
    } else if (strcmp(function, "small_stack") == 0) {
        on_small_stack(arguments + 2);
        return 0;
    } else {
        environ = variables;
        by_shell(function, program);
        return 0;
    }
    wait_ok(child);
}
