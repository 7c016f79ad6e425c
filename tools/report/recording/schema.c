#include "report/recording/schema.h"

#include "base/compiler.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "blobs hold arrays as they are in memory");

// clang-format off
#define TYPE_OF(value) _Generic(value,                                                             \
    const char *: NMT_SQL_TYPE_TEXT, bool: NMT_SQL_TYPE_BOOL, int64_t *: NMT_SQL_TYPE_SERIES,            \
    int32_t: NMT_SQL_TYPE_INT32, uint32_t: NMT_SQL_TYPE_UINT32,                                        \
    int64_t: NMT_SQL_TYPE_INT64, uint64_t: NMT_SQL_TYPE_INT64, float: NMT_SQL_TYPE_FLOAT)
#define FIELD(row, title, member)                                                                  \
    .name = (title), .type = TYPE_OF(((struct row *)0)->member),                                   \
    .offset = offsetof(struct row, member)
#define SINCE(version, row, name, member) {FIELD(row, name, member), .since_version = (version)}
#define NAMED(row, name, member) SINCE(1, row, name, member)
#define OF_METRIC(version, row, name, array, id)                                                   \
    {FIELD(row, name, array[id]), .since_version = (version), .metric = (id)}
#define COLUMN(row, member) NAMED(row, #member, member)
#define STACK(row, member)  {#member, NMT_SQL_TYPE_STACK, .offset = offsetof(struct row, member)}
#define PROCESS(member)     NAMED(nmt_snapshot, #member, process.member)
#define METRICS(row)                                                                               \
    NAMED(row, "live_bytes", values[NMT_METRIC_LIVE_BYTES]),                                       \
    NAMED(row, "live_blocks", values[NMT_METRIC_LIVE_BLOCKS]),                                     \
    NAMED(row, "total_bytes", values[NMT_METRIC_TOTAL_BYTES]),                                     \
    NAMED(row, "total_blocks", values[NMT_METRIC_TOTAL_BLOCKS]),                                   \
    NAMED(row, "at_peak_bytes", values[NMT_METRIC_AT_PEAK]),                                       \
    NAMED(row, "reserved_bytes", values[NMT_METRIC_RESERVED]),                                     \
    NAMED(row, "committed_bytes", values[NMT_METRIC_COMMITTED]),                                   \
    OF_METRIC(3, row, "lost_bytes", values, NMT_METRIC_LOST_BYTES),                                \
    OF_METRIC(3, row, "lost_blocks", values, NMT_METRIC_LOST_BLOCKS),                              \
    OF_METRIC(3, row, "temporary_blocks", values, NMT_METRIC_TEMPORARY)
#define INHERITED(row, prefix, array)                                                              \
    SINCE(3, row, prefix "live_bytes", array[NMT_METRIC_LIVE_BYTES]),                              \
    SINCE(3, row, prefix "live_blocks", array[NMT_METRIC_LIVE_BLOCKS]),                            \
    SINCE(3, row, prefix "total_bytes", array[NMT_METRIC_TOTAL_BYTES]),                            \
    SINCE(3, row, prefix "total_blocks", array[NMT_METRIC_TOTAL_BLOCKS]),                          \
    SINCE(3, row, prefix "at_peak_bytes", array[NMT_METRIC_AT_PEAK])
// clang-format on

static const struct nmt_sql_column snapshot_columns[] = {
    PROCESS(pid),
    PROCESS(parent_pid),
    PROCESS(pid_namespace),
    PROCESS(start_ticks),
    PROCESS(started_unix_ns),
    PROCESS(executable),
    PROCESS(command),
    PROCESS(allocator),
    PROCESS(level),
    PROCESS(depth),
    PROCESS(flags),
    PROCESS(state),
    PROCESS(exit_status),
    PROCESS(signal),
    COLUMN(nmt_snapshot, taken_unix_ns),
    COLUMN(nmt_snapshot, own_bytes),
    COLUMN(nmt_snapshot, ledger_bytes),
    COLUMN(nmt_snapshot, allocator_reserved_bytes),
    COLUMN(nmt_snapshot, allocator_committed_bytes),
    COLUMN(nmt_snapshot, stack_threads),
    COLUMN(nmt_snapshot, stack_reserved_bytes),
    COLUMN(nmt_snapshot, stack_touched_bytes),
    COLUMN(nmt_snapshot, has_touched_bytes),
    COLUMN(nmt_snapshot, has_detail),
    SINCE(2, nmt_snapshot, "sample_bytes", process.sample_bytes),
    SINCE(3, nmt_snapshot, "known_as", process.id),
    SINCE(3, nmt_snapshot, "parent_namespace", process.parent_namespace),
    SINCE(3, nmt_snapshot, "family", process.family),
    SINCE(3, nmt_snapshot, "title", process.title),
    SINCE(3, nmt_snapshot, "inherited_own_bytes", inherited_own_bytes),
    SINCE(3, nmt_snapshot, "is_partial", is_partial),
    SINCE(3, nmt_snapshot, "has_lost", has_lost),
    SINCE(3, nmt_snapshot, "has_temporary", has_temporary),
    SINCE(3, nmt_snapshot, "has_sizes", has_sizes),
};

