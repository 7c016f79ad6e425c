/* A plugin that links nmt. */
#include <nmt/nmt.h>

enum { BLOCK_BYTES = 1000 };

/* Allocates a block, and returns how many of them the process has, as this module sees it. */
unsigned take(void);
unsigned take(void)
{
    nmt_category category = nmt_category_get("plugin");
    nmt_stats stats;
    if (nmt_malloc(category, BLOCK_BYTES) == NULL || nmt_category_stats(category, &stats) != NMT_OK)
        return 0;
    return (unsigned)(stats.live_bytes / BLOCK_BYTES);
}

#ifdef TAKES_EARLY /* before nmt's own constructor, which follows this one in the link */
__attribute__((constructor(101))) static void take_early(void)
{
    take();
}
#endif
