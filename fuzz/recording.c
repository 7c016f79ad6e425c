/* Loads a recording of arbitrary contents. The input is a list of changes to a sound one: each
 * gives a cell any value of any type, or overwrites bytes of the file. */
#include "report/recording/recording.h"
#include "report/recording/spool.h"
#include "snapshot_uses.h"
#include "target.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum kind {
    SET_SMALL,
    SET_INTEGER,
    SET_TEXT,
    SET_NODES,
    SET_BASE,
    OVERWRITE,
    KINDS,
};

struct change {
    uint8_t kind, table, column, row;
    uint8_t value[sizeof(int64_t)];
};

static char path[] = "/tmp/nmt-fuzz-XXXXXX";

static void remove_file(void)
{
    unlink(path);
}

static struct nmt_snapshot *sound_snapshot(void)
{
    struct nmt_snapshot *snapshot = nmt_snapshot_new();
    snapshot->has_detail = true;
    nmt_snapshot_warn(snapshot, "A warning.");
    for (uint32_t i = 0; i < 3; i++) {
        const char *name = nmt_snapshot_text(snapshot, &"abc"[i]);
        struct nmt_frame frame = {name, name, name, "", i, i, true, false};
        uint32_t stack = nmt_snapshot_node(snapshot, i, nmt_snapshot_frame(snapshot, &frame));
        uint32_t category = nmt_snapshot_category(snapshot, name, i);
        nmt_snapshot_add_site(snapshot,
                              &(struct nmt_site){category, stack, i, {9, 1, 9, 1, 9, 8, 4}, 4});
        nmt_snapshot_push(snapshot, threads, (struct nmt_thread_row){.name = name, .tid = i});
        nmt_snapshot_push(snapshot, thread_stacks,
                          (struct nmt_thread_stacks){category, stack, 1, 8, 4});
        nmt_snapshot_push(snapshot, spaces, (struct nmt_space_row){name, 8, 4, 4});
        nmt_snapshot_push(snapshot, regions,
                          (struct nmt_region_row){i, 8, i, category, stack, stack, i, true});
        nmt_snapshot_push(snapshot, timeline, (struct nmt_timeline_point){i, i, i, i, i});
        nmt_snapshot_push(snapshot, growth, (struct nmt_growth){i, 2, 1, {1, 2, 3}});
    }
    return snapshot;
}

static int64_t number_of(const struct change *change)
{
    int64_t number;
    memcpy(&number, change->value, sizeof number);
    return change->kind % KINDS == SET_SMALL ? (int8_t)number : number;
}

static void set_cell(sqlite3 *database, const struct change *change)
{
    const struct nmt_sql_table *table = &nmt_sql_tables[change->table % NMT_SQL_TABLES];
    char sql[256] = "UPDATE stacks SET nodes = CAST(nodes || ? AS BLOB)";
    if (change->kind % KINDS == SET_BASE)
        snprintf(sql, sizeof sql, "UPDATE stacks SET base = %d", change->row % 4);
    else if (change->kind % KINDS != SET_NODES)
        snprintf(sql, sizeof sql, "UPDATE %s SET %s = ? WHERE id = %d", table->name,
                 table->columns[change->column % table->column_count].name, change->row % 4);
    sqlite3_stmt *update;
    sqlite3_prepare_v2(database, sql, -1, &update, NULL);
    if (change->kind % KINDS < SET_TEXT)
        sqlite3_bind_int64(update, 1, number_of(change));
    else
        sqlite3_bind_text(update, 1, (const char *)change->value, sizeof change->value,
                          SQLITE_STATIC);
    sqlite3_step(update);
    sqlite3_finalize(update);
}

static void apply(const struct change *changes, size_t count)
{
    sqlite3 *database;
    sqlite3_open(path, &database);
    sqlite3_exec(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN", NULL, NULL,
                 NULL);
    for (const struct change *change = changes; change < changes + count; change++) {
        if (change->kind % KINDS != OVERWRITE)
            set_cell(database, change);
    }
    sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
    sqlite3_close(database);

    int fd = open(path, O_WRONLY);
    off_t bytes = lseek(fd, 0, SEEK_END);
    for (const struct change *change = changes; change < changes + count; change++) {
        off_t offset = (change->table << 16 | change->column << 8 | change->row) % bytes;
        if (change->kind % KINDS == OVERWRITE && pwrite(fd, change->value, 2, offset) < 0)
            abort();
    }
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct nmt_snapshot *sound;
    if (sound == NULL) {
        sound = sound_snapshot();
        close(mkstemp(path));
        atexit(remove_file);
    }
    struct nmt_error error;
    remove_file();                /* replacing one would wait for the disk */
    struct nmt_spool spool = {0}; /* with no path, it is in memory */
    nmt_spool_add(&spool, sound, false);
    nmt_spool_add(&spool, sound, size % 2); /* the second shares the tree of the first */
    if (!nmt_spool_commit(&spool) || !nmt_spool_save(&spool, path, &error))
        abort();
    nmt_spool_close(&spool);
    apply((const struct change *)data, size / sizeof(struct change));
    use_snapshot(nmt_recording_load(path, 0, NMT_READ_DETAIL, &error), size);
    use_snapshot(nmt_recording_load_tree(
                     path, 0, size % 3 != 0 ? NMT_READ_DETAIL : NMT_READ_SUMMARY, &error),
                 size);
    return 0;
}