static const struct nmt_sql_column frame_columns[] = {
    COLUMN(nmt_frame, function), COLUMN(nmt_frame, file),     COLUMN(nmt_frame, line),
    COLUMN(nmt_frame, module),   COLUMN(nmt_frame, build_id), NAMED(nmt_frame, "address", offset),
    COLUMN(nmt_frame, named),    COLUMN(nmt_frame, inlined),
};

static const struct nmt_sql_column category_columns[] = {
    COLUMN(nmt_category_row, path),
    COLUMN(nmt_category_row, parent),
    METRICS(nmt_category_row),
    COLUMN(nmt_category_row, peak_bytes),
    COLUMN(nmt_category_row, peak_committed_bytes),
    COLUMN(nmt_category_row, arenas),
    COLUMN(nmt_category_row, arena_bytes),
    COLUMN(nmt_category_row, arena_peak_bytes),
    INHERITED(nmt_category_row, "inherited_", inherited),
    SINCE(3, nmt_category_row, "inherited_arena_bytes", inherited_arena_bytes),
};

static const struct nmt_sql_column site_columns[] = {
    COLUMN(nmt_site, category),
    STACK(nmt_site, stack),
    NAMED(nmt_site, "stack_end", end),
    METRICS(nmt_site),
    COLUMN(nmt_site, peak_committed_bytes),
    SINCE(2, nmt_site, "live_bytes_variance", variances[NMT_METRIC_LIVE_BYTES]),
    SINCE(2, nmt_site, "live_blocks_variance", variances[NMT_METRIC_LIVE_BLOCKS]),
    SINCE(2, nmt_site, "total_bytes_variance", variances[NMT_METRIC_TOTAL_BYTES]),
    SINCE(2, nmt_site, "total_blocks_variance", variances[NMT_METRIC_TOTAL_BLOCKS]),
    SINCE(2, nmt_site, "at_peak_bytes_variance", variances[NMT_METRIC_AT_PEAK]),
    OF_METRIC(3, nmt_site, "lost_bytes_variance", variances, NMT_METRIC_LOST_BYTES),
    OF_METRIC(3, nmt_site, "lost_blocks_variance", variances, NMT_METRIC_LOST_BLOCKS),
};

static const struct nmt_sql_column size_columns[] = {
    COLUMN(nmt_size_row, site),
    NAMED(nmt_size_row, "bits", range),
    COLUMN(nmt_size_row, live_bytes),
    COLUMN(nmt_size_row, live_blocks),
    NAMED(nmt_size_row, "inherited", is_inherited),
};

static const struct nmt_sql_column loss_columns[] = {{"count", .type = NMT_SQL_TYPE_INT64}};
static const struct nmt_sql_column warning_columns[] = {{"text", .type = NMT_SQL_TYPE_TEXT}};

static const struct nmt_sql_column thread_columns[] = {
    COLUMN(nmt_thread_row, name),
    COLUMN(nmt_thread_row, tid),
    COLUMN(nmt_thread_row, exited_count),
    COLUMN(nmt_thread_row, allocated_bytes),
    COLUMN(nmt_thread_row, allocated_blocks),
    COLUMN(nmt_thread_row, freed_bytes),
    COLUMN(nmt_thread_row, freed_blocks),
};

static const struct nmt_sql_column space_columns[] = {
    COLUMN(nmt_space_row, name),
    COLUMN(nmt_space_row, reserved_bytes),
    COLUMN(nmt_space_row, committed_bytes),
    COLUMN(nmt_space_row, peak_committed_bytes),
};

static const struct nmt_sql_column thread_stacks_columns[] = {
    COLUMN(nmt_thread_stacks, category),      STACK(nmt_thread_stacks, stack),
    COLUMN(nmt_thread_stacks, threads),       COLUMN(nmt_thread_stacks, reserved_bytes),
    COLUMN(nmt_thread_stacks, touched_bytes),
};

