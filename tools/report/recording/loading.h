/* A recording that is open for reading. Whatever fails here has set the error. */
#ifndef NMT_REPORT_RECORDING_LOADING_H
#define NMT_REPORT_RECORDING_LOADING_H

#include "report/recording/recording.h"
#include "report/recording/schema.h"

struct nmt_loading {
    const char *path;
    sqlite3 *database;
    int64_t file_bytes, steps_left;
    int64_t version, partial;
    int64_t id;                      /* of the snapshot */
    NMT_ARRAY(struct nmt_node) tree; /* if it shares one with earlier snapshots */
    uint32_t *node_ids; /* for each node of that tree: its index in the snapshot, or 0 */
    struct nmt_snapshot *snapshot;
    struct nmt_error *error;
};

/* Needs path and error. The caller closes the database, even after a failure. */
bool nmt_loading_open(struct nmt_loading *loading);

bool nmt_loading_check(struct nmt_loading *loading, int status);
/* Returns false. */
bool nmt_loading_damaged(struct nmt_loading *loading, const char *why);

sqlite3_stmt *nmt_loading_query(struct nmt_loading *loading, const char *sql, int64_t parameter);
/* A query with no rows gives 0. */
bool nmt_loading_number(struct nmt_loading *loading, const char *sql, int64_t parameter,
                        int64_t *number);

#endif
