/* Accounting by subsystem, with no init call. */
#include <nmt/nmt.h>

#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    void *page = nmt_malloc(nmt_category_get("db/cache"), 4096);
    char *query = nmt_strdup(nmt_category_get("db/parser"), "select 1");

    nmt_stats db;
    nmt_category_stats(nmt_category_get("db"), &db);
    printf("db: %" PRIu64 " bytes in %" PRIu64 " blocks\n", db.live_bytes, db.live_blocks);

    nmt_free(query);
    nmt_free(page);
}
