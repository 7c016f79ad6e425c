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
    int64_t sum_id; /* of the snapshot that `nmt save --tree` has made of the others, or 0 */
    sqlite3_stmt *selects[NMT_SQL_TABLES]; /* prepared at their first use */
    int64_t id;                            /* of the snapshot */
    NMT_ARRAY(struct nmt_node) tree;       /* if it shares one with earlier snapshots */
    uint32_t *node_ids; /* for each node of that tree: its index in the snapshot, or 0 */
    int64_t tree_base;
    struct nmt_snapshot *snapshot;
    /* While members are loaded, this gets their nodes, with frames by their ids. */
    struct nmt_snapshot *stack_owner;
    NMT_ARRAY(uint32_t) path_nodes;
    struct nmt_error *error;
};

/* Needs path and error. Close it even after a failure. That leaves the snapshots. */
bool nmt_loading_open(struct nmt_loading *loading);
void nmt_loading_close(struct nmt_loading *loading);

/* Sets id. process is as for nmt_recording_load(). */
bool nmt_loading_choose(struct nmt_loading *loading, nmt_process_id process);
/* These load into a new snapshot. The first takes only its process and its categories. */
bool nmt_loading_head(struct nmt_loading *loading);
bool nmt_loading_snapshot(struct nmt_loading *loading, enum nmt_read_level level);
/* Loads the frames that the snapshot's nodes name, and renumbers them. */
bool nmt_loading_frames(struct nmt_loading *loading);
void nmt_loading_note_if_partial(struct nmt_loading *loading);

bool nmt_loading_check(struct nmt_loading *loading, int status);
/* Returns false. */
bool nmt_loading_damaged(struct nmt_loading *loading, const char *why);

sqlite3_stmt *nmt_loading_query(struct nmt_loading *loading, const char *sql, int64_t parameter);
/* A query with no rows gives 0. */
bool nmt_loading_number(struct nmt_loading *loading, const char *sql, int64_t parameter,
                        int64_t *number);

#endif
