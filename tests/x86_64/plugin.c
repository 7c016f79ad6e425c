/* A plugin that allocates in its constructor, through its PLT and through a pointer in its data. */
#include "../cases/case.h"

#ifdef OWN_MALLOC
/* Its own lazy imports must keep finding this when it is opened with RTLD_DEEPBIND. */
static char arena[4096];
static volatile size_t last_bytes;

void *malloc(size_t bytes)
{
    last_bytes = bytes;
    return bytes <= sizeof arena ? arena : NULL;
}
#endif

static void *(*volatile allocate)(size_t) = malloc;

static __attribute__((constructor)) SITE void site_constructor(void)
{
    leak(11);
}

SITE void site_plugin(void);
SITE void site_plugin(void)
{
    void *block = malloc(200);
#ifdef OWN_MALLOC
    CHECK(last_bytes == 200);
#else
    free(malloc(1000));
#endif
    KEEP(block);
    KEEP(allocate(30));
}
