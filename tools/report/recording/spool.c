#include "report/recording/spool.h"

#include "report/files.h"
#include "report/progress.h"
#include "report/recording/journal.h"
#include "report/recording/recording.h"

#include <fcntl.h>
#include <unistd.h>

static int copy_database(sqlite3 *to, sqlite3 *from)
{
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    if (backup == NULL)
        return sqlite3_errcode(to);
    int status = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    return status;
}

static void move_to_memory(struct nmt_spool *spool)
{
    sqlite3 *memory;
    spool->in_memory =
        sqlite3_open(":memory:", &memory) == SQLITE_OK &&
        (nmt_spool_is_empty(spool) || copy_database(memory, spool->writer.database) == SQLITE_DONE);
    if (spool->in_memory)
        nmt_writer_switch(&spool->writer, memory);
    else
        sqlite3_close(memory);
}

static void create_file(struct nmt_spool *spool)
{
    int fd = open(spool->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return;
    close(fd);
    spool->owns_file = true;
    spool->writer.database = nmt_open_journalled(spool->path);
}

void nmt_spool_add(struct nmt_spool *spool, const struct nmt_snapshot *snapshot, bool principal)
{
    nmt_progress("writing", spool->path);
    if (spool->writer.database == NULL)
        create_file(spool);
    if (spool->writer.database == NULL)
        move_to_memory(spool);
    if (nmt_writer_check(&spool->writer, spool->writer.database != NULL ? SQLITE_OK : SQLITE_NOMEM))
        nmt_writer_add(&spool->writer, snapshot, principal);
}

bool nmt_spool_commit(struct nmt_spool *spool)
{
    if (nmt_writer_commit(&spool->writer))
        return true;
    if (!spool->in_memory)
        move_to_memory(spool);
    return false;
}

bool nmt_spool_save(struct nmt_spool *spool, const char *path, struct nmt_error *error)
{
    struct nmt_replacement file;
    if (!nmt_replacement_plan(&file, path, error))
        return false;
    /* A move needs no room, so it works on a full disk. */
    if (file.discards || (!spool->in_memory && nmt_replacement_move(&file, spool->path, error)))
        return true;
    struct nmt_writer copy = {0};
    if (!nmt_writer_open_draft(&copy, &file, error))
        return false;
    nmt_writer_check(&copy, copy_database(copy.database, spool->writer.database));
    return nmt_writer_finish_draft(&copy, &file, error);
}

void nmt_spool_close(struct nmt_spool *spool)
{
    nmt_writer_free(&spool->writer);
    if (spool->owns_file) {
        unlink(spool->path);
        unlink(NMT_PATH("%s" NMT_JOURNAL_SUFFIX, spool->path));
    }
}

void nmt_spool_rescue(const char *spool_path, const char *path)
{
    struct nmt_spool spool = {.writer.database = nmt_open_journalled(spool_path)};
    struct nmt_error ignored;
    if (spool.writer.database == NULL)
        return;
    nmt_format_path(spool.path, "%s", spool_path);
    spool.owns_file = !nmt_is_recording(spool_path) || nmt_spool_save(&spool, path, &ignored);
    nmt_spool_close(&spool);
}
