/* A linked program for the tests that set variables or preload. The first argument picks a part. */
#include <nmt/nmt.h>

#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../portable.h"

static void *volatile kept;

static void print_limits(char **paths)
{
    for (; *paths != NULL; paths++) {
        nmt_budget budget;
        nmt_budget_get(nmt_category_get(*paths), &budget);
        printf("%" PRId64 "\n", (int64_t)budget.hard_bytes);
    }
}

static __attribute__((noinline)) void misuse_first_block(void)
{
    char *volatile block = nmt_malloc(NMT_ALL, 5);
    block[5] = '\0';
    nmt_free(block);
    nmt_free(block);
}

static void use_usable_bytes(void)
{
    char *volatile block = nmt_malloc(NMT_ALL, 5);
    char *plain = malloc(5);
    memset(block, 0, malloc_usable_size(block));
    printf("%zu %d\n", malloc_usable_size(block), malloc_usable_size(plain) >= 5);
    nmt_free(block);
    free(plain);
}

static void *rename_late(void *barrier)
{
    kept = nmt_malloc(NMT_ALL, 1);
    pthread_setname_np(pthread_self(), barrier != NULL ? "still running" : "ended");
    if (barrier != NULL) {
        pthread_barrier_wait(barrier);
        pause();
    }
    return NULL;
}

static void rename_threads(void)
{
    static pthread_barrier_t barrier;
    pthread_t ended, running;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&ended, NULL, rename_late, NULL);
    pthread_join(ended, NULL);
    pthread_create(&running, NULL, rename_late, &barrier);
    pthread_barrier_wait(&barrier);
    pthread_setname_np(pthread_self(), "main, renamed");
}

/* Plain malloc(), as a library that knows nothing of nmt would call it. */
static void use_scope_and_pool(void)
{
    nmt_scope_push(nmt_category_get("library"));
    char *chunk = kept = malloc(5000);
    nmt_scope_pop();
    nmt_pool_record(nmt_category_get("library/pool"), chunk + 8, 300);
}

int main(int count, char **arguments)
{
    const char *part = count > 1 ? arguments[1] : "";
    if (strcmp(part, "limits") == 0)
        print_limits(arguments + 2);
    else if (strcmp(part, "misuse") == 0)
        misuse_first_block();
    else if (strcmp(part, "usable") == 0)
        use_usable_bytes();
    else if (strcmp(part, "rename") == 0)
        rename_threads();
    else if (strcmp(part, "scope") == 0)
        use_scope_and_pool();
    else
        return 2;
}
