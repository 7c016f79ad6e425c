/* Writes over its arguments and environment, as servers do to set their title, before its first
 * allocation. Then it allocates, starts a thread and forks. */
#include "case.h"

#include <pthread.h>
#include <string.h>

SITE void *site_kept(void *unused)
{
    leak(37);
    return unused;
}

static void scribble(char **strings)
{
    for (; *strings != NULL; strings++) {
        memset(*strings, 'x', strlen(*strings) + 1);
        *strings = (char *)1;
    }
}

int main(int argc, char **argv)
{
    pthread_t thread;
    CHECK(argc == 1);
    scribble(argv);
    scribble(environ);
    environ = NULL;
    site_kept(NULL);
    CHECK(!pthread_create(&thread, NULL, site_kept, NULL) && !pthread_join(thread, NULL));
    pid_t child = fork();
    if (child == 0)
        exit(site_kept(NULL) != NULL);
    wait_ok(child);
    puts("expect malloc site_kept 74 2");
    puts("ok");
}
