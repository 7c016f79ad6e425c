/* Blocks that libc allocates for the program, and those of its callbacks, count once and under
 * the program's frames. musl has no unwind tables, and builds some allocators on others. */
#include "case.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

static SITE int compare(const void *left, const void *right)
{
    static int calls;
    if (calls++ == 5)
        leak(101);
    return *(const int *)left - *(const int *)right;
}

SITE void site_qsort(void)
{
    int numbers[] = {5, 3, 8, 1, 9, 2, 7, 4, 6, 0};
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    KEEP(numbers);
}

SITE void site_strings(const char *text)
{
    char *printed;
    KEEP(strdup(text));
    KEEP(strndup(text, 4));
    CHECK(asprintf(&printed, "%s", text) == 10);
    free(printed);
}

static SITE void initialise(void)
{
    leak(102);
}

SITE void site_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CHECK(pthread_once(&once, initialise) == 0);
}

static SITE void handle(int number)
{
    leak(100 + (number == SIGUSR1 ? 3 : 0));
}

SITE void site_signal(void)
{
    CHECK(signal(SIGUSR1, handle) != SIG_ERR && raise(SIGUSR1) == 0);
}

SITE void site_forms(void)
{
    enum { LARGE_BYTES = 1 << 20 };
    void *aligned;
    CHECK(posix_memalign(&aligned, 64, 1000) == 0);
    KEEP(memalign(128, 2000));
    KEEP(valloc(3000));
    for (size_t bytes = 100; bytes < 2 * LARGE_BYTES; bytes *= 100) {
        char *block = malloc(bytes);
        KEEP(memset(block, 1, bytes));
        free(block);
        CHECK((block = calloc(1, bytes)) != NULL);
        KEEP(block);
        CHECK(block[0] == 0 && memcmp(block, block + 1, bytes - 1) == 0);
    }
}

static SITE void *site_thread(void *text)
{
    site_strings(text);
    return NULL;
}

int main(void)
{
    static char text[] = "0123456789";
    pthread_t thread;
    site_qsort();
    site_strings(text);
    site_once();
    site_signal();
    site_forms();
    CHECK(pthread_create(&thread, NULL, site_thread, text) == 0 && pthread_join(thread, NULL) == 0);
    puts("expect malloc site_qsort 101 1");
    puts("expect malloc site_strings 32 4");
    puts("expect malloc site_thread 16 2");
    puts("expect malloc site_once 102 1");
    puts("expect malloc site_signal 103 1");
    printf("expect total site_forms %d 9\n", 6000 + 2 * 1010100);
    puts("ok");
}
