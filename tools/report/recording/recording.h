/* The recording: a SQLite file of snapshots, one for each process. docs/recording.md has the
 * schema, and spool.h writes a recording of several. */
#ifndef NMT_REPORT_RECORDING_RECORDING_H
#define NMT_REPORT_RECORDING_RECORDING_H

#include "report/target.h"

/* A recording of one snapshot. Whatever is at path stays there until the new file is complete. */
bool nmt_recording_save(const char *path, const struct nmt_snapshot *snapshot,
                        struct nmt_error *error);

/* Judges by the first bytes alone. */
bool nmt_is_recording(const char *path);

/* process is an id, a PID in another namespace, or 0 for the principal snapshot. */
struct nmt_snapshot *nmt_recording_load(const char *path, nmt_process_id process,
                                        enum nmt_read_level level, struct nmt_error *error);

/* The same with the descendants, as one; for process 0, all that it holds. */
struct nmt_snapshot *nmt_recording_load_tree(const char *path, nmt_process_id process,
                                             enum nmt_read_level level, struct nmt_error *error);

/* Visits the summary of each process, without its list of the others. */
typedef void nmt_snapshot_visitor(const struct nmt_snapshot *snapshot, void *context);
bool nmt_recording_each_summary(const char *path, nmt_snapshot_visitor *visit, void *context,
                                struct nmt_error *error);

/* If path is a recording of this process that holds more than a new snapshot of it would, names
 * what would be lost. Otherwise NULL. */
const char *nmt_recording_surplus(const char *path, const struct nmt_process *process,
                                  bool has_timeline, bool has_members);

#endif
