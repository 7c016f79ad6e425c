/* Turns a recording's rows into a snapshot. They are untrusted, so every index is checked. */
#include "base/compiler.h"
#include "report/files.h"
#include "report/progress.h"
#include "report/recording/loading.h"

#include <limits.h>
#include <string.h>

enum { MIN_FRAME_BYTES = 8 };

static const char *id_column(const struct nmt_loading *loading)
{
    return loading->version < 3 ? "pid" : "known_as";
}

/* An id, or else the PID of just one process in another namespace. */
bool nmt_loading_choose(struct nmt_loading *loading, nmt_process_id process)
{
    if (process == 0)
        return nmt_loading_number(loading, "SELECT principal FROM recording", 0, &loading->id);
    if (!nmt_loading_number(loading,
                            NMT_PATH("SELECT max(id) FROM snapshot WHERE %s = ? AND id != %lld",
                                     id_column(loading), (long long)loading->sum_id),
                            (int64_t)process, &loading->id))
        return false;
    if (loading->id == 0 &&
        !nmt_loading_number(
            loading,
            NMT_PATH("SELECT CASE WHEN count(*) > 1 THEN -count(*) ELSE max(id) END "
                     "FROM snapshot WHERE pid = ? AND id != %lld",
                     (long long)loading->sum_id),
            (int64_t)process, &loading->id))
        return false;
    if (loading->id < 0)
        return nmt_fail(loading->error,
                        "%s holds %lld processes that had PID %s in a container; `nmt report %s "
                        "--detail` lists them",
                        loading->path, -(long long)loading->id, nmt_id_text(process).text,
                        loading->path);
    return loading->id != 0 || nmt_fail(loading->error, "%s holds no process %s", loading->path,
                                        nmt_id_text(process).text);
}

/* NULL after a failure. */
static sqlite3_stmt *select_from(struct nmt_loading *loading, enum nmt_sql_table_id id)
{
    if (loading->selects[id] == NULL)
        nmt_loading_check(loading, nmt_schema_prepare_select(loading->database, loading->version,
                                                             id, &loading->selects[id]));
    return loading->selects[id];
}

static const char *column_text(struct nmt_loading *loading, sqlite3_stmt *select, int column)
{
    const char *text = (const char *)sqlite3_column_text(select, column);
    return nmt_snapshot_text(loading->snapshot, text != NULL ? text : "");
}

static struct nmt_snapshot *stack_owner(const struct nmt_loading *loading)
{
    return loading->stack_owner ?: loading->snapshot;
}

/* Copies a stack from the shared tree, and returns its index: NMT_NO_ROW if there is no such node.
 */
static uint32_t take_stack(struct nmt_loading *loading, uint32_t stack)
{
    const struct nmt_node *tree = loading->tree.at;
    struct nmt_snapshot *owner = stack_owner(loading);
    if (stack >= loading->tree.count)
        return NMT_NO_ROW;
    for (; stack != NMT_EMPTY_STACK && loading->node_ids[stack] == 0; stack = tree[stack].parent)
        owner->out_of_memory |= !nmt_array_push(&loading->path_nodes, stack);
    uint32_t copy = loading->node_ids[stack];
    while (loading->path_nodes.count > 0) {
        stack = loading->path_nodes.at[--loading->path_nodes.count];
        copy = loading->node_ids[stack] = nmt_snapshot_node(owner, copy, tree[stack].frame);
    }
    return copy;
}

static void fetch_column(struct nmt_loading *loading, sqlite3_stmt *select, int column,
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
    case NMT_SQL_TYPE_FLOAT:
        *(float *)value = (float)NMT_MIN(NMT_MAX(sqlite3_column_double(select, column), 0), 1e36);
        break;
    case NMT_SQL_TYPE_STACK: {
        uint32_t stack = loading->snapshot->has_detail
                             ? (uint32_t)sqlite3_column_int64(select, column)
                             : NMT_EMPTY_STACK;
        *(uint32_t *)value = loading->node_ids != NULL ? take_stack(loading, stack) : stack;
        break;
    }
    case NMT_SQL_TYPE_SERIES: {
        const void *blob = sqlite3_column_blob(select, column);
        size_t bytes = (size_t)sqlite3_column_bytes(select, column);
        if (blob != NULL)
            memcpy(value, blob, NMT_MIN(bytes, sizeof(int64_t[NMT_MAX_TIMELINE_POINTS])));
    }
    }
}

