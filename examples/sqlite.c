/* nmt as SQLite's allocator. Runs the SQL on standard input, and all the while compares nmt's live
 * bytes with SQLite's own count. */
#include <nmt/nmt.h>

#include <inttypes.h>
#include <malloc.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static nmt_category category;

static void *allocate(int bytes)
{
    return nmt_malloc(category, (size_t)bytes);
}

static void *resize(void *block, int bytes)
{
    return nmt_realloc(category, block, (size_t)bytes);
}

/* SQLite needs an answer while tracking is off, too. */
static int size_of(void *block)
{
    size_t bytes = nmt_block_bytes(block);
    return (int)(bytes != 0 ? bytes : malloc_usable_size(block));
}

static int round_up(int bytes)
{
    return (bytes + 7) & ~7;
}

static int start(void *unused)
{
    (void)unused;
    category = nmt_category_get("sqlite");
    return SQLITE_OK;
}

static const sqlite3_mem_methods methods = {
    .xMalloc = allocate,
    .xFree = nmt_free,
    .xRealloc = resize,
    .xSize = size_of,
    .xRoundup = round_up,
    .xInit = start,
};

static uint64_t comparisons, differences;

static int compare(void *unused)
{
    (void)unused;
    nmt_stats stats;
    nmt_category_stats(category, &stats);
    comparisons++;
    differences += stats.live_bytes != (uint64_t)sqlite3_memory_used() ||
                   stats.peak_bytes != (uint64_t)sqlite3_memory_highwater(0);
    return 0;
}

static int run(const char *sql)
{
    sqlite3 *db;
    int status = sqlite3_open(":memory:", &db);
    if (status == SQLITE_OK) {
        sqlite3_progress_handler(db, 10, compare, NULL);
        status = sqlite3_exec(db, sql, NULL, NULL, NULL);
    }
    if (status != SQLITE_OK)
        fprintf(stderr, "sqlite: %s\n", sqlite3_errmsg(db));
    sqlite3_close(db);
    return status;
}

int main(void)
{
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);

    char *sql = NULL;
    size_t capacity = 0;
    int status = getdelim(&sql, &capacity, '\0', stdin) > 0 ? run(sql) : SQLITE_OK;
    free(sql);

    compare(NULL);
    printf("peak of %lld bytes; %" PRIu64 " comparisons, %" PRIu64 " differences\n",
           sqlite3_memory_highwater(0), comparisons, differences);
    return status != SQLITE_OK;
}
