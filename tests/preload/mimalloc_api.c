/* Trades blocks between the standard entry points and mimalloc's own. */
#include "case.h"

#include <mimalloc.h>

static void *volatile block;

SITE void site_freed(void)
{
    mi_free(block = malloc(1));
    mi_free_size(block = malloc(2), 2);
    mi_free_size_aligned(block = aligned_alloc(4, 4), 4, 4);
    free(block = mi_strdup("seven b"));
    free(block = mi_calloc(4, 4));
    free(block = mi_zalloc_aligned(32, 64));
    CHECK(!mi_reallocf(block = mi_malloc(64), too_big)); /* frees when it fails */
}

SITE void site_destroyed(void)
{
    mi_heap_t *heap = mi_heap_new();
    block = mi_heap_malloc(heap, 100);
    CHECK(block = mi_heap_realloc(heap, block, 1000));
    mi_heap_destroy(heap);
    KEEP(0);
}

SITE void site_first_owner(void)
{
    CHECK(block = malloc(10));
}

SITE void site_moved(void)
{
    CHECK(block = mi_recalloc(mi_realloc_aligned(block, 100, 64), 7, 1000));
}

int main(void)
{
    site_freed();
    site_destroyed();
    site_first_owner();
    site_moved();
    puts("expect malloc site_freed 0 0");
    puts("expect total site_freed 127 7");
    puts("expect malloc site_destroyed 0 0");
    puts("expect malloc site_first_owner 0 0");
    puts("expect malloc site_moved 7000 1");
    puts("ok");
}
