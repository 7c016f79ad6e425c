/* A pool of threads serves SQLite queries for three tenants. Each tenant has a budget, which covers
 * its cache and its queries, and each query has a short-lived category with a limit of its own. */
#include <nmt/nmt.h>

#include <inttypes.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define DATABASE        "file:/shop?vfs=memdb" /* in memory, and shared by all connections */

enum { KIB = 1 << 10, MIB = 1 << 20 };
enum { THREADS = 4, QUERY_LIMIT_BYTES = 8 * MIB, ENTRY_BYTES = 64 * KIB, CACHE_ENTRIES = 40 };

static struct tenant {
    const char *name;
    uint64_t budget_bytes;
    nmt_category category;
    pthread_mutex_t cache_lock;
    void *cache[CACHE_ENTRIES]; /* stands for anything that can be made again */
    size_t cached;
} tenants[] = {
    {.name = "large", .budget_bytes = 64 * MIB},
    {.name = "medium", .budget_bytes = 6 * MIB},
    {.name = "small", .budget_bytes = 3 * MIB},
};

static struct query {
    struct tenant *tenant;
    const char *name, *sql;
    char outcome[NMT_MAX_PATH_BYTES + 64];
    nmt_stats stats;
} queries[] = {
    {.tenant = &tenants[0], .name = "runaway", .sql = "SELECT * FROM orders, orders b ORDER BY 4"},
    {.tenant = &tenants[0], .name = "count", .sql = "SELECT count(*) FROM orders"},
    /* It fits once a part of the cache is gone. */
    {.tenant = &tenants[1], .name = "notes", .sql = "SELECT count(DISTINCT note) FROM orders"},
    /* It is too large for this tenant even with no cache. */
    {.tenant = &tenants[2], .name = "notes", .sql = "SELECT count(DISTINCT note) FROM orders"},
    {.tenant = &tenants[0], .name = "notes", .sql = "SELECT count(DISTINCT note) FROM orders"},
    {.tenant = &tenants[0], .name = "sum", .sql = "SELECT sum(id) FROM orders"},
};

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "tenants: cannot %s\n", what);
        exit(1);
    }
}

/* SQLite's allocator: a block counts in the scope of the thread that first asks for it. */

static void *allocate(int bytes)
{
    return nmt_malloc(NMT_SCOPE_CATEGORY, (size_t)bytes);
}

static void *resize(void *block, int bytes)
{
    return nmt_realloc(NMT_SAME_OWNER, block, (size_t)bytes);
}

static int size_of(void *block)
{
    return (int)nmt_block_bytes(block);
}

static int round_up(int bytes)
{
    return (bytes + 7) & ~7;
}

static int start(void *unused)
{
    (void)unused;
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

/* Runs inside the allocation that lacks room, so nothing may allocate while it holds cache_lock. */
static void evict(nmt_category category, uint64_t needed_bytes, void *context)
{
    (void)category;
    struct tenant *tenant = context;
    pthread_mutex_lock(&tenant->cache_lock);
    for (uint64_t freed = 0; freed < needed_bytes && tenant->cached > 0; freed += ENTRY_BYTES)
        nmt_free(tenant->cache[--tenant->cached]);
    pthread_mutex_unlock(&tenant->cache_lock);
}

static void add_tenant(struct tenant *tenant)
{
    char cache_path[NMT_MAX_PATH_BYTES + 1];
    snprintf(cache_path, sizeof cache_path, "%s/cache", tenant->name);
    const nmt_category cache = nmt_category_get(cache_path);
    tenant->category = nmt_category_get(tenant->name);
    require(nmt_budget_set_hard(tenant->category, tenant->budget_bytes) == NMT_OK, "set a budget");

    while (tenant->cached < CACHE_ENTRIES)
        tenant->cache[tenant->cached++] = nmt_malloc(cache, ENTRY_BYTES);
    pthread_mutex_init(&tenant->cache_lock, NULL);
    nmt_budget_set_reclaim(cache, evict, tenant);
}

/* The data lasts for as long as the connection that this returns. */
static sqlite3 *load_database(void)
{
    static const char sql[] =
        "CREATE TABLE orders AS"
        " WITH RECURSIVE n(id) AS (VALUES (1) UNION ALL SELECT id + 1 FROM n LIMIT 20000)"
        " SELECT id, printf('%0200d', id) AS note FROM n";
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* it would take a global lock for each block */
    sqlite3_config(SQLITE_CONFIG_URI, 1);

    sqlite3 *db;
    nmt_scope_push(nmt_category_get("database"));
    require(sqlite3_open(DATABASE, &db) == SQLITE_OK &&
                sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK,
            "load the database");
    nmt_scope_pop();
    return db;
}

static int keep_row(void *context, int count, char **values, char **names)
{
    (void)count, (void)names;
    struct query *query = context;
    snprintf(query->outcome, sizeof query->outcome, "%s", values[0] != NULL ? values[0] : "NULL");
    return 0;
}

static int execute(struct query *query)
{
    /* Sorts stay in memory, where the limit sees them. */
    static const char settings[] = "PRAGMA temp_store = MEMORY; PRAGMA cache_size = 16";
    sqlite3 *db;
    int status = sqlite3_open(DATABASE, &db);
    if (status == SQLITE_OK)
        status = sqlite3_exec(db, settings, NULL, NULL, NULL);
    if (status == SQLITE_OK)
        status = sqlite3_exec(db, query->sql, keep_row, query, NULL);
    sqlite3_close(db);
    return status;
}

static void serve(struct query *query)
{
    const nmt_category category = nmt_category_open(query->tenant->category, query->name);
    require(nmt_budget_set_hard(category, QUERY_LIMIT_BYTES) == NMT_OK, "limit a query");
    nmt_scope_push(category);
    const int status = execute(query);
    nmt_scope_pop();

    /* Before the close, since the refusal may name the query's category. */
    nmt_refusal refusal;
    if (status == SQLITE_NOMEM && nmt_budget_last_refusal(&refusal) == NMT_OK)
        snprintf(query->outcome, sizeof query->outcome, "refused by the %" PRIu64 " MiB of %s",
                 refusal.hard_bytes / MIB, nmt_category_path(refusal.category));
    else if (status != SQLITE_OK)
        snprintf(query->outcome, sizeof query->outcome, "%s", sqlite3_errstr(status));
    nmt_category_stats(category, &query->stats);
    nmt_category_close(category);
}

static void *work(void *unused)
{
    static atomic_size_t next;
    for (size_t i; (i = next++) < COUNT_OF(queries);)
        serve(&queries[i]);
    return unused;
}

int main(void)
{
    for (size_t i = 0; i < COUNT_OF(tenants); i++)
        add_tenant(&tenants[i]);
    sqlite3 *db = load_database();

    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, work, NULL) == 0, "start a thread");
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    sqlite3_close(db);

    for (const struct query *query = queries; query < queries + COUNT_OF(queries); query++)
        printf("%s/%s: %s (peak %" PRIu64 " KiB, %" PRIu64 " bytes left)\n", query->tenant->name,
               query->name, query->outcome, query->stats.peak_bytes / KIB, query->stats.live_bytes);
    for (size_t i = 0; i < COUNT_OF(tenants); i++)
        printf("%s: %zu of %d entries still cached\n", tenants[i].name, tenants[i].cached,
               CACHE_ENTRIES);
}
