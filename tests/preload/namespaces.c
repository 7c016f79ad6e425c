/* Plugins in link namespaces of their own, each with a copy of libc. */
#include "case.h"

#include <gnu/lib-names.h>
#include <pthread.h>
#include <string.h>

#ifdef PLUGIN
static pthread_key_t key;
static int destroyed_count;

static void destroy(void *value)
{
    CHECK(value == &key);
    destroyed_count++;
}

static __attribute__((constructor)) SITE void site_constructor(void)
{
    CHECK(pthread_key_create(&key, destroy) == 0);
    leak(100);
}

/* The copies of libc share a thread's specific values, of which nmt has one. */
static SITE void *site_thread(void *unused)
{
    CHECK(pthread_getspecific(key) == NULL && pthread_setspecific(key, &key) == 0);
    leak(2000);
    CHECK(pthread_getspecific(key) == &key);
    return unused;
}

SITE void site_plugin(void)
{
    char *volatile text = strdup("through libc");
    CHECK(text = realloc(text, 70000));
    free(text = strdup("freed"));
}

void run_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, site_thread, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0 && destroyed_count == 1);
}
#else
/* More than nmt has room for at once. A separate libpthread is never unloaded, nor its namespace.
 */
enum { ROUNDS = GLIBC_BEFORE(34) ? 4 : 80 };

static void *open_apart(int number, int flags)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s-%d.so", self_path(), number);
    void *handle = dlmopen(LM_ID_NEWLM, path, flags);
    CHECK(handle);
    return handle;
}

SITE void site_bare_libc(void *libc)
{
    CHECK(((void *(*)(size_t))dlsym(libc, "malloc"))(30));
}

int main(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        void *plugin = open_apart(1, round % 2 ? RTLD_LAZY : RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "site_plugin"))();
        CHECK(dlclose(plugin) == 0);
    }
    ((void (*)(void))dlsym(open_apart(2, RTLD_LAZY), "run_thread"))();
    site_bare_libc(dlmopen(LM_ID_NEWLM, LIBC_SO, RTLD_NOW));
    printf("expect total site_plugin %d %d\n", ROUNDS * (13 + 70000 + 6), ROUNDS * 3);
    printf("expect total site_constructor %d %d\n", (ROUNDS + 1) * 100, ROUNDS + 1);
    puts("expect malloc site_thread 2000 1");
    puts("expect malloc site_bare_libc 30 1");
    puts("ok");
}
#endif
