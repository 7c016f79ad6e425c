/* A recording is untrusted: its schema may be anything, so the work that SQLite does for it is
 * bounded by its size. */
#include "base/compiler.h"
#include "report/files.h"
#include "report/os.h"
#include "report/recording/journal.h"
#include "report/recording/loading.h"

#include <endian.h>
#include <unistd.h>

enum {
    STEPS_PER_CHECK = 4096,
    STEPS_PER_FILE_BYTE = 16,
    /* In SQLite's header, four bytes each. */
    FORMAT_OFFSET = 16, /* the page size, and the versions for writing and reading */
    APPLICATION_ID_OFFSET = 68,
    WAL_VERSION = 2,
};

bool nmt_loading_damaged(struct nmt_loading *loading, const char *why)
{
    nmt_fail(loading->error, "%s is a truncated or damaged recording: %s", loading->path, why);
    return false;
}

bool nmt_loading_check(struct nmt_loading *loading, int status)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    if (status == SQLITE_NOTADB)
        nmt_fail(loading->error, "%s is not an nmt recording", loading->path);
    else if (status == SQLITE_READONLY)
        nmt_fail(loading->error,
                 "cannot read %s: it is being written, or its owner must open it first",
                 loading->path);
    else if (status == SQLITE_NOMEM || status == SQLITE_IOERR || status == SQLITE_CANTOPEN)
        nmt_fail(loading->error, "cannot read %s: %s", loading->path, sqlite3_errstr(status));
    else
        nmt_loading_damaged(loading, sqlite3_errmsg(loading->database));
    return false;
}

static int spend_steps(void *context)
{
    struct nmt_loading *loading = context;
    loading->steps_left -= STEPS_PER_CHECK;
    return loading->steps_left < 0;
}

sqlite3_stmt *nmt_loading_query(struct nmt_loading *loading, const char *sql, int64_t parameter)
{
    sqlite3_stmt *statement = NULL;
    if (nmt_loading_check(loading,
                          sqlite3_prepare_v2(loading->database, sql, -1, &statement, NULL)))
        sqlite3_bind_int64(statement, 1, parameter);
    return statement;
}

bool nmt_loading_number(struct nmt_loading *loading, const char *sql, int64_t parameter,
                        int64_t *number)
{
    sqlite3_stmt *statement = nmt_loading_query(loading, sql, parameter);
    bool ok = statement != NULL && nmt_loading_check(loading, sqlite3_step(statement));
    *number = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return ok;
}

/* A computed column, or a long default, could yield far more bytes than the file holds. Tables that
 * users have added are never read, so they may hold anything. */
static bool check_columns(struct nmt_loading *loading, const char *table)
{
    char *sql = sqlite3_mprintf("SELECT 1 FROM pragma_table_xinfo(%Q) WHERE hidden OR "
                                "length(dflt_value) > 64 OR instr(dflt_value, '(')",
                                table);
    int64_t is_computed = 0;
    bool ok = sql != NULL ? nmt_loading_number(loading, sql, 0, &is_computed)
                          : nmt_loading_check(loading, SQLITE_NOMEM);
    sqlite3_free(sql);
    return ok && (is_computed == 0 || nmt_loading_damaged(loading, "it has computed columns"));
}

static bool check_kind(struct nmt_loading *loading)
{
    int64_t application, pages, page_bytes;
    if (!nmt_loading_number(loading, "PRAGMA application_id", 0, &application) ||
        !nmt_loading_number(loading, "PRAGMA user_version", 0, &loading->version))
        return false;
    if (application != NMT_RECORDING_APPLICATION_ID)
        return nmt_loading_check(loading, SQLITE_NOTADB);
    if (loading->version < 1 || loading->version > NMT_RECORDING_VERSION)
        return nmt_fail(loading->error,
                        "%s is a recording of version %lld, and this nmt reads 1 to %d",
                        loading->path, (long long)loading->version, NMT_RECORDING_VERSION);
    if (!nmt_loading_number(loading, "PRAGMA page_count", 0, &pages) ||
        !nmt_loading_number(loading, "PRAGMA page_size", 0, &page_bytes) ||
        !check_columns(loading, "recording") || !check_columns(loading, "stacks"))
        return false;
    for (enum nmt_sql_table_id id = 0; id < NMT_SQL_TABLES; id++) {
        if (!check_columns(loading, nmt_sql_tables[id].name))
            return false;
    }
    return pages * page_bytes <= loading->file_bytes ||
           nmt_loading_damaged(loading, "it ends too early");
}

static uint32_t header_word(const char *path, off_t offset)
{
    uint32_t word = 0;
    int fd = nmt_open_regular(path, &(struct stat){0});
    if (fd < 0)
        return 0;
    bool is_whole = pread(fd, &word, sizeof word, offset) == sizeof word;
    close(fd);
    return is_whole ? be32toh(word) : 0;
}

bool nmt_is_recording(const char *path)
{
    return header_word(path, APPLICATION_ID_OFFSET) == NMT_RECORDING_APPLICATION_ID;
}

