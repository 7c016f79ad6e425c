#include "report/recording/write.h"

#include "report/os.h"
#include "report/progress.h"
#include "report/recording/recording.h"

#include <errno.h>
#include <string.h>

bool nmt_writer_check(struct nmt_writer *writer, int status)
{
    if (writer->status == SQLITE_OK && status != SQLITE_OK && status != SQLITE_DONE) {
        writer->status = status;
        writer->cause = (status & 0xff) == SQLITE_IOERR && errno != 0 ? strerror(errno)
                                                                      : sqlite3_errstr(status);
    }
    return writer->status == SQLITE_OK;
}

static bool execute(struct nmt_writer *writer, const char *sql)
{
    return writer->status == SQLITE_OK &&
           nmt_writer_check(writer, sqlite3_exec(writer->database, sql, NULL, NULL, NULL));
}

static void bind_column(const struct nmt_writer *writer, sqlite3_stmt *insert, int parameter,
                        const struct nmt_sql_column *column, const char *row,
                        const struct nmt_snapshot *snapshot)
{
    if (!nmt_snapshot_has_metric(snapshot, column->metric)) {
        sqlite3_bind_null(insert, parameter);
        return;
    }
    const void *value = row + column->offset;
    switch (column->type) {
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
    case NMT_SQL_TYPE_FLOAT:
        sqlite3_bind_double(insert, parameter, *(const float *)value);
        break;
    case NMT_SQL_TYPE_STACK:
        sqlite3_bind_int64(insert, parameter, writer->node_ids.at[*(const uint32_t *)value]);
        break;
    case NMT_SQL_TYPE_SERIES:
        sqlite3_bind_blob64(insert, parameter, value, snapshot->timeline.count * sizeof(int64_t),
                            SQLITE_STATIC);
        break;
    }
}

static void insert_rows(struct nmt_writer *writer, const struct nmt_snapshot *snapshot,
                        enum nmt_sql_table_id id, const void *rows, size_t first_id, size_t count)
{
    if (count == 0 || (writer->inserts[id] == NULL &&
                       !nmt_writer_check(writer, nmt_schema_prepare_insert(writer->database, id,
                                                                           &writer->inserts[id]))))
        return;
    const struct nmt_sql_table *table = &nmt_sql_tables[id];
    sqlite3_stmt *insert = writer->inserts[id];
    int keys = nmt_key_columns(id);
    sqlite3_bind_int64(insert, 1, writer->written.snapshots);
    for (size_t i = 0; i < count && writer->status == SQLITE_OK; i++) {
        const char *row = (const char *)rows + i * table->row_bytes;
        sqlite3_bind_int64(insert, keys, (int64_t)(first_id + i));
        for (size_t c = 0; c < table->column_count; c++)
            bind_column(writer, insert, keys + 1 + (int)c, &table->columns[c], row, snapshot);
        nmt_writer_check(writer, sqlite3_step(insert));
        sqlite3_reset(insert);
    }
}

/* There can be a hundred nodes for each site: too many for a row each. */
static void insert_nodes(struct nmt_writer *writer, size_t first)
{
    if (writer->insert_nodes == NULL &&
        !nmt_writer_check(writer, sqlite3_prepare_v2(writer->database,
                                                     "INSERT INTO stacks VALUES (?, ?, ?)", -1,
                                                     &writer->insert_nodes, NULL)))
        return;
    sqlite3_stmt *insert = writer->insert_nodes;
    size_t bytes = (writer->tree->nodes.count - first) * sizeof(struct nmt_node);
    sqlite3_bind_int64(insert, 1, writer->written.snapshots);
    sqlite3_bind_int64(insert, 2, writer->tree_base);
    if (nmt_writer_check(writer, sqlite3_bind_blob64(insert, 3, writer->tree->nodes.at + first,
                                                     bytes, SQLITE_STATIC)))
        nmt_writer_check(writer, sqlite3_step(insert));
    sqlite3_reset(insert);
}

static void forget_tree(struct nmt_writer *writer)
{
    nmt_snapshot_destroy(writer->tree);
    writer->tree = NULL;
    writer->stack_owner = NULL;
}

/* Adds the snapshot's nodes to the tree, and sets node_ids. False if there is no memory. */
static bool merge_stacks(struct nmt_writer *writer, const struct nmt_snapshot *snapshot)
{
    if (writer->frames == NULL)
        writer->frames = nmt_snapshot_new();
    if (writer->tree == NULL) {
        writer->tree = nmt_snapshot_new();
        writer->tree_base = writer->written.snapshots;
    }
    /* The members of a tree, and then the tree, each have the last one's nodes and some more. */
    const size_t first = (snapshot->stack_owner ?: snapshot) == writer->stack_owner
                             ? writer->node_ids.count
                             : NMT_EMPTY_STACK + 1;
    if (writer->frames == NULL || writer->tree == NULL ||
        !nmt_array_reserve(&writer->node_ids, snapshot->nodes.count))
        return false;
    writer->stack_owner = snapshot->stack_owner;
    writer->node_ids.count = snapshot->nodes.count;
    uint32_t *ids = writer->node_ids.at;
    ids[NMT_EMPTY_STACK] = NMT_EMPTY_STACK;
    struct nmt_stack_copier copier = {.from = snapshot, .to = writer->frames};
    for (size_t i = first; i < snapshot->nodes.count; i++) {
        const struct nmt_node *node = &snapshot->nodes.at[i];
        ids[i] = nmt_snapshot_node(writer->tree, ids[node->parent],
                                   nmt_copy_frame(&copier, node->frame));
    }
    nmt_stack_copier_free(&copier);
    return !writer->frames->out_of_memory && !writer->tree->out_of_memory;
}