static void fetch_row(struct nmt_loading *loading, sqlite3_stmt *select, enum nmt_sql_table_id id,
                      void *row)
{
    const struct nmt_sql_table *table = &nmt_sql_tables[id];
    for (size_t c = 0; c < table->column_count; c++)
        fetch_column(loading, select, (int)c, table->columns[c].type,
                     (char *)row + table->columns[c].offset);
}

static bool fetch_by_id(struct nmt_loading *loading, sqlite3_stmt *select,
                        enum nmt_sql_table_id table, int64_t id, void *row)
{
    sqlite3_bind_int64(select, 1, id);
    int status = sqlite3_step(select);
    if (status == SQLITE_ROW)
        fetch_row(loading, select, table, row);
    bool ok = status == SQLITE_DONE ? nmt_loading_damaged(loading, "a row is missing")
                                    : nmt_loading_check(loading, status);
    sqlite3_reset(select);
    return ok;
}

static bool append_row(struct nmt_loading *loading, const struct nmt_sql_table *table,
                       const void *row)
{
    struct nmt_sql_rows rows;
    char *array = (char *)loading->snapshot + table->array_offset;
    memcpy(&rows, array, sizeof rows);
    if (rows.count == rows.capacity &&
        !nmt_array_grow(&rows.at, &rows.capacity, rows.count + 1, table->row_bytes))
        return nmt_loading_check(loading, SQLITE_NOMEM);
    memcpy(rows.at + rows.count++ * table->row_bytes, row, table->row_bytes);
    memcpy(array, &rows, sizeof rows);
    return true;
}

union row {
    int64_t loss;
    struct nmt_category_row category;
    struct nmt_site site;
    struct nmt_size_row size;
    struct nmt_thread_stacks thread_stacks;
    struct nmt_region_row region;
    struct nmt_inherited_part inherited;
    struct nmt_member member;
    struct nmt_leak leak;
    struct nmt_holder_row holder;
    struct nmt_history history;
    struct nmt_growth growth; /* the largest */
};

/* Whether the row refers only to what has been loaded before it. */
static bool is_sound(const struct nmt_loading *loading, enum nmt_sql_table_id id, size_t index,
                     const union row *row)
{
    const struct nmt_snapshot *snapshot = loading->snapshot;
    size_t categories = snapshot->categories.count, nodes = stack_owner(loading)->nodes.count;
    switch (id) {
    case NMT_SQL_CATEGORY:
        return index < NMT_CATEGORY_NUMBERS && row->category.parent < NMT_MAX(index, 1);
    case NMT_SQL_SITE:
        return row->site.category < categories && row->site.stack < nodes &&
               row->site.end <= NMT_STACK_UNREADABLE;
    case NMT_SQL_SIZE:
        return row->size.site < snapshot->sites.count && row->size.range < NMT_SIZE_RANGES;
    case NMT_SQL_THREAD_STACKS:
        return row->thread_stacks.category < categories && row->thread_stacks.stack < nodes;
    case NMT_SQL_REGION:
        return row->region.space < snapshot->spaces.count && row->region.category < categories &&
               row->region.reserve_stack < nodes && row->region.commit_stack < nodes &&
               row->region.use <= NMT_REGION_THREAD_STACK;
    case NMT_SQL_INHERITED:
        return row->inherited.site < snapshot->sites.count;
    case NMT_SQL_MEMBER:
        return row->member.state <= NMT_PROCESS_KILLED;
    case NMT_SQL_TIMELINE:
        return index < NMT_MAX_TIMELINE_POINTS;
    case NMT_SQL_GROWTH:
        return row->growth.site < snapshot->sites.count;
    case NMT_SQL_LEAK:
        return row->leak.site < snapshot->sites.count;
    case NMT_SQL_HOLDER:
        return row->holder.site < snapshot->sites.count &&
               (row->holder.root[0] != '\0' || row->holder.parent < index);
    case NMT_SQL_HISTORY:
        return row->history.site < snapshot->sites.count;
    default:
        return true;
    }
}