/* A user may have switched the file to WAL mode. SQLite then wants to make files beside it, which a
 * reader should not need the right to do, unless the log holds a part of the recording. */
static int open_file(struct nmt_loading *loading, const char *path)
{
    enum { FLAGS = SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX };
    struct stat log;
    if ((header_word(path, FORMAT_OFFSET) & 0xff) != WAL_VERSION)
        return sqlite3_open_v2(path, &loading->database, FLAGS, nmt_unlocked_vfs);
    if (stat(NMT_PATH("%s-wal", path), &log) == 0 && S_ISREG(log.st_mode) && log.st_size > 0) {
        loading->file_bytes += log.st_size;
        return sqlite3_open_v2(path, &loading->database, FLAGS, NULL);
    }
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "file:");
    for (; *path != '\0'; path++)
        sqlite3_str_appendf(text, "%%%02x", (unsigned char)*path);
    sqlite3_str_appendall(text, "?immutable=1");
    char *uri = sqlite3_str_finish(text);
    int status = uri != NULL
                     ? sqlite3_open_v2(uri, &loading->database, FLAGS | SQLITE_OPEN_URI, NULL)
                     : SQLITE_NOMEM;
    sqlite3_free(uri);
    return status;
}

bool nmt_loading_open(struct nmt_loading *loading)
{
    char path[PATH_MAX]; /* absolute, or SQLite would give "file:" and ":memory:" a meaning */
    struct stat status;
    bool found = realpath(loading->path, path) != NULL;
    if (found && nmt_is_recording(path))
        nmt_roll_back_journal(path);
    if (!found || stat(path, &status) != 0)
        return nmt_fail(loading->error, "cannot open %s: %m", loading->path);
    loading->file_bytes = status.st_size;
    if (!nmt_loading_check(loading, open_file(loading, path)))
        return false;
    loading->steps_left = (loading->file_bytes + STEPS_PER_CHECK) * STEPS_PER_FILE_BYTE;
    sqlite3 *database = loading->database;
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_drop_modules(database, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH,
                  (int)NMT_MIN(loading->file_bytes + PATH_MAX, INT_MAX));
    sqlite3_progress_handler(database, STEPS_PER_CHECK, spend_steps, loading);
    return nmt_loading_check(
               loading,
               sqlite3_exec(database, "PRAGMA cell_size_check = ON; PRAGMA cache_size = 64; BEGIN",
                            NULL, NULL, NULL)) &&
           check_kind(loading) &&
           (loading->version == 1 ||
            nmt_loading_number(loading, "SELECT partial FROM recording", 0, &loading->partial)) &&
           (loading->version < nmt_sql_tables[NMT_SQL_MEMBER].since_version ||
            nmt_loading_number(loading, "SELECT max(snapshot) FROM member", 0, &loading->sum_id));
}

void nmt_loading_close(struct nmt_loading *loading)
{
    for (enum nmt_sql_table_id id = 0; id < NMT_SQL_TABLES; id++)
        sqlite3_finalize(loading->selects[id]);
    sqlite3_close(loading->database);
    free(loading->tree.at);
    free(loading->node_ids);
    free(loading->path_nodes.at);
}

const char *nmt_recording_surplus(const char *path, const struct nmt_process *process,
                                  bool has_timeline, bool has_members)
{
    static const char *const losses[] = {NULL, "other processes", "a timeline",
                                         "the way that it ended"};
    /* A partial recording holds only the children. */
    static const char sql[] =
        "SELECT CASE WHEN (NOT ?7 AND (SELECT count(*) FROM snapshot) > 1) OR (?6 AND pid != ?1) "
        "THEN 1 "
        "WHEN pid != ?1 THEN 0 "
        "WHEN NOT ?4 AND EXISTS (SELECT 1 FROM timeline) THEN 2 "
        "WHEN NOT ?5 AND max(exit_status, signal) >= 0 THEN 3 END "
        "FROM snapshot WHERE pid_namespace = ?2 AND "
        "(pid = ?1 AND start_ticks = ?3 OR parent_pid = ?1 AND start_ticks >= ?3)";
    struct nmt_error ignored;
    struct nmt_loading loading = {.path = path, .error = &ignored};
    sqlite3_stmt *select = nmt_is_recording(path) && nmt_loading_open(&loading)
                               ? nmt_loading_query(&loading, sql, process->pid)
                               : NULL;
    size_t loss = 0;
    if (select != NULL) {
        sqlite3_bind_int64(select, 2, (int64_t)process->pid_namespace);
        sqlite3_bind_int64(select, 3, (int64_t)process->start_ticks);
        sqlite3_bind_int(select, 4, has_timeline);
        sqlite3_bind_int(select, 5, NMT_MAX(process->exit_status, process->signal) != NMT_UNKNOWN);
        sqlite3_bind_int64(select, 6, loading.partial);
        sqlite3_bind_int(select, 7, has_members && loading.sum_id != 0);
        if (sqlite3_step(select) == SQLITE_ROW)
            loss = (size_t)sqlite3_column_int(select, 0);
    }
    sqlite3_finalize(select);
    nmt_loading_close(&loading);
    return losses[loss];
}
