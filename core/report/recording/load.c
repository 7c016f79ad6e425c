/* A recording is untrusted: its schema may be anything, so the work that SQLite does for it is
 * bounded by its size, and every index in it is checked. */
#include "os/compiler.h"
#include "report/files.h"
#include "report/progress.h"
#include "report/recording/recording.h"
#include "report/recording/schema.h"

#include <endian.h>
#include <unistd.h>

enum {
    STEPS_PER_CHECK = 4096,
    STEPS_PER_FILE_BYTE = 16,
    MIN_FRAME_BYTES = 8,
};

struct loading {
    const char *path;
    sqlite3 *database;
    int64_t file_bytes, steps_left;
    int64_t id; /* of the snapshot */
    struct nmt_snapshot *snapshot;
    struct nmt_error *error;
};

static bool damaged(struct loading *loading, const char *why)
{
    nmt_fail(loading->error, "%s is a truncated or damaged recording: %s", loading->path, why);
    return false;
}

static bool check(struct loading *loading, int status)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    if (status == SQLITE_NOTADB)
        nmt_fail(loading->error, "%s is not an nmt recording", loading->path);
    else if (status == SQLITE_NOMEM || status == SQLITE_IOERR || status == SQLITE_CANTOPEN)
        nmt_fail(loading->error, "cannot read %s: %s", loading->path, sqlite3_errstr(status));
    else
        damaged(loading, sqlite3_errmsg(loading->database));
    return false;
}

static int spend_steps(void *context)
{
    struct loading *loading = context;
    loading->steps_left -= STEPS_PER_CHECK;
    return loading->steps_left < 0;
}

static sqlite3_stmt *query(struct loading *loading, const char *sql, int64_t parameter)
{
    sqlite3_stmt *statement = NULL;
    if (check(loading, sqlite3_prepare_v2(loading->database, sql, -1, &statement, NULL)))
        sqlite3_bind_int64(statement, 1, parameter);
    return statement;
}

/* A query with no rows gives 0. */
static bool query_number(struct loading *loading, const char *sql, int64_t parameter,
                         int64_t *number)
{
    sqlite3_stmt *statement = query(loading, sql, parameter);
    bool ok = statement != NULL && check(loading, sqlite3_step(statement));
    *number = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return ok;
}

static bool check_kind(struct loading *loading)
{
    int64_t application, version, pages, page_bytes, computed;
    if (!query_number(loading, "PRAGMA application_id", 0, &application) ||
        !query_number(loading, "PRAGMA user_version", 0, &version))
        return false;
    if (application != NMT_RECORDING_APPLICATION_ID)
        return check(loading, SQLITE_NOTADB);
    if (version != NMT_RECORDING_VERSION)
        return nmt_fail(loading->error,
                        "%s is a recording of version %lld, and this nmt reads version %d",
                        loading->path, (long long)version, NMT_RECORDING_VERSION);
    if (!query_number(loading, "PRAGMA page_count", 0, &pages) ||
        !query_number(loading, "PRAGMA page_size", 0, &page_bytes) ||
        !query_number(loading,
                      "SELECT 1 FROM sqlite_schema AS s, pragma_table_xinfo(s.name) WHERE "
                      "s.type = 'table' AND (hidden OR dflt_value IS NOT NULL)",
                      0, &computed))
        return false;
    if (computed != 0) /* such columns could yield far more bytes than the file holds */
        return damaged(loading, "it has computed columns");
    return pages * page_bytes <= loading->file_bytes || damaged(loading, "it ends too early");
}

static bool open_database(struct loading *loading)
{
    char path[PATH_MAX]; /* absolute, or SQLite would give "file:" and ":memory:" a meaning */
    struct stat status;
    if (realpath(loading->path, path) == NULL || stat(path, &status) != 0)
        return nmt_fail(loading->error, "cannot open %s: %m", loading->path);
    loading->file_bytes = status.st_size;
    loading->steps_left = (status.st_size + STEPS_PER_CHECK) * STEPS_PER_FILE_BYTE;
    if (!check(loading, sqlite3_open_v2(path, &loading->database,
                                        SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, "unix-none")))
        return false;
    sqlite3 *database = loading->database;
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_drop_modules(database, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, (int)NMT_MIN(status.st_size + PATH_MAX, INT_MAX));
    sqlite3_progress_handler(database, STEPS_PER_CHECK, spend_steps, loading);
    return check(loading, sqlite3_exec(database,
                                       "PRAGMA cell_size_check = ON; PRAGMA cache_size = 64; BEGIN",
                                       NULL, NULL, NULL)) &&
           check_kind(loading);
}

