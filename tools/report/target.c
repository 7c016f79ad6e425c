#include "report/target.h"

#include "report/files.h"
#include "report/ledger/locate.h"
#include "report/live/unseen.h"
#include "report/proc.h"
#include "report/recording/recording.h"
#include "report/symbols/rename.h"

#include <errno.h>
#include <unistd.h>

struct nmt_target {
    struct nmt_ledger_file file; /* for a recording, only the path is set, and fd is -1 */
    bool is_recording;
    nmt_process_id process;
    bool pid_reused;
    struct nmt_symbols symbols;
};

pid_t nmt_target_parse_pid(const char *name)
{
    const nmt_process_id id = nmt_id_parse(name);
    return nmt_id_is_tagged(id) ? 0 : (pid_t)id;
}

static bool open_process(struct nmt_target *target, nmt_process_id id, struct nmt_error *error)
{
    if (!nmt_locate_ledger(id, &target->file, error))
        return false;
    struct nmt_proc_identity now;
    const bool had_it_here = target->file.identity.pid_namespace == nmt_proc_own_namespace() ||
                             nmt_ledger_file_id(&target->file) == id;
    target->pid_reused =
        had_it_here && !nmt_id_is_tagged(id) && !nmt_ledger_file_is_running(&target->file) &&
        nmt_proc_identify((pid_t)id, &now) && now.start_ticks != target->file.identity.start_ticks;
    return true;
}

static bool open_file(struct nmt_target *target, const char *path, struct nmt_error *error)
{
    struct stat status;
    int fd = nmt_open_regular(path, &status);
    if (fd < 0)
        return nmt_fail(error, "cannot open %s: %s", path,
                        errno == EINVAL ? "it is not a regular file" : strerror(errno));
    uint64_t magic = 0;
    bool is_ledger = read(fd, &magic, sizeof magic) > 0 && magic == NMT_LEDGER_MAGIC;
    close(fd);
    if (is_ledger || nmt_has_suffix(path, NMT_LEDGER_SUFFIX))
        return nmt_ledger_file_open(&target->file, path, error);
    target->is_recording = true;
    nmt_format_path(target->file.path, "%s", path);
    return true;
}

struct nmt_target *nmt_target_open(const char *name, nmt_process_id process,
                                   struct nmt_error *error)
{
    struct nmt_target *target = calloc(1, sizeof *target);
    if (target == NULL) {
        nmt_fail(error, "not enough memory to open %s", name);
        return NULL;
    }
    target->file.fd = -1;
    target->process = process;
    const nmt_process_id id = nmt_id_parse(name);
    if ((id != 0 && open_process(target, id, error)) ||
        ((id == 0 || access(name, F_OK) == 0) && open_file(target, name, error)))
        return target;
    free(target);
    return NULL;
}

void nmt_target_close(struct nmt_target *target)
{
    if (target == NULL)
        return;
    nmt_ledger_file_close(&target->file);
    nmt_symbols_free(&target->symbols);
    free(target);
}

/* An exec puts a new ledger in the place of the one that we have open, and a child makes its first
 * when it first allocates. Either may have ended since. */
static void follow_process(struct nmt_ledger_file *file)
{
    struct stat status;
    struct nmt_ledger_file successor;
    struct nmt_error ignored;
    if (file->fd >= 0 && (fstat(file->fd, &status) != 0 || status.st_nlink > 0))
        return;
    if (!nmt_ledger_file_open(&successor, file->path, &ignored) &&
        (file->known_pid == 0 ||
         !nmt_locate_ledger((nmt_process_id)file->known_pid, &successor, &ignored)))
        return;
    if (successor.fd >= 0 && nmt_proc_is_same(&successor.identity, &file->identity)) {
        nmt_ledger_file_set_pid(&successor, file->known_pid);
        nmt_ledger_file_close(file);
        *file = successor;
    } else {
        nmt_ledger_file_close(&successor);
    }
}

static struct nmt_snapshot *read_recording(struct nmt_target *target, enum nmt_read_level level,
                                           struct nmt_error *error)
{
    struct nmt_snapshot *snapshot =
        nmt_recording_load(target->file.path, target->process, level, error);
    if (snapshot != NULL && snapshot->has_detail)
        nmt_symbols_rename(&target->symbols, snapshot);
    if (snapshot == NULL || !snapshot->out_of_memory)
        return snapshot;
    nmt_snapshot_destroy(snapshot);
    nmt_fail(error, "not enough memory to read %s", target->file.path);
    return NULL;
}

struct nmt_snapshot *nmt_target_read(struct nmt_target *target, enum nmt_read_level level,
                                     struct nmt_error *error)
{
    if (target->is_recording)
        return read_recording(target, level, error);
    follow_process(&target->file);
    const pid_t pid = nmt_ledger_file_live_pid(&target->file);
    const struct nmt_proc_memory memory =
        pid != 0 ? nmt_proc_memory(nmt_proc_live_thread(pid)) : (struct nmt_proc_memory){0};
    struct nmt_snapshot *snapshot = nmt_ledger_file_read(
        &target->file, level == NMT_READ_DETAIL ? &target->symbols : NULL, error);
    if (snapshot != NULL && target->pid_reused)
        nmt_snapshot_warn(snapshot,
                          "This process has ended. Its PID now belongs to an untracked one.");
    if (snapshot != NULL && snapshot->is_from_memory)
        nmt_snapshot_warn(snapshot, "These figures were read from the process's memory. It has no "
                                    "whole ledger, so they would not outlive it.");
    if (snapshot != NULL && pid != 0)
        nmt_warn_of_unseen_memory(snapshot, pid, memory);
    return snapshot;
}

bool nmt_target_is_running(struct nmt_target *target)
{
    if (target->is_recording)
        return false;
    follow_process(&target->file);
    return nmt_ledger_file_is_running(&target->file);
}

pid_t nmt_target_live_pid(struct nmt_target *target)
{
    return nmt_target_is_running(target) ? nmt_ledger_file_live_pid(&target->file) : 0;
}

const struct nmt_proc_identity *nmt_target_identity(const struct nmt_target *target)
{
    return target->is_recording ? NULL : &target->file.identity;
}

const char *nmt_target_ledger_path(const struct nmt_target *target)
{
    return target->file.fd >= 0 ? target->file.path : NULL;
}

struct tour {
    void (*visit)(struct nmt_target *target, void *context);
    void *context;
    struct nmt_target target;
};

static void visit_ledger(struct nmt_ledger_file *file, void *context)
{
    struct tour *tour = context;
    tour->target.file = *file;
    tour->visit(&tour->target, tour->context);
    *file = tour->target.file;
}

void nmt_target_each(void (*visit)(struct nmt_target *target, void *context), void *context)
{
    struct tour tour = {.visit = visit, .context = context};
    nmt_each_ledger(visit_ledger, &tour);
    nmt_symbols_free(&tour.target.symbols);
}
