/* Prints the bytes that are tracked, which include a plain malloc only if the shim tracks them.
 */
#include <nmt/nmt.h>

#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

__attribute__((noinline)) void fill_cache(void);

void fill_cache(void)
{
    block = nmt_malloc(nmt_category_get("db/cache"), 1000);
}

int main(void)
{
    nmt_stats before;
    nmt_stats after;
    if (nmt_category_stats(NMT_ALL, &before) != NMT_OK)
        return 1;
    fill_cache();
    block = malloc(234);
    if (nmt_category_stats(NMT_ALL, &after) != NMT_OK)
        return 1;
    printf("%d\n", (int)(after.live_bytes - before.live_bytes));
    return 0;
}
