/* Allocates through libc's own functions, and from each kind of first frame. */
#include "program.h"

#include <dirent.h>
#include <regex.h>

static SITE void open_file(void)
{
    CHECK(fopen("/dev/null", "re") != NULL);
}

static SITE void open_folder(void)
{
    CHECK(opendir("/") != NULL);
}

static SITE void compile_pattern(void)
{
    static regex_t pattern;
    CHECK(regcomp(&pattern, "(a|b[0-9]+)*c", REG_EXTENDED) == 0);
}

static SITE void *on_thread(void *unused)
{
    open_file();
    return unused;
}

static void run_thread(void)
{
    CHECK(pthread_join(start_thread(on_thread, NULL), NULL) == 0);
}

__attribute__((constructor)) static SITE void construct(void)
{
    leak(10);
}

static SITE void at_exit(void)
{
    leak(20);
}

/* Each failure links a module into the loader's list, and frees it again. */
static void *fail_to_load(void *unused)
{
    for (unsigned long i = 0; i < amount; i++)
        CHECK(dlopen("./broken.so", RTLD_NOW) == NULL);
    return unused;
}

static void load_beside_failures(void)
{
    const pthread_t thread = start_thread(fail_to_load, NULL);
    char path[32];
    for (int i = 0; snprintf(path, sizeof path, "./plugin-%d.so", i), access(path, F_OK) == 0;
         i++) {
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin != NULL);
        ((void (*)(void))dlsym(plugin, "plugin_entry"))();
    }
    CHECK(pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"file", open_file},    {"folder", open_folder},         {"pattern", compile_pattern},
        {"thread", run_thread}, {"loads", load_beside_failures}, {"wait", wait_for_test},
    };
    CHECK(atexit(at_exit) == 0);
    return perform(steps, COUNT_OF(steps), argc, argv);
}
