/* Prints the bytes that are tracked. They include a plain malloc only under the shim or, given any
 * argument, by nmt_track_process(). */
#include <nmt/nmt.h>

#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

__attribute__((noinline)) void fill_cache(void);

void fill_cache(void)
{
    block = nmt_malloc(nmt_category_get("db/cache"), 1000);
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1 && nmt_track_process(true) != NMT_OK)
        return 1;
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