static const struct nmt_sql_column region_columns[] = {
    COLUMN(nmt_region_row, space),
    COLUMN(nmt_region_row, base),
    COLUMN(nmt_region_row, bytes),
    COLUMN(nmt_region_row, category),
    STACK(nmt_region_row, reserve_stack),
    STACK(nmt_region_row, commit_stack),
    COLUMN(nmt_region_row, use),
    COLUMN(nmt_region_row, committed),
    SINCE(3, nmt_region_row, "inherited", is_inherited),
    SINCE(3, nmt_region_row, "commit_inherited", is_commit_inherited),
};

static const struct nmt_sql_column inherited_columns[] = {
    COLUMN(nmt_inherited_part, site),
    INHERITED(nmt_inherited_part, "", values),
};

static const struct nmt_sql_column shared_columns[] = {
    COLUMN(nmt_shared_range, base),
    COLUMN(nmt_shared_range, bytes),
    COLUMN(nmt_shared_range, object),
    NAMED(nmt_shared_range, "object_offset", offset),
};

static const struct nmt_sql_column member_columns[] = {
    NAMED(nmt_member, "known_as", id),   COLUMN(nmt_member, parent_pid),
    COLUMN(nmt_member, start_ticks),     COLUMN(nmt_member, state),
    COLUMN(nmt_member, title),           COLUMN(nmt_member, live_bytes),
    COLUMN(nmt_member, peak_bytes),      COLUMN(nmt_member, total_bytes),
    COLUMN(nmt_member, committed_bytes), COLUMN(nmt_member, inherited_bytes),
    COLUMN(nmt_member, shared_bytes),
};

static const struct nmt_sql_column timeline_columns[] = {
    COLUMN(nmt_timeline_point, unix_ns),         COLUMN(nmt_timeline_point, live_bytes),
    COLUMN(nmt_timeline_point, live_blocks),     COLUMN(nmt_timeline_point, reserved_bytes),
    COLUMN(nmt_timeline_point, committed_bytes),
};

static const struct nmt_sql_column growth_columns[] = {
    COLUMN(nmt_growth, site),
    COLUMN(nmt_growth, grown_bytes),
    COLUMN(nmt_growth, bytes_per_second),
    COLUMN(nmt_growth, bytes),
};

static const struct nmt_sql_column history_columns[] = {
    COLUMN(nmt_history, site),
    COLUMN(nmt_history, bytes),
};

static const struct nmt_sql_column leak_columns[] = {
    COLUMN(nmt_leak, site),
    COLUMN(nmt_leak, direct_bytes),
    COLUMN(nmt_leak, direct_blocks),
    COLUMN(nmt_leak, indirect_bytes),
    COLUMN(nmt_leak, indirect_blocks),
    COLUMN(nmt_leak, cycles),
};

static const struct nmt_sql_column holder_columns[] = {
    COLUMN(nmt_holder_row, root),  COLUMN(nmt_holder_row, parent), COLUMN(nmt_holder_row, site),
    COLUMN(nmt_holder_row, bytes), COLUMN(nmt_holder_row, blocks),
};

#define TABLE(name, row) #name, name##_columns, NMT_COUNT_OF(name##_columns), sizeof(row)
#define ARRAY(member)    .array_offset = offsetof(struct nmt_snapshot, member)

const struct nmt_sql_table nmt_sql_tables[NMT_SQL_TABLES] = {
    [NMT_SQL_SNAPSHOT] = {TABLE(snapshot, struct nmt_snapshot), .detail = false},
    [NMT_SQL_FRAME] = {TABLE(frame, struct nmt_frame), .detail = true},
    [NMT_SQL_CATEGORY] = {TABLE(category, struct nmt_category_row), ARRAY(categories),
                          .detail = false},
    [NMT_SQL_SITE] = {TABLE(site, struct nmt_site), ARRAY(sites), .detail = true},
    [NMT_SQL_SIZE] = {TABLE(size, struct nmt_size_row), ARRAY(sizes), .detail = true,
                      .since_version = 3},
    [NMT_SQL_LOSS] = {TABLE(loss, int64_t), .detail = false},
    [NMT_SQL_WARNING] = {TABLE(warning, const char *), ARRAY(warnings), .detail = false},
    [NMT_SQL_THREAD] = {TABLE(thread, struct nmt_thread_row), ARRAY(threads), .detail = false},
    [NMT_SQL_SPACE] = {TABLE(space, struct nmt_space_row), ARRAY(spaces), .detail = false},
    [NMT_SQL_THREAD_STACKS] = {TABLE(thread_stacks, struct nmt_thread_stacks), ARRAY(thread_stacks),
                               .detail = true},
    [NMT_SQL_REGION] = {TABLE(region, struct nmt_region_row), ARRAY(regions), .detail = true},
    [NMT_SQL_INHERITED] = {TABLE(inherited, struct nmt_inherited_part), ARRAY(inherited_parts),
                           .detail = true, .since_version = 3},
    [NMT_SQL_SHARED] = {TABLE(shared, struct nmt_shared_range), ARRAY(shared_ranges),
                        .detail = true, .since_version = 3},
    [NMT_SQL_MEMBER] = {TABLE(member, struct nmt_member), ARRAY(members), .since_version = 3},
    [NMT_SQL_TIMELINE] = {TABLE(timeline, struct nmt_timeline_point), ARRAY(timeline),
                          .detail = false},
    [NMT_SQL_GROWTH] = {TABLE(growth, struct nmt_growth), ARRAY(growth), .detail = true},
    [NMT_SQL_LEAK] = {TABLE(leak, struct nmt_leak), ARRAY(leaks), .detail = true,
                      .since_version = 3},
    [NMT_SQL_HOLDER] = {TABLE(holder, struct nmt_holder_row), ARRAY(holders), .detail = true,
                        .since_version = 3},
    [NMT_SQL_HISTORY] = {TABLE(history, struct nmt_history), ARRAY(histories), .detail = true,
                         .since_version = 3},
};