static bool choose_snapshot(struct loading *loading, uint32_t process)
{
    if (process == 0)
        return query_number(loading, "SELECT principal FROM recording", 0, &loading->id);
    return query_number(loading, "SELECT max(id) FROM snapshot WHERE pid = ?", process,
                        &loading->id) &&
           (loading->id != 0 ||
            nmt_fail(loading->error, "%s holds no process %u", loading->path, process));
}

static const char *column_text(struct loading *loading, sqlite3_stmt *select, int column)
{
    const char *text = (const char *)sqlite3_column_text(select, column);
    return nmt_snapshot_text(loading->snapshot, text != NULL ? text : "");
}

static void fetch_column(struct loading *loading, sqlite3_stmt *select, int column,
                         enum nmt_sql_type type, void *value)
{
    switch (type) {
    case NMT_SQL_TYPE_TEXT:
        *(const char **)value = column_text(loading, select, column);
        break;
    case NMT_SQL_TYPE_BOOL:
        *(bool *)value = sqlite3_column_int(select, column) != 0;
        break;
    case NMT_SQL_TYPE_INT32:
    case NMT_SQL_TYPE_UINT32:
        *(uint32_t *)value = (uint32_t)sqlite3_column_int64(select, column);
        break;
    case NMT_SQL_TYPE_INT64:
        *(int64_t *)value = sqlite3_column_int64(select, column);
        break;
    case NMT_SQL_TYPE_SERIES: {
        const void *blob = sqlite3_column_blob(select, column);
        size_t bytes = (size_t)sqlite3_column_bytes(select, column);
        if (blob != NULL)
            memcpy(value, blob, NMT_MIN(bytes, sizeof(int64_t[NMT_MAX_TIMELINE_POINTS])));
    }
    }
}

static void fetch_row(struct loading *loading, sqlite3_stmt *select, enum nmt_sql_table_id id,
                      void *row)
{
    const struct nmt_sql_table *table = &nmt_sql_tables[id];
    for (size_t c = 0; c < table->column_count; c++)
        fetch_column(loading, select, (int)c, table->columns[c].type,
                     (char *)row + table->columns[c].offset);
}

static bool fetch_by_id(struct loading *loading, sqlite3_stmt *select, enum nmt_sql_table_id table,
                        int64_t id, void *row)
{
    sqlite3_bind_int64(select, 1, id);
    int status = sqlite3_step(select);
    if (status == SQLITE_ROW)
        fetch_row(loading, select, table, row);
    bool ok = status == SQLITE_DONE ? damaged(loading, "a row is missing") : check(loading, status);
    sqlite3_reset(select);
    return ok;
}

static bool append_row(struct loading *loading, const struct nmt_sql_table *table, const void *row)
{
    struct nmt_sql_rows rows;
    char *array = (char *)loading->snapshot + table->array_offset;
    memcpy(&rows, array, sizeof rows);
    if (rows.count == rows.capacity &&
        !nmt_array_grow(&rows.at, &rows.capacity, rows.count + 1, table->row_bytes))
        return check(loading, SQLITE_NOMEM);
    memcpy(rows.at + rows.count++ * table->row_bytes, row, table->row_bytes);
    memcpy(array, &rows, sizeof rows);
    return true;
}

union row {
    int64_t loss;
    struct nmt_category_row category;
    struct nmt_site site;
    struct nmt_thread_stacks thread_stacks;
    struct nmt_region_row region;
    struct nmt_growth growth; /* the largest */
};