static void insert_stacks(struct nmt_writer *writer, const struct nmt_snapshot *snapshot)
{
    if (writer->tree != NULL &&
        writer->tree->nodes.count + snapshot->nodes.count > NMT_MAX_SHARED_NODES)
        forget_tree(writer);
    size_t known_nodes = writer->tree != NULL ? writer->tree->nodes.count : 0;
    if (!merge_stacks(writer, snapshot)) {
        nmt_writer_check(writer, SQLITE_NOMEM);
        return;
    }
    insert_nodes(writer, known_nodes);
    size_t known = writer->written.frames, count = writer->frames->frames.count;
    if (count > known)
        insert_rows(writer, snapshot, NMT_SQL_FRAME, writer->frames->frames.at + known, known,
                    count - known);
    writer->written.frames = count;
}

static void insert_snapshot(struct nmt_writer *writer, const struct nmt_snapshot *snapshot)
{
    insert_stacks(writer, snapshot);
    insert_rows(writer, snapshot, NMT_SQL_SNAPSHOT, snapshot, (size_t)writer->written.snapshots, 1);
    insert_rows(writer, snapshot, NMT_SQL_LOSS, snapshot->losses, 0, NMT_LOSS_KINDS);
    for (enum nmt_sql_table_id id = 0; id < NMT_SQL_TABLES; id++) {
        if (nmt_sql_tables[id].array_offset == 0)
            continue;
        struct nmt_sql_rows rows;
        memcpy(&rows, (const char *)snapshot + nmt_sql_tables[id].array_offset, sizeof rows);
        insert_rows(writer, snapshot, id, rows.at, 0, rows.count);
    }
}

static bool in_transaction(const struct nmt_writer *writer)
{
    return writer->database != NULL && !sqlite3_get_autocommit(writer->database);
}

void nmt_writer_add(struct nmt_writer *writer, const struct nmt_snapshot *snapshot, bool principal)
{
    if (!in_transaction(writer) && execute(writer, "BEGIN") && writer->written.snapshots == 0)
        nmt_writer_check(writer, nmt_schema_create(writer->database));
    if (writer->status != SQLITE_OK)
        return;
    writer->written.snapshots++;
    insert_snapshot(writer, snapshot);
    if (principal)
        execute(writer,
                "UPDATE recording SET principal = (SELECT max(id) FROM snapshot), partial = 0");
}

bool nmt_writer_commit(struct nmt_writer *writer)
{
    if (in_transaction(writer))
        execute(writer, "COMMIT");
    if (writer->status == SQLITE_OK) {
        writer->committed = writer->written;
        return true;
    }
    writer->status = SQLITE_OK;
    if (in_transaction(writer))
        sqlite3_exec(writer->database, "ROLLBACK", NULL, NULL, NULL);
    writer->written = writer->committed;
    forget_tree(writer);
    return false;
}

void nmt_writer_switch(struct nmt_writer *writer, sqlite3 *database)
{
    for (enum nmt_sql_table_id table = 0; table < NMT_SQL_TABLES; table++) {
        sqlite3_finalize(writer->inserts[table]);
        writer->inserts[table] = NULL;
    }
    sqlite3_finalize(writer->insert_nodes);
    writer->insert_nodes = NULL;
    sqlite3_close(writer->database);
    writer->database = database;
}

void nmt_writer_free(struct nmt_writer *writer)
{
    nmt_writer_switch(writer, NULL);
    forget_tree(writer);
    nmt_snapshot_destroy(writer->frames);
    free(writer->node_ids.at);
}

bool nmt_writer_open_draft(struct nmt_writer *writer, struct nmt_replacement *file,
                           struct nmt_error *error)
{
    nmt_progress("writing", file->path);
    if (!nmt_replacement_begin(file, NMT_FILE_PRIVATE, error))
        return false;
    nmt_writer_check(writer, sqlite3_open_v2(file->draft, &writer->database,
                                             SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                                             nmt_unlocked_vfs));
    return execute(writer,
                   "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = 64") ||
           nmt_writer_finish_draft(writer, file, error);
}

bool nmt_writer_finish_draft(struct nmt_writer *writer, struct nmt_replacement *file,
                             struct nmt_error *error)
{
    bool written = nmt_writer_commit(writer) ||
                   nmt_fail(error, "cannot write %s: %s", file->path, writer->cause);
    nmt_writer_free(writer);
    bool finished = written && nmt_replacement_commit(file, error);
    nmt_replacement_cancel(file);
    return finished;
}

bool nmt_recording_save(const char *path, const struct nmt_snapshot *snapshot,
                        struct nmt_error *error)
{
    struct nmt_replacement file;
    struct nmt_writer writer = {0};
    if (!nmt_replacement_plan(&file, path, error))
        return false;
    if (file.discards)
        return true;
    if (!nmt_writer_open_draft(&writer, &file, error))
        return false;
    nmt_writer_add(&writer, snapshot, true);
    return nmt_writer_finish_draft(&writer, &file, error);
}