static const char *sql_type(enum nmt_sql_type type)
{
    if (type == NMT_SQL_TYPE_TEXT)
        return "TEXT";
    if (type == NMT_SQL_TYPE_FLOAT)
        return "REAL";
    return type == NMT_SQL_TYPE_SERIES ? "BLOB" : "INTEGER";
}

static void append_table(sqlite3_str *sql, enum nmt_sql_table_id id)
{
    const struct nmt_sql_table *table = &nmt_sql_tables[id];
    bool shared = nmt_key_columns(id) == 1;
    sqlite3_str_appendf(sql, "CREATE TABLE %s (%s", table->name,
                        shared ? "id INTEGER PRIMARY KEY" : "snapshot INTEGER, id INTEGER");
    for (size_t i = 0; i < table->column_count; i++)
        sqlite3_str_appendf(sql, ", %s %s", table->columns[i].name,
                            sql_type(table->columns[i].type));
    sqlite3_str_appendall(sql, shared ? ");" : ", PRIMARY KEY (snapshot, id)) WITHOUT ROWID;");
}

int nmt_schema_create(sqlite3 *database)
{
    sqlite3_str *sql = sqlite3_str_new(database);
    sqlite3_str_appendf(sql,
                        "PRAGMA application_id = %d; PRAGMA user_version = %d;"
                        "CREATE TABLE recording (principal INTEGER, partial INTEGER);"
                        "INSERT INTO recording VALUES (1, 1);"
                        "CREATE TABLE stacks (snapshot INTEGER PRIMARY KEY, base INTEGER, "
                        "nodes BLOB);",
                        NMT_RECORDING_APPLICATION_ID, NMT_RECORDING_VERSION);
    for (enum nmt_sql_table_id id = 0; id < NMT_SQL_TABLES; id++)
        append_table(sql, id);
    char *text = sqlite3_str_finish(sql);
    int status = text != NULL ? sqlite3_exec(database, text, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    return status;
}

static int prepare(sqlite3 *database, sqlite3_str *sql, sqlite3_stmt **statement)
{
    char *text = sqlite3_str_finish(sql);
    int status =
        text != NULL ? sqlite3_prepare_v2(database, text, -1, statement, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    return status;
}

int nmt_schema_prepare_insert(sqlite3 *database, enum nmt_sql_table_id table, sqlite3_stmt **insert)
{
    sqlite3_str *sql = sqlite3_str_new(database);
    sqlite3_str_appendf(sql, "INSERT INTO %s VALUES (?", nmt_sql_tables[table].name);
    for (size_t i = 1; i < (size_t)nmt_key_columns(table) + nmt_sql_tables[table].column_count; i++)
        sqlite3_str_appendall(sql, ", ?");
    sqlite3_str_appendall(sql, ")");
    return prepare(database, sql, insert);
}

int nmt_schema_prepare_select(sqlite3 *database, int64_t version, enum nmt_sql_table_id table,
                              sqlite3_stmt **select)
{
    const struct nmt_sql_table *described = &nmt_sql_tables[table];
    sqlite3_str *sql = sqlite3_str_new(database);
    for (size_t i = 0; i < described->column_count; i++)
        sqlite3_str_appendf(
            sql, "%s %s", i == 0 ? "SELECT" : ",",
            described->columns[i].since_version <= version ? described->columns[i].name : "NULL");
    sqlite3_str_appendf(sql, " FROM %s WHERE %s", described->name,
                        nmt_key_columns(table) == 1 ? "id = ?" : "snapshot = ? ORDER BY id");
    return prepare(database, sql, select);
}