/* Whether the row refers only to what has been loaded before it. */
static bool is_sound(const struct nmt_snapshot *snapshot, enum nmt_sql_table_id id, size_t index,
                     const union row *row)
{
    size_t categories = snapshot->categories.count, nodes = snapshot->nodes.count;
    switch (id) {
    case NMT_SQL_CATEGORY:
        return index < NMT_MAX_CATEGORIES && row->category.parent < NMT_MAX(index, 1);
    case NMT_SQL_SITE:
        return row->site.category < categories && row->site.stack < nodes &&
               row->site.end <= NMT_STACK_UNREADABLE;
    case NMT_SQL_THREAD_STACKS:
        return row->thread_stacks.category < categories && row->thread_stacks.stack < nodes;
    case NMT_SQL_REGION:
        return row->region.space < snapshot->spaces.count && row->region.category < categories &&
               row->region.reserve_stack < nodes && row->region.commit_stack < nodes &&
               row->region.use <= NMT_REGION_THREAD_STACK;
    case NMT_SQL_TIMELINE:
        return index < NMT_MAX_TIMELINE_POINTS;
    case NMT_SQL_GROWTH:
        return row->growth.site < snapshot->sites.count;
    default:
        return true;
    }
}

static bool store_row(struct loading *loading, enum nmt_sql_table_id id, size_t index,
                      const union row *row)
{
    struct nmt_snapshot *snapshot = loading->snapshot;
    if (!is_sound(snapshot, id, index, row))
        return damaged(loading, "a row refers to nothing");
    size_t stored = index;
    if (id == NMT_SQL_SITE) {
        stored = nmt_snapshot_add_site(snapshot, &row->site);
    } else if (id == NMT_SQL_CATEGORY) {
        stored = nmt_snapshot_category(snapshot, row->category.path, row->category.parent);
        snapshot->categories.at[stored] = row->category;
    } else if (id != NMT_SQL_LOSS) {
        return append_row(loading, &nmt_sql_tables[id], row);
    } else if (index < NMT_LOSS_KINDS) {
        snapshot->losses[index] = row->loss;
    }
    if (snapshot->out_of_memory)
        return check(loading, SQLITE_NOMEM);
    return stored == index || damaged(loading, "a row is repeated");
}

static bool load_table(struct loading *loading, enum nmt_sql_table_id id)
{
    sqlite3_stmt *select = NULL;
    int status = nmt_schema_prepare_select(loading->database, id, &select);
    bool ok = check(loading, status);
    sqlite3_bind_int64(select, 1, loading->id);
    for (size_t index = 0; ok && (status = sqlite3_step(select)) == SQLITE_ROW; index++) {
        union row row;
        memset(&row, 0, nmt_sql_tables[id].row_bytes);
        fetch_row(loading, select, id, &row);
        ok = store_row(loading, id, index, &row);
    }
    ok = ok && check(loading, status);
    sqlite3_finalize(select);
    return ok;
}

/* Loads the frames that the nodes name, and renumbers them. */
static bool load_frames(struct loading *loading, sqlite3_stmt *select)
{
    struct nmt_snapshot *snapshot = loading->snapshot;
    size_t most = (size_t)loading->file_bytes / MIN_FRAME_BYTES;
    uint32_t *rows = calloc(most + 1, sizeof *rows); /* by id: the index plus one */
    if (rows == NULL)
        return check(loading, SQLITE_NOMEM);
    bool ok = true;
    for (size_t i = 1; i < snapshot->nodes.count && ok; i++) {
        struct nmt_node *node = &snapshot->nodes.at[i];
        if (node->parent >= i || node->frame > most) {
            ok = damaged(loading, "a stack refers to nothing");
        } else if (rows[node->frame] == 0) {
            struct nmt_frame frame;
            ok = fetch_by_id(loading, select, NMT_SQL_FRAME, node->frame, &frame);
            rows[node->frame] = ok ? nmt_snapshot_frame(snapshot, &frame) + 1 : 0;
        }
        node->frame = ok ? rows[node->frame] - 1 : 0;
    }
    free(rows);
    return ok;
}

/* The nodes are not indexed, since nothing adds to a loaded snapshot's. */
static int read_nodes(struct loading *loading, sqlite3_blob *blob)
{
    struct nmt_snapshot *snapshot = loading->snapshot;
    int bytes = sqlite3_blob_bytes(blob);
    size_t count = (size_t)bytes / sizeof(struct nmt_node);
    if (count == 0 || bytes > loading->file_bytes)
        return SQLITE_CORRUPT;
    if (!nmt_array_reserve(&snapshot->nodes, count + 1))
        return SQLITE_NOMEM;
    int status = sqlite3_blob_read(blob, snapshot->nodes.at, bytes, 0);
    snapshot->nodes.at[NMT_EMPTY_STACK] = (struct nmt_node){0};
    snapshot->nodes.count = count;
    return status;
}

