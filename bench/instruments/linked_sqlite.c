/* A host that links nmt: SQLite, with nmt_malloc for its allocator, runs the script in a file.
 * Without NMT_LEVEL it keeps its own allocator, for the baseline and the peers. */
#include <err.h>
#include <malloc.h>
#include <nmt/nmt.h>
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

static int size_of(void *block)
{
    return (int)malloc_usable_size(block);
}

static void track_sqlite(void)
{
    sqlite3_mem_methods methods;

    category = nmt_category_get("db/sqlite");
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &methods);
    methods.xMalloc = allocate;
    methods.xRealloc = resize;
    methods.xFree = nmt_free;
    methods.xSize = size_of;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
}

static int print_row(void *unused, int count, char **values, char **names)
{
    (void)unused;
    (void)names;
    for (int column = 0; column < count; column++)
        puts(values[column]);
    return 0;
}

int main(int argc, char **argv)
{
    char *script = NULL;
    size_t capacity = 0;
    sqlite3 *database = NULL;

    if (argc != 2)
        errx(2, "usage: linked-sqlite SCRIPT");
    FILE *file = fopen(argv[1], "r");
    if (file == NULL || getdelim(&script, &capacity, '\0', file) < 0)
        err(1, "%s", argv[1]);
    fclose(file);

    if (getenv("NMT_LEVEL") != NULL)
        track_sqlite();
    if (sqlite3_open(":memory:", &database) != SQLITE_OK ||
        sqlite3_exec(database, script, print_row, NULL, NULL) != SQLITE_OK)
        errx(1, "%s", sqlite3_errmsg(database));
    sqlite3_close(database);
    free(script);
    return 0;
}
