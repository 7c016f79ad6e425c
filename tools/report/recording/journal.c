#include "report/recording/journal.h"

#include "report/files.h"

#include <unistd.h>

sqlite3 *nmt_open_journalled(const char *path)
{
    sqlite3 *database;
    /* The journal guards against a kill, not a power cut, so nothing waits for the disk. It is the
     * first read that rolls back. */
    if (sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ==
            SQLITE_OK &&
        sqlite3_exec(database,
                     "PRAGMA busy_timeout = 100; PRAGMA synchronous = OFF; PRAGMA user_version",
                     NULL, NULL, NULL) == SQLITE_OK)
        return database;
    sqlite3_close(database);
    return NULL;
}

/* A journal that ends with its magic number names a super-journal: any file, which SQLite would
 * delete. Ours never do. */
static bool has_plain_journal(const char *path)
{
    static const char magic[] = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";
    char end[sizeof magic - 1];
    struct stat status;
    int fd = nmt_open_regular(NMT_PATH("%s" NMT_JOURNAL_SUFFIX, path), &status);
    if (fd < 0)
        return false;
    bool is_plain = status.st_uid == geteuid() &&
                    pread(fd, end, sizeof end, status.st_size - (off_t)sizeof end) == sizeof end &&
                    memcmp(end, magic, sizeof end) != 0;
    close(fd);
    return is_plain;
}

void nmt_roll_back_journal(const char *path)
{
    if (has_plain_journal(path))
        sqlite3_close(nmt_open_journalled(path));
}
