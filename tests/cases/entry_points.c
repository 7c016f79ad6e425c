/* Allocates through every C entry point, frees one block of each pair, and
 * makes each entry point fail once. */
#include "case.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <string.h>

static size_t line_capacity;

static void *got(void *p, size_t align)
{
    KEEP(p);
    void *volatile seen = p;
    CHECK(seen && (uintptr_t)seen % align == 0);
    return p;
}
#define PAIR(call, align) (free(got(call, align)), (void)got(call, align))

SITE void site_malloc(void)
{
    PAIR(malloc(101), 16);
}

SITE void site_zero_size(void)
{
    PAIR(malloc(0), 1);
}

SITE void site_aligned_alloc(void)
{
    PAIR(aligned_alloc(256, 768), 256);
}

SITE void site_memalign(void)
{
    PAIR(memalign(1 << 20, 105), 1 << 20);
}

SITE void site_valloc(void)
{
    PAIR(valloc(106), PAGE);
}

#ifndef __GLIBC__
#define pvalloc valloc
#endif

SITE void site_pvalloc(void)
{
    PAIR(pvalloc(2 * PAGE), PAGE);
}

SITE void site_strdup(const char *s)
{
    PAIR(strdup(s), 1);
}

SITE void site_strndup(const char *s)
{
    PAIR(strndup(s, 4), 1);
}

SITE void site_calloc(void)
{
    free(got(memset(got(malloc(7 * 103), 16), 0xff, 7 * 103), 1));
    char *p = got(calloc(7, 103), 16);
    for (int i = 0; i < 7 * 103; i++)
        CHECK(p[i] == 0);
}

SITE void site_posix_memalign(void)
{
    void *p;
    CHECK(posix_memalign(&p, 64, 50) == 0);
    free(got(p, 64));
    CHECK(posix_memalign(&p, 4096, 104) == 0);
    got(p, 4096);
}

SITE void site_getline(FILE *in)
{
    char *line = NULL;
    CHECK(getline(&line, &line_capacity, in) == 1000);
    got(line, 1);
}

SITE void site_failures(void)
{
    void *volatile p;
    void *out = &out;
    CHECK(!(p = malloc(too_big)));
    CHECK(!(p = calloc(too_big, 4)));
    CHECK(!(p = memalign(64, too_big)));
    CHECK(!(p = aligned_alloc(64, too_big & ~(size_t)63)));
    CHECK(!(p = valloc(too_big)));
    CHECK(posix_memalign(&out, 24, 100) == EINVAL);
    CHECK(posix_memalign(&out, 64, too_big) == ENOMEM);
    free(p);
}

int main(void)
{
    static char text[1001], buffer[256];
    memset(text, 'x', 999);
    text[999] = '\n';
    FILE *in = fmemopen(text, 1000, "r");
    CHECK(in && setvbuf(in, buffer, _IOFBF, sizeof buffer) == 0);
    site_malloc();
    site_zero_size();
    site_calloc();
    site_posix_memalign();
    site_aligned_alloc();
    site_memalign();
    site_valloc();
    site_pvalloc();
    site_strdup("twelve bytes");
    site_strndup("twelve bytes");
    site_getline(in);
    site_failures();
    fclose(in);
    puts("expect malloc site_malloc 101 1");
    puts("expect malloc site_zero_size 0 1");
    puts("expect malloc site_calloc 721 1");
    puts("expect malloc site_posix_memalign 104 1");
    puts("expect malloc site_aligned_alloc 768 1");
    puts("expect malloc site_memalign 105 1");
    puts("expect malloc site_valloc 106 1");
    printf("expect malloc site_pvalloc %zu 1\n", 2 * PAGE);
    puts("expect malloc site_strdup 13 1");
    puts("expect malloc site_strndup 5 1");
    printf("expect malloc site_getline %zu 1\n", line_capacity);
    puts("expect malloc site_failures 0 0");
    puts("ok");
}
