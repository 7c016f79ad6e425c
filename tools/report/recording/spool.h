/* A recording that grows over a long time. It lies in a journalled file, so what was committed
 * outlives this process. If that file fails, the recording goes on in memory. */
#ifndef NMT_REPORT_RECORDING_SPOOL_H
#define NMT_REPORT_RECORDING_SPOOL_H

#include "report/recording/write.h"

/* Set path, and zero the rest. */
struct nmt_spool {
    char path[PATH_MAX]; /* absolute; the first snapshot creates the file */
    struct nmt_writer writer;
    bool owns_file, in_memory;
};

void nmt_spool_add(struct nmt_spool *spool, const struct nmt_snapshot *snapshot, bool principal);
/* On failure the snapshots since the last commit are forgotten. It is worth adding them once more,
 * since the spool has then moved to memory. */
bool nmt_spool_commit(struct nmt_spool *spool);

static inline bool nmt_spool_is_empty(const struct nmt_spool *spool)
{
    return spool->writer.committed.snapshots == 0;
}

/* Makes a recording of what was committed. After a success the spool can only be closed. */
bool nmt_spool_save(struct nmt_spool *spool, const char *path, struct nmt_error *error);
/* Removes its file. */
void nmt_spool_close(struct nmt_spool *spool);

/* Moves the file of a spool whose process was killed to path. One that cannot be moved stays, and
 * an empty one is removed. */
void nmt_spool_rescue(const char *spool_path, const char *path);

#endif
