/* Turns snapshots into the rows of a recording. Zeroed memory is a writer, once it has a
 * database. */
#ifndef NMT_REPORT_RECORDING_WRITE_H
#define NMT_REPORT_RECORDING_WRITE_H

#include "report/recording/schema.h"
#include "report/replacement.h"

/* A tree that could grow past this is begun afresh, which bounds the memory of a long run, and of
 * loading one of its processes. */
#define NMT_MAX_SHARED_NODES (1u << 24)

struct nmt_writer {
    sqlite3 *database;
    sqlite3_stmt *inserts[NMT_SQL_TABLES], *insert_nodes; /* prepared at their first use */
    struct nmt_snapshot *frames;                          /* those of all snapshots so far */
    struct nmt_snapshot *tree; /* the nodes of the snapshots from tree_base on, or NULL */
    int64_t tree_base;
    NMT_ARRAY(uint32_t) node_ids;           /* in the tree, for each node of the last snapshot */
    const struct nmt_snapshot *stack_owner; /* if that one borrowed its nodes */
    struct {
        int64_t snapshots;
        size_t frames;
    } written, committed;
    int status;        /* SQLite's, for the first failure since the last commit */
    const char *cause; /* of the last failure */
};

/* Opens the database in a new draft of file, which needs no journal and no locks. */
bool nmt_writer_open_draft(struct nmt_writer *writer, struct nmt_replacement *file,
                           struct nmt_error *error);
/* Commits and frees the writer. Then the draft replaces the file, or is removed. */
bool nmt_writer_finish_draft(struct nmt_writer *writer, struct nmt_replacement *file,
                             struct nmt_error *error);

/* Notes a failure, which the next commit reports. Returns whether all is well so far. */
bool nmt_writer_check(struct nmt_writer *writer, int status);

/* A report shows the principal snapshot unless told otherwise, or the first if there is none. */
void nmt_writer_add(struct nmt_writer *writer, const struct nmt_snapshot *snapshot, bool principal);
/* On failure the writer forgets all snapshots since the last commit, and can go on. */
bool nmt_writer_commit(struct nmt_writer *writer);

/* Closes the database, and goes on in another that holds all that was committed. */
void nmt_writer_switch(struct nmt_writer *writer, sqlite3 *database);
void nmt_writer_free(struct nmt_writer *writer);

#endif
