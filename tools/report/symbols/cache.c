#include "report/symbols/cache.h"

#include "report/files.h"

#include <sqlite3.h>
#include <stdatomic.h>
#include <unistd.h>

/* Raise the number when the schema changes, or the way in which frames are named. */
#define FILE_NAME "symbols-3.sqlite"

enum {
    MAX_FILE_BYTES = 32 << 20, /* past this, it starts afresh */
    NO_FRAME = -1,             /* the depth of a row that says that DWARF knows nothing */
};

static bool enabled;
static atomic_bool is_read_only;

void nmt_symbol_cache_enable(void)
{
    enabled = true;
}

void nmt_symbol_cache_stop_storing(void)
{
    is_read_only = true;
}

static bool find_file(char path[PATH_MAX], bool makes)
{
    char folder[PATH_MAX];
    return nmt_user_folder(folder, "XDG_CACHE_HOME", ".cache", makes) &&
           nmt_format_path(path, "%s/" FILE_NAME, folder)[0] != '\0';
}

/* Opens the file and begins a transaction. Returns the statement, or NULL. */
static sqlite3_stmt *begin(const char *sql, const char *key, bool writes)
{
    char path[PATH_MAX];
    struct stat status;
    if (!enabled || (writes && is_read_only) || key[0] == '\0' || !find_file(path, writes))
        return NULL;
    if (writes && stat(path, &status) == 0 && status.st_size > MAX_FILE_BYTES)
        unlink(path);

    sqlite3 *database;
    sqlite3_stmt *statement = NULL;
    const char *opening =
        !writes ? "BEGIN"
                : "PRAGMA synchronous = OFF; BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS frame "
                  "(build TEXT, address INTEGER, depth INTEGER, function TEXT, file TEXT, "
                  "line INTEGER, PRIMARY KEY (build, address, depth)) WITHOUT ROWID";
    if (sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE | (writes ? SQLITE_OPEN_CREATE : 0),
                        NULL) == SQLITE_OK &&
        sqlite3_exec(database, opening, NULL, NULL, NULL) == SQLITE_OK &&
        sqlite3_prepare_v2(database, sql, -1, &statement, NULL) == SQLITE_OK) {
        sqlite3_bind_text(statement, 1, key, -1, SQLITE_STATIC);
        return statement;
    }
    if (sqlite3_errcode(database) == SQLITE_CORRUPT || sqlite3_errcode(database) == SQLITE_NOTADB)
        unlink(path);
    sqlite3_close(database);
    return NULL;
}

static void end(sqlite3_stmt *statement, int status)
{
    sqlite3 *database = sqlite3_db_handle(statement);
    sqlite3_finalize(statement);
    if (status == SQLITE_DONE)
        sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
    else if (status == SQLITE_CORRUPT)
        unlink(sqlite3_db_filename(database, "main"));
    sqlite3_close(database);
}

static const char *column_text(sqlite3_stmt *select, int column, struct nmt_findings *findings)
{
    const char *text = (const char *)sqlite3_column_text(select, column);
    return nmt_findings_text(findings, text != NULL ? text : "");
}

static int find_place(sqlite3_stmt *select, struct nmt_place *place, struct nmt_findings *findings)
{
    size_t first = findings->frames.count;
    int status, rows = 0;
    sqlite3_bind_int64(select, 2, (int64_t)place->address);
    for (; (status = sqlite3_step(select)) == SQLITE_ROW; rows++) {
        struct nmt_source_frame frame = {column_text(select, 1, findings),
                                         column_text(select, 2, findings),
                                         (uint32_t)sqlite3_column_int(select, 3)};
        if (sqlite3_column_int(select, 0) != NO_FRAME)
            findings->out_of_memory |= !nmt_array_push(&findings->frames, frame);
    }
    sqlite3_reset(select);
    place->is_cached = status == SQLITE_DONE && rows > 0;
    place->first_frame = (uint32_t)first;
    place->frame_count = place->is_cached ? (uint32_t)(findings->frames.count - first) : 0;
    return status;
}

bool nmt_symbol_cache_find(const char *key, struct nmt_place *places, size_t count,
                           struct nmt_findings *findings)
{
    sqlite3_stmt *select = begin("SELECT depth, function, file, line FROM frame "
                                 "WHERE build = ? AND address = ? ORDER BY depth",
                                 key, false);
    if (select == NULL)
        return false;
    int status = SQLITE_DONE;
    size_t found = 0;
    for (size_t i = 0; i < count && status == SQLITE_DONE; i++) {
        status = find_place(select, &places[i], findings);
        found += places[i].is_cached;
    }
    end(select, status);
    return found == count;
}

static int store_frame(sqlite3_stmt *insert, int depth, const struct nmt_source_frame *frame)
{
    sqlite3_bind_int(insert, 3, depth);
    sqlite3_bind_text(insert, 4, frame->function, -1, SQLITE_STATIC);
    sqlite3_bind_text(insert, 5, frame->file, -1, SQLITE_STATIC);
    sqlite3_bind_int64(insert, 6, frame->line);
    int status = sqlite3_step(insert);
    sqlite3_reset(insert);
    return status;
}

void nmt_symbol_cache_store(const char *key, const struct nmt_place *places, size_t count,
                            const struct nmt_findings *findings)
{
    sqlite3_stmt *insert =
        begin("INSERT OR IGNORE INTO frame VALUES (?, ?, ?, ?, ?, ?)", key, true);
    if (insert == NULL)
        return;
    int status = SQLITE_DONE;
    for (const struct nmt_place *place = places; place < places + count && status == SQLITE_DONE;
         place++) {
        if (place->is_cached)
            continue;
        sqlite3_bind_int64(insert, 2, (int64_t)place->address);
        if (place->frame_count == 0)
            status = store_frame(insert, NO_FRAME, &(struct nmt_source_frame){"", "", 0});
        for (uint32_t depth = 0; depth < place->frame_count && status == SQLITE_DONE; depth++)
            status =
                store_frame(insert, (int)depth, &findings->frames.at[place->first_frame + depth]);
    }
    end(insert, status);
}
