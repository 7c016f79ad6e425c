/* Execs itself twice, the second time from a thread, then survives a failed exec.
 * Only what the last image allocated is live at the end. */
#include "case.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

static char *name;

SITE void site_old_image(void)
{
    void *p = malloc(5000);
    CHECK(p && mmap(NULL, PAGE, RW, ANON, -1, 0) != MAP_FAILED);
    KEEP(p);
}

SITE void site_every_image(void)
{
    leak(93);
}

static void *become(void *stage)
{
    site_old_image();
    execl(self_path(), name, (char *)stage, (char *)NULL);
    CHECK(!"exec");
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t t;
    name = argv[0];
    site_every_image();
    if (argc == 1)
        become("2");
    if (!strcmp(argv[1], "2")) {
        CHECK(!pthread_create(&t, NULL, become, "3"));
        pthread_join(t, NULL);
        return 1;
    }
    CHECK(execv("/dev/null/missing", argv) == -1 && errno == ENOTDIR);
    site_every_image();
    puts("expect malloc site_old_image 0 0");
    puts("expect mmap site_old_image 0 0");
    puts("expect malloc site_every_image 186 2");
    puts("ok");
}
