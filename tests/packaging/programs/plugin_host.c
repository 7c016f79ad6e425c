/* usage: plugin_host STEP...
 *
 * A step is the path of a plugin, which is opened, and whose take() is called on a new thread. A
 * prefix says how: see modes. "self" is the executable, if it has plugin.c. "close" closes all that
 * is open. Prints each result of take(), and for "close" how many plugins stay loaded.
 *
 * The loader's list is locked during each call, and the threads end only after the last step. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STEPS = 512 };

unsigned take(void) __attribute__((weak));

static struct {
    const char *path;
    void *handle;
} plugins[MOST_STEPS];
static pthread_t threads[MOST_STEPS];
static size_t plugin_count, thread_count;
static sem_t has_called, may_end;

static void *call_and_live_on(void *function)
{
    printf("%u\n", ((__typeof__(take) *)function)());
    sem_post(&has_called);
    sem_wait(&may_end);
    return NULL;
}

static int call_under_lock(struct dl_phdr_info *module, size_t bytes, void *function)
{
    (void)module, (void)bytes;
    if (pthread_create(&threads[thread_count++], NULL, call_and_live_on, function) != 0)
        abort();
    sem_wait(&has_called);
    return 1;
}

static void *open_plugin(const char *step)
{
    static const struct {
        const char *prefix;
        int flags;
    } modes[] = {{"global:", RTLD_NOW | RTLD_GLOBAL},
                 {"deep:", RTLD_NOW | RTLD_DEEPBIND},
                 {"lazy:", RTLD_LAZY},
                 {"", RTLD_NOW}};
    size_t mode = 0;
    while (strncmp(step, modes[mode].prefix, strlen(modes[mode].prefix)) != 0)
        mode++;
    const char *path = step + strlen(modes[mode].prefix);
    void *handle = dlopen(path, modes[mode].flags);
    if (handle == NULL) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    plugins[plugin_count].path = path;
    plugins[plugin_count++].handle = handle;
    return dlsym(handle, "take");
}

static void close_plugins(void)
{
    unsigned staying = 0;
    for (size_t i = 0; i < plugin_count; i++)
        dlclose(plugins[i].handle);
    for (size_t i = 0; i < plugin_count; i++)
        staying += dlopen(plugins[i].path, RTLD_LAZY | RTLD_NOLOAD) != NULL;
    plugin_count = 0;
    printf("%u stay\n", staying);
}

int main(int count, char **steps)
{
    sem_init(&has_called, 0, 0);
    sem_init(&may_end, 0, 0);
    for (int i = 1; i < count && i < MOST_STEPS; i++) {
        if (strcmp(steps[i], "close") == 0)
            close_plugins();
        else
            dl_iterate_phdr(call_under_lock,
                            strcmp(steps[i], "self") == 0 ? (void *)take : open_plugin(steps[i]));
    }
    for (size_t i = 0; i < thread_count; i++)
        sem_post(&may_end);
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
