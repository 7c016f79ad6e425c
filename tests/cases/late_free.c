/* Frees and allocates after the destructors of preloaded libraries have run: in a
 * plugin's destructor, and in a stream's write hook during exit's final flush. */
#include "case.h"

static void *volatile held, *volatile sink;

#ifdef PLUGIN
SITE __attribute__((constructor)) void site_plugin_init(void)
{
    CHECK(held = malloc(7000));
}

SITE __attribute__((destructor)) void site_plugin_fini(void)
{
    free(held);
    CHECK(sink = malloc(601));
}
#else
SITE void site_until_flush(void)
{
    CHECK(held = malloc(9000));
}

SITE ssize_t site_last_flush(void *cookie, const char *data, size_t n)
{
    (void)cookie, (void)data;
    if (n == 0) /* as musl also calls it */
        return 0;
    free(held);
    CHECK(sink = malloc(602));
    return (ssize_t)n;
}

int main(void)
{
    open_plugin(1, RTLD_NOW);
    site_until_flush();
    FILE *f = fopencookie(NULL, "w", (cookie_io_functions_t){.write = site_last_flush});
    CHECK(f && fputc('x', f) == 'x');
    puts("expect malloc site_plugin_init 0 0");
    puts("expect malloc site_plugin_fini 601 1");
    puts("expect malloc site_until_flush 0 0");
    puts("expect malloc site_last_flush 602 1");
    puts("ok");
}
#endif
