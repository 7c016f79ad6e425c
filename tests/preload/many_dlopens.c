/* Loads 100 copies of a plugin that has thread-local data while a thread waits. That thread's
 * next access to such data makes the loader grow its TLS vector with realloc. */
#include "case.h"

#ifdef PLUGIN
static __thread char data[100];

SITE char *touch(void)
{
    return data;
}
#else
#include <fcntl.h>
#include <pthread.h>
#include <sys/sendfile.h>

#define COPIES 100

static char *(*touches[COPIES])(void);
static pthread_barrier_t barrier;

/* The loader tells files apart by inode, and by name. */
static void *open_copy(int number)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s-1.so", self_path());
    int from = open(path, O_RDONLY);
    snprintf(path, sizeof path, "./copy-%d.so", number);
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
    CHECK(sendfile(to, from, NULL, 1 << 30) > 0 && !close(from) && !close(to));
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    return plugin;
}

SITE void site_kept(void)
{
    leak(10);
}

static void *run(void *unused)
{
    site_kept();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < COPIES; i++) {
        site_kept();
        CHECK(touches[i]());
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    CHECK(!pthread_barrier_init(&barrier, NULL, 2) && !pthread_create(&thread, NULL, run, NULL));
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < COPIES; i++)
        CHECK(touches[i] = (char *(*)(void))dlsym(open_copy(i), "touch"));
    pthread_barrier_wait(&barrier);
    CHECK(!pthread_join(thread, NULL));
    printf("expect malloc site_kept %d %d\nok\n", 10 * (COPIES + 1), COPIES + 1);
}
#endif
