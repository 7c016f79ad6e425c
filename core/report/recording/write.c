#include "report/files.h"
#include "report/progress.h"
#include "report/recording/recording.h"
#include "report/recording/schema.h"
#include "report/replacement.h"

#include <errno.h>

struct nmt_recorder {
    struct nmt_replacement file;
    sqlite3 *database; /* opened for the first snapshot */
    sqlite3_stmt *inserts[NMT_SQL_TABLES];
    struct nmt_snapshot *frames; /* those of all snapshots so far */
    int64_t snapshots, principal;
    bool failed;
    struct nmt_error error;
};

/* Keeps the first failure. Returns whether all is well so far. */
static bool check(struct nmt_recorder *recorder, int status)
{
    if (!recorder->failed && status != SQLITE_OK && status != SQLITE_DONE) {
        recorder->failed = true;
        int cause = status == SQLITE_IOERR ? errno : 0;
        nmt_fail(&recorder->error, "cannot write %s: %s", recorder->file.path,
                 cause != 0 ? strerror(cause) : sqlite3_errstr(status));
    }
    return !recorder->failed;
}

static bool execute(struct nmt_recorder *recorder, const char *sql)
{
    return !recorder->failed &&
           check(recorder, sqlite3_exec(recorder->database, sql, NULL, NULL, NULL));
}

