/* The recording's tables, described once for creating, writing and reading them. A row of a table
 * is a struct of the model. Its key is (snapshot, id), where id is its index in its array.
 *
 * A new column or table says since which version it exists. In an older recording such a column
 * reads as 0 or "", and such a table as empty. */
#ifndef NMT_REPORT_RECORDING_SCHEMA_H
#define NMT_REPORT_RECORDING_SCHEMA_H

#include "report/snapshot.h"

#include <sqlite3.h>

#define NMT_RECORDING_APPLICATION_ID 0x6e6d7472 /* "nmtr" */
#define NMT_RECORDING_VERSION        3

enum nmt_sql_type {
    NMT_SQL_TYPE_TEXT,
    NMT_SQL_TYPE_BOOL,
    NMT_SQL_TYPE_INT32,
    NMT_SQL_TYPE_UINT32,
    NMT_SQL_TYPE_INT64,
    NMT_SQL_TYPE_FLOAT,
    NMT_SQL_TYPE_STACK,  /* a uint32_t, numbered in the file as a node of the shared tree */
    NMT_SQL_TYPE_SERIES, /* an int64_t for each point of the timeline, in a blob */
};

struct nmt_sql_column {
    const char *name;
    enum nmt_sql_type type;
    size_t offset;
    int since_version;
    enum nmt_metric metric; /* NULL is stored if the snapshot lacks this */
};

struct nmt_sql_table {
    const char *name;
    const struct nmt_sql_column *columns;
    size_t column_count;
    size_t row_bytes;
    size_t array_offset; /* of its NMT_ARRAY in the snapshot, or 0 if it needs special care */
    bool detail;
    int since_version; /* 0 stands for the first */
};

enum nmt_sql_table_id {
    NMT_SQL_SNAPSHOT, /* keyed by id alone */
    NMT_SQL_FRAME,    /* likewise: all snapshots share it */
    NMT_SQL_CATEGORY,
    NMT_SQL_SITE,
    NMT_SQL_SIZE,
    NMT_SQL_LOSS,
    NMT_SQL_WARNING,
    NMT_SQL_THREAD,
    NMT_SQL_SPACE,
    NMT_SQL_THREAD_STACKS,
    NMT_SQL_REGION,
    NMT_SQL_INHERITED,
    NMT_SQL_SHARED,
    NMT_SQL_MEMBER,
    NMT_SQL_TIMELINE,
    NMT_SQL_GROWTH,
    NMT_SQL_HISTORY,
    NMT_SQL_LEAK,
    NMT_SQL_HOLDER,
    NMT_SQL_TABLES,
};

extern const struct nmt_sql_table nmt_sql_tables[NMT_SQL_TABLES];

/* Any NMT_ARRAY. */
struct nmt_sql_rows {
    char *at;
    size_t count, capacity;
};

/* These return SQLite's status. */
int nmt_schema_create(sqlite3 *database);
/* Its parameters are the key's columns, then the table's. */
int nmt_schema_prepare_insert(sqlite3 *database, enum nmt_sql_table_id table,
                              sqlite3_stmt **insert);
/* Its one parameter is the first column of the key. */
int nmt_schema_prepare_select(sqlite3 *database, int64_t version, enum nmt_sql_table_id table,
                              sqlite3_stmt **select);

static inline int nmt_key_columns(enum nmt_sql_table_id table)
{
    return table <= NMT_SQL_FRAME ? 1 : 2;
}

#endif
