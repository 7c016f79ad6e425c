/* Trades blocks between the standard entry points and tcmalloc's own. */
#include "case.h"

#include <gperftools/tcmalloc.h>

static void *volatile block;

SITE void site_freed()
{
    void *aligned = nullptr;
    tc_free(block = malloc(1));
    tc_free_sized(block = malloc(2), 2);
    tc_delete_sized(block = operator new(4), 4);
    tc_deletearray(block = operator new[](8));
    free(block = tc_calloc(4, 4));
    operator delete(block = tc_new(32));
    CHECK(tc_posix_memalign(&aligned, 64, 64) == 0);
    free(aligned);
    free(block = tc_memalign(64, 128));
    KEEP(0);
}

SITE void site_first_owner()
{
    CHECK(block = malloc(10));
}

SITE void site_moved()
{
    CHECK(block = tc_realloc(block, 7000));
}

int main()
{
    site_freed();
    site_first_owner();
    site_moved();
    puts("expect malloc site_freed 0 0");
    puts("expect total site_freed 255 8");
    puts("expect malloc site_first_owner 0 0");
    puts("expect malloc site_moved 7000 1");
    puts("ok");
}