/* The file has a temporary name until it is complete, so it needs no journal and no locks. */
static void open_database(struct nmt_recorder *recorder)
{
    recorder->failed = !nmt_replacement_begin(&recorder->file, &recorder->error);
    if (recorder->failed ||
        !check(recorder,
               sqlite3_open_v2(recorder->file.draft, &recorder->database,
                               SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none")) ||
        !execute(recorder, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                           "PRAGMA cache_size = 64; BEGIN") ||
        !check(recorder, nmt_schema_create(recorder->database)))
        return;
    for (enum nmt_sql_table_id table = 0; table < NMT_SQL_TABLES; table++)
        check(recorder,
              nmt_schema_prepare_insert(recorder->database, table, &recorder->inserts[table]));
}

static void bind_column(sqlite3_stmt *insert, int parameter, enum nmt_sql_type type,
                        const void *value, const struct nmt_snapshot *snapshot)
{
    switch (type) {
    case NMT_SQL_TYPE_TEXT:
        sqlite3_bind_text(insert, parameter, *(const char *const *)value, -1, SQLITE_STATIC);
        break;
    case NMT_SQL_TYPE_BOOL:
        sqlite3_bind_int(insert, parameter, *(const bool *)value);
        break;
    case NMT_SQL_TYPE_INT32:
        sqlite3_bind_int(insert, parameter, *(const int32_t *)value);
        break;
    case NMT_SQL_TYPE_UINT32:
        sqlite3_bind_int64(insert, parameter, *(const uint32_t *)value);
        break;
    case NMT_SQL_TYPE_INT64:
        sqlite3_bind_int64(insert, parameter, *(const int64_t *)value);
        break;
    case NMT_SQL_TYPE_SERIES:
        sqlite3_bind_blob64(insert, parameter, value, snapshot->timeline.count * sizeof(int64_t),
                            SQLITE_STATIC);
        break;
    }
}

static void insert_rows(struct nmt_recorder *recorder, const struct nmt_snapshot *snapshot,
                        enum nmt_sql_table_id id, const void *rows, size_t first_id, size_t count)
{
    const struct nmt_sql_table *table = &nmt_sql_tables[id];
    sqlite3_stmt *insert = recorder->inserts[id];
    int keys = nmt_key_columns(id);
    sqlite3_bind_int64(insert, 1, recorder->snapshots);
    for (size_t i = 0; i < count && !recorder->failed; i++) {
        const char *row = (const char *)rows + i * table->row_bytes;
        sqlite3_bind_int64(insert, keys, (int64_t)(first_id + i));
        for (size_t c = 0; c < table->column_count; c++)
            bind_column(insert, keys + 1 + (int)c, table->columns[c].type,
                        row + table->columns[c].offset, snapshot);
        check(recorder, sqlite3_step(insert));
        sqlite3_reset(insert);
    }
}

/* There can be a hundred nodes for each site: too many for a row each. */
static void insert_nodes(struct nmt_recorder *recorder, const struct nmt_node *nodes, size_t count)
{
    sqlite3_stmt *insert;
    if (!check(recorder, sqlite3_prepare_v2(recorder->database, "INSERT INTO stacks VALUES (?, ?)",
                                            -1, &insert, NULL)))
        return;
    sqlite3_bind_int64(insert, 1, recorder->snapshots);
    if (check(recorder,
              sqlite3_bind_blob64(insert, 2, nodes, count * sizeof *nodes, SQLITE_STATIC)))
        check(recorder, sqlite3_step(insert));
    sqlite3_finalize(insert);
}

static void insert_stacks(struct nmt_recorder *recorder, const struct nmt_snapshot *snapshot)
{
    struct nmt_snapshot *shared = recorder->frames;
    size_t known = shared->frames.count;
    struct nmt_stack_copier copier = {.from = snapshot, .to = shared};
    struct nmt_node *nodes = calloc(snapshot->nodes.count, sizeof *nodes);
    for (size_t i = 1; i < snapshot->nodes.count && nodes != NULL; i++)
        nodes[i] = (struct nmt_node){snapshot->nodes.at[i].parent,
                                     nmt_copy_frame(&copier, snapshot->nodes.at[i].frame)};
    nmt_stack_copier_free(&copier);
    if (check(recorder, nodes == NULL || shared->out_of_memory ? SQLITE_NOMEM : SQLITE_OK))
        insert_nodes(recorder, nodes, snapshot->nodes.count);
    free(nodes);
    if (shared->frames.count > known)
        insert_rows(recorder, snapshot, NMT_SQL_FRAME, shared->frames.at + known, known,
                    shared->frames.count - known);
}

static void insert_snapshot(struct nmt_recorder *recorder, const struct nmt_snapshot *snapshot)
{
    insert_rows(recorder, snapshot, NMT_SQL_SNAPSHOT, snapshot, (size_t)recorder->snapshots, 1);
    insert_rows(recorder, snapshot, NMT_SQL_LOSS, snapshot->losses, 0, NMT_LOSS_KINDS);
    insert_stacks(recorder, snapshot);
    for (enum nmt_sql_table_id id = 0; id < NMT_SQL_TABLES; id++) {
        if (nmt_sql_tables[id].array_offset == 0)
            continue;
        struct nmt_sql_rows rows;
        memcpy(&rows, (const char *)snapshot + nmt_sql_tables[id].array_offset, sizeof rows);
        insert_rows(recorder, snapshot, id, rows.at, 0, rows.count);
    }
}

struct nmt_recorder *nmt_recorder_start(const char *path, struct nmt_error *error)
{
    struct nmt_recorder *recorder = calloc(1, sizeof *recorder);
    if (recorder != NULL)
        recorder->frames = nmt_snapshot_new();
    if (recorder == NULL || recorder->frames == NULL)
        nmt_fail(error, "not enough memory to write %s", path);
    else if (nmt_replacement_plan(&recorder->file, path, error))
        return recorder;
    nmt_recorder_abandon(recorder);
    return NULL;
}

bool nmt_recorder_add(struct nmt_recorder *recorder, const struct nmt_snapshot *snapshot,
                      bool principal, struct nmt_error *error)
{
    if (recorder->file.discards)
        return true;
    nmt_progress("writing", recorder->file.path);
    if (recorder->database == NULL && !recorder->failed)
        open_database(recorder);
    recorder->snapshots++;
    if (principal || recorder->principal == 0)
        recorder->principal = recorder->snapshots;
    if (!recorder->failed)
        insert_snapshot(recorder, snapshot);
    if (recorder->failed)
        *error = recorder->error;
    return !recorder->failed;
}

static void close_database(struct nmt_recorder *recorder)
{
    for (enum nmt_sql_table_id table = 0; table < NMT_SQL_TABLES; table++) {
        sqlite3_finalize(recorder->inserts[table]);
        recorder->inserts[table] = NULL;
    }
    check(recorder, sqlite3_close(recorder->database));
    recorder->database = NULL;
}

bool nmt_recorder_finish(struct nmt_recorder *recorder, struct nmt_error *error)
{
    bool finished = recorder->file.discards;
    if (!finished) {
        char sql[128];
        sqlite3_snprintf(sizeof sql, sql, "INSERT INTO recording VALUES (%lld); COMMIT",
                         (long long)recorder->principal);
        execute(recorder, sql);
        close_database(recorder);
        *error = recorder->error;
        finished = !recorder->failed && nmt_replacement_commit(&recorder->file, error);
    }
    nmt_recorder_abandon(recorder);
    return finished;
}

void nmt_recorder_abandon(struct nmt_recorder *recorder)
{
    if (recorder == NULL)
        return;
    close_database(recorder);
    nmt_replacement_cancel(&recorder->file);
    nmt_snapshot_free(recorder->frames);
    free(recorder);
}

bool nmt_recording_save(const char *path, const struct nmt_snapshot *snapshot,
                        struct nmt_error *error)
{
    struct nmt_recorder *recorder = nmt_recorder_start(path, error);
    if (recorder == NULL)
        return false;
    nmt_recorder_add(recorder, snapshot, true, error);
    return nmt_recorder_finish(recorder, error);
}