static bool store_row(struct nmt_loading *loading, enum nmt_sql_table_id id, size_t index,
                      const union row *row)
{
    struct nmt_snapshot *snapshot = loading->snapshot;
    if (!is_sound(loading, id, index, row))
        return nmt_loading_damaged(loading, "a row refers to nothing");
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
        return nmt_loading_check(loading, SQLITE_NOMEM);
    return stored == index || nmt_loading_damaged(loading, "a row is repeated");
}

static bool load_table(struct nmt_loading *loading, enum nmt_sql_table_id id)
{
    if (nmt_sql_tables[id].since_version > loading->version)
        return true;
    sqlite3_stmt *select = select_from(loading, id);
    if (select == NULL)
        return false;
    int status = SQLITE_OK;
    bool ok = true;
    sqlite3_bind_int64(select, 1, loading->id);
    for (size_t index = 0; ok && (status = sqlite3_step(select)) == SQLITE_ROW; index++) {
        union row row;
        memset(&row, 0, nmt_sql_tables[id].row_bytes);
        fetch_row(loading, select, id, &row);
        ok = store_row(loading, id, index, &row);
    }
    ok = ok && nmt_loading_check(loading, status);
    sqlite3_reset(select);
    return ok;
}

bool nmt_loading_frames(struct nmt_loading *loading)
{
    struct nmt_snapshot *snapshot = loading->snapshot;
    size_t most = (size_t)loading->file_bytes / MIN_FRAME_BYTES;
    uint32_t *rows = calloc(most + 1, sizeof *rows); /* by id: the index plus one */
    if (rows == NULL)
        return nmt_loading_check(loading, SQLITE_NOMEM);
    sqlite3_stmt *select = select_from(loading, NMT_SQL_FRAME);
    bool ok = select != NULL;
    for (size_t i = 1; i < snapshot->nodes.count && ok; i++) {
        struct nmt_node *node = &snapshot->nodes.at[i];
        if (node->frame > most) {
            ok = nmt_loading_damaged(loading, "a stack refers to nothing");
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

static int append_nodes(struct nmt_loading *loading, int64_t row)
{
    sqlite3_blob *blob;
    int status = sqlite3_blob_open(loading->database, "main", "stacks", "nodes", row, 0, &blob);
    if (status != SQLITE_OK)
        return status;
    size_t known = loading->tree.count;
    size_t added = (size_t)sqlite3_blob_bytes(blob) / sizeof(struct nmt_node);
    if (known + added > NMT_MIN((size_t)loading->file_bytes / sizeof(struct nmt_node), INT_MAX))
        status = SQLITE_CORRUPT;
    else if (!nmt_array_reserve(&loading->tree, known + added + 1))
        status = SQLITE_NOMEM;
    else
        status = sqlite3_blob_read(blob, loading->tree.at + known,
                                   (int)(added * sizeof(struct nmt_node)), 0);
    loading->tree.count += added;
    sqlite3_blob_close(blob);
    return status;
}

static bool read_tree(struct nmt_loading *loading, int64_t base, int64_t last)
{
    sqlite3_stmt *select =
        nmt_loading_query(loading,
                          "SELECT snapshot FROM stacks WHERE snapshot BETWEEN ?1 AND ?2 "
                          "AND length(nodes) > 0 ORDER BY snapshot",
                          base);
    if (select == NULL)
        return false;
    sqlite3_bind_int64(select, 2, last);
    loading->tree.count = 0;
    loading->tree_base = base;
    int status = SQLITE_OK;
    while (status == SQLITE_OK && (status = sqlite3_step(select)) == SQLITE_ROW)
        status = append_nodes(loading, sqlite3_column_int64(select, 0));
    bool ok = nmt_loading_check(loading, status);
    sqlite3_finalize(select);
    if (!ok || loading->tree.count == 0)
        return ok && nmt_loading_damaged(loading, "a row is missing");
    loading->tree.at[NMT_EMPTY_STACK] = (struct nmt_node){0};
    for (size_t i = 1; i < loading->tree.count; i++) {
        if (loading->tree.at[i].parent >= i)
            return nmt_loading_damaged(loading, "a stack refers to nothing");
    }
    return true;
}

/* The members of a tree take their stacks from one copy of all that they share. */
static bool load_stacks(struct nmt_loading *loading)
{
    struct nmt_snapshot *snapshot = loading->snapshot;
    int64_t base = loading->id, last = loading->id; /* in version 1 each snapshot begins a tree */
    if (loading->version > 1 &&
        !nmt_loading_number(loading, "SELECT base FROM stacks WHERE snapshot = ?", last, &base))
        return false;
    if (loading->node_ids != NULL && base == loading->tree_base)
        return true;
    if ((loading->stack_owner != NULL && loading->version > 1 &&
         !nmt_loading_number(loading, "SELECT max(snapshot) FROM stacks WHERE base = ?", base,
                             &last)) ||
        !read_tree(loading, base, last))
        return false;
    if (base != loading->id || loading->stack_owner != NULL) {
        free(loading->node_ids);
        loading->node_ids = calloc(loading->tree.count, sizeof *loading->node_ids);
        return loading->node_ids != NULL || nmt_loading_check(loading, SQLITE_NOMEM);
    }
    free(snapshot->nodes.at); /* the whole tree is its own */
    snapshot->nodes.at = loading->tree.at;
    snapshot->nodes.count = loading->tree.count;
    snapshot->nodes.capacity = loading->tree.capacity;
    loading->tree.at = NULL;
    return true;
}

static bool load_others(struct nmt_loading *loading)
{
    sqlite3_stmt *select = nmt_loading_query(
        loading,
        NMT_PATH("SELECT pid, parent_pid, %s, live_bytes, peak_bytes, %s FROM snapshot AS s "
                 "CROSS JOIN category AS c ON c.snapshot = s.id AND c.id = 0 "
                 "WHERE s.id != ?1 AND %lld NOT IN (s.id, ?1) ORDER BY s.id",
                 loading->version < 3 ? "command" : "iif(title != '', title, command)",
                 id_column(loading), (long long)loading->sum_id),
        loading->id);
    if (select == NULL)
        return false;
    int status;
    /* A forged file could make the join repeat rows without end. */
    for (int64_t room = loading->file_bytes;
         (status = sqlite3_step(select)) == SQLITE_ROW && room > 0;
         room -= sqlite3_column_bytes(select, 2))
        nmt_snapshot_push(loading->snapshot, others,
                          (struct nmt_other_process){
                              (nmt_process_id)sqlite3_column_int64(select, 5),
                              (uint32_t)sqlite3_column_int64(select, 0),
                              (uint32_t)sqlite3_column_int64(select, 1),
                              column_text(loading, select, 2), sqlite3_column_int64(select, 3),
                              sqlite3_column_int64(select, 4)});
    bool ok = nmt_loading_check(loading, status);
    sqlite3_finalize(select);
    return ok;
}

static bool load_process(struct nmt_loading *loading)
{
    struct nmt_process *process = &loading->snapshot->process;
    sqlite3_stmt *select = select_from(loading, NMT_SQL_SNAPSHOT);
    bool ok = select != NULL &&
              fetch_by_id(loading, select, NMT_SQL_SNAPSHOT, loading->id, loading->snapshot);
    if (loading->version < 3) {
        process->id = process->pid;
        process->parent_namespace = process->pid_namespace;
    }
    return ok && ((process->level <= NMT_LEVEL_SAMPLED && process->state <= NMT_PROCESS_KILLED) ||
                  nmt_loading_damaged(loading, "a value is out of range"));
}

void nmt_loading_note_if_partial(struct nmt_loading *loading)
{
    if (loading->partial != 0)
        nmt_snapshot_warn(loading->snapshot,
                          "The launched process is not in this recording: it was not tracked, or "
                          "`nmt run` was killed before it ended.");
}

bool nmt_loading_head(struct nmt_loading *loading)
{
    loading->snapshot = nmt_snapshot_new();
    return nmt_loading_check(loading, loading->snapshot != NULL ? SQLITE_OK : SQLITE_NOMEM) &&
           load_process(loading) && load_table(loading, NMT_SQL_CATEGORY);
}

static bool is_wanted(const struct nmt_loading *loading, enum nmt_sql_table_id id)
{
    return loading->snapshot->has_detail || !nmt_sql_tables[id].detail ||
           (loading->stack_owner != NULL && (id == NMT_SQL_REGION || id == NMT_SQL_SHARED));
}

bool nmt_loading_snapshot(struct nmt_loading *loading, enum nmt_read_level level)
{
    if (!nmt_loading_head(loading))
        return false;
    struct nmt_snapshot *snapshot = loading->snapshot;
    snapshot->has_detail &= level != NMT_READ_SUMMARY;
    snapshot->has_sizes &= snapshot->has_detail;
    if (snapshot->has_detail && !load_stacks(loading))
        return false;
    for (enum nmt_sql_table_id id = NMT_SQL_CATEGORY + 1; id < NMT_SQL_TABLES; id++) {
        if (is_wanted(loading, id) && !load_table(loading, id))
            return false;
    }
    if (loading->stack_owner != NULL) {
        nmt_snapshot_borrow_stacks(snapshot, loading->stack_owner);
    } else {
        nmt_loading_note_if_partial(loading);
        if (snapshot->has_detail && !nmt_loading_frames(loading))
            return false;
    }
    return !snapshot->out_of_memory || nmt_loading_check(loading, SQLITE_NOMEM);
}

struct nmt_snapshot *nmt_recording_load(const char *path, nmt_process_id process,
                                        enum nmt_read_level level, struct nmt_error *error)
{
    nmt_progress("reading", path);
    struct nmt_loading loading = {.path = path, .error = error};
    bool loaded = nmt_loading_open(&loading) && nmt_loading_choose(&loading, process) &&
                  nmt_loading_snapshot(&loading, level) && load_others(&loading) &&
                  (!loading.snapshot->out_of_memory || nmt_loading_check(&loading, SQLITE_NOMEM));
    nmt_loading_close(&loading);
    if (loaded)
        return loading.snapshot;
    nmt_snapshot_destroy(loading.snapshot);
    return NULL;
}

bool nmt_recording_each_summary(const char *path, nmt_snapshot_visitor *visit, void *context,
                                struct nmt_error *error)
{
    struct nmt_loading loading = {.path = path, .error = error};
    sqlite3_stmt *select =
        nmt_loading_open(&loading)
            ? nmt_loading_query(&loading, "SELECT id FROM snapshot WHERE id != ? ORDER BY id",
                                loading.sum_id)
            : NULL;
    bool ok = select != NULL;
    for (int status; ok && (status = sqlite3_step(select)) != SQLITE_DONE;) {
        loading.id = sqlite3_column_int64(select, 0);
        loading.snapshot = NULL;
        ok =
            nmt_loading_check(&loading, status) && nmt_loading_snapshot(&loading, NMT_READ_SUMMARY);
        if (ok)
            visit(loading.snapshot, context);
        nmt_snapshot_destroy(loading.snapshot);
    }
    sqlite3_finalize(select);
    nmt_loading_close(&loading);
    return ok;
}
