/* Allocates in constructors before main; frees and allocates in atexit handlers,
 * static destructors and .fini_array. */
#include "case.h"

static void *volatile for_atexit, *volatile for_fini, *volatile sink;

SITE __attribute__((constructor(101))) void site_constructor()
{
    CHECK(for_atexit = malloc(1000));
    CHECK(for_fini = malloc(2000));
    CHECK(sink = malloc(502));
}

SITE char *site_static_object()
{
    char *p = new char[3000];
    KEEP(p);
    return p;
}

static struct Holder {
    char *p = site_static_object();
    ~Holder()
    {
        delete[] p;
    }
} holder;

SITE void site_atexit()
{
    free(for_atexit);
    CHECK(sink = malloc(503));
}

SITE __attribute__((destructor(101))) void site_fini()
{
    free(for_fini);
    CHECK(sink = malloc(504));
}

int main()
{
    CHECK(!atexit(site_atexit));
    puts("expect malloc site_constructor 502 1");
    puts("expect malloc site_static_object 0 0");
    puts("expect malloc site_atexit 503 1");
    puts("expect malloc site_fini 504 1");
    puts("ok");
}