static bool load_stacks(struct loading *loading)
{
    sqlite3_blob *blob = NULL;
    sqlite3_stmt *select = NULL;
    bool ok =
        check(loading, sqlite3_blob_open(loading->database, "main", "stacks", "nodes", loading->id,
                                         0, &blob)) &&
        check(loading, read_nodes(loading, blob)) &&
        check(loading, nmt_schema_prepare_select(loading->database, NMT_SQL_FRAME, &select)) &&
        load_frames(loading, select);
    sqlite3_blob_close(blob);
    sqlite3_finalize(select);
    return ok;
}

static bool load_others(struct loading *loading)
{
    sqlite3_stmt *select =
        query(loading,
              "SELECT pid, parent_pid, command, live_bytes, peak_bytes FROM snapshot AS s "
              "CROSS JOIN category AS c ON c.snapshot = s.id AND c.id = 0 "
              "WHERE s.id != ? ORDER BY s.id",
              loading->id);
    if (select == NULL)
        return false;
    int status;
    /* A forged file could make the join repeat rows without end. */
    for (int64_t room = loading->file_bytes;
         (status = sqlite3_step(select)) == SQLITE_ROW && room > 0;
         room -= sqlite3_column_bytes(select, 2))
        nmt_snapshot_push(loading->snapshot, others,
                          (struct nmt_other_process){(uint32_t)sqlite3_column_int64(select, 0),
                                                     (uint32_t)sqlite3_column_int64(select, 1),
                                                     column_text(loading, select, 2),
                                                     sqlite3_column_int64(select, 3),
                                                     sqlite3_column_int64(select, 4)});
    bool ok = check(loading, status);
    sqlite3_finalize(select);
    return ok;
}

static bool load_process(struct loading *loading)
{
    const struct nmt_process *process = &loading->snapshot->process;
    sqlite3_stmt *select = NULL;
    bool ok =
        check(loading, nmt_schema_prepare_select(loading->database, NMT_SQL_SNAPSHOT, &select)) &&
        fetch_by_id(loading, select, NMT_SQL_SNAPSHOT, loading->id, loading->snapshot);
    sqlite3_finalize(select);
    return ok && ((process->level <= NMT_LEVEL_DETAIL && process->state <= NMT_PROCESS_KILLED) ||
                  damaged(loading, "a value is out of range"));
}

static bool load_snapshot(struct loading *loading, enum nmt_read_level level)
{
    struct nmt_snapshot *snapshot = loading->snapshot;
    if (!load_process(loading) || !load_others(loading))
        return false;
    snapshot->has_detail &= level == NMT_READ_DETAIL;
    if (snapshot->has_detail && !load_stacks(loading))
        return false;
    for (enum nmt_sql_table_id id = NMT_SQL_CATEGORY; id < NMT_SQL_TABLES; id++) {
        if ((snapshot->has_detail || !nmt_sql_tables[id].detail) && !load_table(loading, id))
            return false;
    }
    return !snapshot->out_of_memory || check(loading, SQLITE_NOMEM);
}

bool nmt_is_recording(const char *path)
{
    enum { APPLICATION_ID_OFFSET = 68 };
    struct stat status;
    int fd = nmt_open_regular(path, &status);
    if (fd < 0)
        return false;
    uint32_t id = 0;
    bool is_recording = pread(fd, &id, sizeof id, APPLICATION_ID_OFFSET) > 0 &&
                        be32toh(id) == NMT_RECORDING_APPLICATION_ID;
    close(fd);
    return is_recording;
}

struct nmt_snapshot *nmt_recording_load(const char *path, uint32_t process,
                                        enum nmt_read_level level, struct nmt_error *error)
{
    nmt_progress("reading", path);
    struct loading loading = {.path = path, .snapshot = nmt_snapshot_new(), .error = error};
    bool loaded = check(&loading, loading.snapshot != NULL ? SQLITE_OK : SQLITE_NOMEM) &&
                  open_database(&loading) && choose_snapshot(&loading, process) &&
                  load_snapshot(&loading, level);
    sqlite3_close(loading.database);
    if (loaded)
        return loading.snapshot;
    nmt_snapshot_free(loading.snapshot);
    return NULL;
}
