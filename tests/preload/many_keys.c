/* Takes so many thread keys and fork handlers, before any constructor, that the next of either
 * makes libc allocate. */
#include "case.h"

#include <pthread.h>

static void nothing(void)
{
}

static void take_many(void)
{
    pthread_key_t key;
    for (int i = 0; i < 96; i++)
        CHECK(!pthread_key_create(&key, NULL) && !pthread_atfork(nothing, nothing, nothing));
}

__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = take_many;

SITE void *site_kept(void *unused)
{
    leak(43);
    return unused;
}

int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 10; i++)
        CHECK(!pthread_create(&thread, NULL, site_kept, NULL) && !pthread_join(thread, NULL));
    puts("expect total site_kept 430 10");
    puts("ok");
}
