/* Frees and allocates in thread_local destructors and in every round of pthread key
 * destructors. Half the threads make their first allocation only in the last round. */
#include "case.h"

#include <pthread.h>
#include <stdint.h>

enum { THREADS = 40 };
static pthread_key_t key;

SITE void *site_thread_owned()
{
    void *p = malloc(900);
    CHECK(p);
    KEEP(p);
    return p;
}

SITE void site_cxx_dtor()
{
    leak(71);
}

SITE void site_last_round()
{
    leak(72);
}

struct Holder {
    void *p = site_thread_owned();
    ~Holder()
    {
        free(p);
        site_cxx_dtor();
    }
};
static thread_local void *held;

static void key_dtor(void *value)
{
    uintptr_t round = (uintptr_t)value;
    if (held) {
        free(held);
        held = round < PTHREAD_DESTRUCTOR_ITERATIONS ? site_thread_owned() : nullptr;
    }
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS)
        CHECK(!pthread_setspecific(key, (void *)(round + 1)));
    else
        site_last_round();
}

static void *run(void *busy)
{
    if (busy) {
        static thread_local Holder holder;
        held = site_thread_owned();
    }
    CHECK(!pthread_setspecific(key, (void *)1));
    return nullptr;
}

int main()
{
    CHECK(!pthread_key_create(&key, key_dtor));
    for (int i = 0; i < THREADS; i++) {
        pthread_t t;
        CHECK(!pthread_create(&t, nullptr, run, i % 2 ? &key : nullptr) &&
              !pthread_join(t, nullptr));
    }
    puts("expect malloc site_thread_owned 0 0");
    printf("expect malloc site_cxx_dtor %d %d\n", 71 * THREADS / 2, THREADS / 2);
    printf("expect malloc site_last_round %d %d\n", 72 * THREADS, THREADS);
    puts("ok");
}
