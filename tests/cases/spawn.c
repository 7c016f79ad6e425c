/* Starts children with vfork (exiting, failing to exec, and exec'ing), posix_spawn, system
 * and popen. They inherit the environment but must not touch the parent's numbers. */
#include "case.h"

#include <spawn.h>
#include <string.h>

SITE void site_kept(void)
{
    leak(92);
}

SITE void site_child_only(void)
{
    leak(779);
}

static void run_vfork(const char *path, char **args, int fallback)
{
    pid_t pid = vfork();
    if (pid == 0) {
        if (path)
            execv(path, args);
        _exit(fallback);
    }
    wait_ok(pid);
    site_kept();
}

int main(int argc, char **argv)
{
    char *args[] = {argv[0], "child", NULL}, line[16];
    pid_t pid;
    site_kept();
    if (argc > 1) {
        site_child_only();
        return 0;
    }
    run_vfork(NULL, args, 0);
    run_vfork("/dev/null/missing", args, 0);
    run_vfork(self_path(), args, 1);
    CHECK(!posix_spawn(&pid, self_path(), NULL, NULL, args, environ));
    wait_ok(pid);
    int status = system("exit 3");
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    FILE *out = popen("echo hello 2>&1", "r");
    CHECK(out && fgets(line, sizeof line, out) && !strcmp(line, "hello\n"));
    CHECK(fgetc(out) == EOF && pclose(out) == 0);
    site_kept();
    puts("expect malloc site_kept 460 5");
    puts("expect malloc site_child_only 0 0");
    puts("ok");
}
