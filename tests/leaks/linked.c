/* Links nmt, which sees only a part of its heap. It loses 300 bytes in the category db/cache. */
#include "program.h"

#include <nmt/nmt.h>

static void **volatile unseen_owner;

static void on_crossing(nmt_category category, void *context)
{
    (void)category, (void)context;
}

SCENE allocate(void)
{
    const nmt_category cache = nmt_category_get("db/cache"), pool = nmt_category_get("pool");
    unseen_owner = calloc(1, 100);
    unseen_owner[3] = nmt_calloc(cache, 1, 100);
    REQUIRE(nmt_budget_set_soft(cache, 1 << 20, on_crossing, nmt_calloc(cache, 1, 200)) == NMT_OK);
    REQUIRE(nmt_calloc(cache, 1, 300) != NULL);
    /* Addresses of a device, say, to which no scan could find a pointer. */
    REQUIRE(nmt_pool_record(pool, (void *)0x10000, 400) == NMT_OK);
}

int main(void)
{
    allocate();
    wipe_stack();
    announce();
    await_end_of_input();
    return 0;
}
