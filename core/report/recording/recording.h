/* The recording: a SQLite file of snapshots, one for each process. docs/recording.md has the
 * schema. */
#ifndef NMT_REPORT_RECORDING_H
#define NMT_REPORT_RECORDING_H

#include "report/target.h"

struct nmt_recorder;

/* Checks that path can be written, and writes nothing yet. Whatever is at path stays there until
 * nmt_recorder_finish() replaces it with a complete recording. */
struct nmt_recorder *nmt_recorder_start(const char *path, struct nmt_error *error);

/* A report shows the principal snapshot unless told otherwise, or the first if there is none.
 * After a failure every later call fails too. */
bool nmt_recorder_add(struct nmt_recorder *recorder, const struct nmt_snapshot *snapshot,
                      bool principal, struct nmt_error *error);

/* Both of these free the recorder. Finishing needs a snapshot to have been added. */
bool nmt_recorder_finish(struct nmt_recorder *recorder, struct nmt_error *error);
void nmt_recorder_abandon(struct nmt_recorder *recorder);

/* A recording of one snapshot. */
bool nmt_recording_save(const char *path, const struct nmt_snapshot *snapshot,
                        struct nmt_error *error);

/* Judges by the first bytes alone. */
bool nmt_is_recording(const char *path);

/* process is a PID, or 0 for the principal snapshot. */
struct nmt_snapshot *nmt_recording_load(const char *path, uint32_t process,
                                        enum nmt_read_level level, struct nmt_error *error);

#endif
