#include "report/target.h"

#include "report/files.h"
#include "report/ledger/kept.h"
#include "report/ledger/locate.h"
#include "report/live/sizes.h"
#include "report/proc.h"
#include "report/recording/recording.h"
#include "report/symbols/rename.h"
#include "report/tree/cgroup.h"
#include "report/tree/group.h"

#include <errno.h>
#include <unistd.h>

#define PID_REUSED_NOTE "This process has ended. Its PID now belongs to an untracked one."

struct nmt_target {
    struct nmt_ledger_file file; /* for a recording, only the path is set, and fd is -1 */
    bool is_recording;
    bool is_kept; /* it is read from kept.recording, even if it has a ledger */
    struct nmt_kept kept;
    nmt_process_id process;
    bool pid_reused;
    struct nmt_symbols symbols;
    enum nmt_target_extent extent;
    struct nmt_group group; /* of a tree that is no recording */
    const struct nmt_member_visitor *visitor;
};

static bool is_group(const struct nmt_target *target)
{
    return target->extent != NMT_ONE_PROCESS && !target->is_recording && !target->is_kept;
}

pid_t nmt_target_parse_pid(const char *name)
{
    const nmt_process_id id = nmt_id_parse(name);
    return nmt_id_is_tagged(id) ? 0 : (pid_t)id;
}

/* What `nmt serve` has kept has names, which the files of a dead process may no longer give. But
 * only ledgers make a tree. */
static bool open_kept(struct nmt_target *target, nmt_process_id id, bool has_ledger)
{
    struct nmt_ledger_file *file = &target->file;
    const struct nmt_proc_identity *kept = &target->kept.identity;
    if ((has_ledger && (target->extent == NMT_TREE || nmt_ledger_file_is_running(file))) ||
        !nmt_kept_find(id, &target->kept) ||
        (has_ledger && nmt_ledger_file_id(file) == id &&
         file->identity.start_ticks > kept->start_ticks))
        return false;
    if (!has_ledger || !nmt_proc_is_same(&file->identity, kept)) {
        if (has_ledger)
            nmt_ledger_file_close(file);
        *file = (struct nmt_ledger_file){.fd = -1, .identity = *kept};
    }
    return target->is_kept = true;
}

static bool open_process(struct nmt_target *target, nmt_process_id id, struct nmt_error *error)
{
    /* The root of a tree need not be tracked itself. */
    if (target->extent == NMT_TREE && !nmt_id_is_tagged(id) &&
        nmt_group_of_process(&target->group, (pid_t)id))
        return true;
    const bool has_ledger = nmt_locate_ledger(id, &target->file, error);
    if (!open_kept(target, id, has_ledger) && !has_ledger)
        return false;
    struct nmt_proc_identity now;
    const bool had_it_here = target->is_kept ||
                             target->file.identity.pid_namespace == nmt_proc_own_namespace() ||
                             nmt_ledger_file_id(&target->file) == id;
    target->pid_reused =
        had_it_here && !nmt_id_is_tagged(id) && !nmt_ledger_file_is_running(&target->file) &&
        nmt_proc_identify((pid_t)id, &now) && now.start_ticks != target->file.identity.start_ticks;
    return true;
}

static bool open_file(struct nmt_target *target, const char *path, struct nmt_error *error)
{
    char folder[PATH_MAX];
    if (nmt_cgroup_find(path, folder)) {
        target->extent = NMT_CGROUP;
        return nmt_group_of_cgroup(&target->group, folder, error);
    }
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

/* A tree whose root was found by its ledger. */
static void widen_file(struct nmt_target *target)
{
    target->group = (struct nmt_group){.root_pid = nmt_ledger_file_live_pid(&target->file),
                                       .root = target->file.identity};
    nmt_ledger_file_close(&target->file);
}

static struct nmt_target *open_target(const char *name, nmt_process_id process,
                                      enum nmt_target_extent extent, struct nmt_error *error)
{
    struct nmt_target *target = calloc(1, sizeof *target);
    if (target == NULL) {
        nmt_fail(error, "not enough memory to open %s", name);
        return NULL;
    }
    target->file.fd = -1;
    target->process = process;
    target->extent = extent;
    const nmt_process_id id = nmt_id_parse(name);
    if ((id != 0 && open_process(target, id, error)) ||
        ((id == 0 || access(name, F_OK) == 0) && open_file(target, name, error))) {
        if (is_group(target) && target->file.fd >= 0)
            widen_file(target);
        return target;
    }
    free(target);
    return NULL;
}

struct nmt_target *nmt_target_open(const char *name, nmt_process_id process,
                                   struct nmt_error *error)
{
    return open_target(name, process, NMT_ONE_PROCESS, error);
}

struct nmt_target *nmt_target_open_tree(const char *name, nmt_process_id process,
                                        struct nmt_error *error)
{
    return open_target(name, process, NMT_TREE, error);
}

void nmt_target_visit_members(struct nmt_target *target, const struct nmt_member_visitor *visitor)
{
    target->visitor = visitor;
}

enum nmt_target_extent nmt_target_extent(const struct nmt_target *target)
{
    return target->extent;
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
    struct nmt_ledger_file successor;
    struct nmt_error ignored;
    if (!nmt_is_unlinked(file->fd))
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
        (target->extent == NMT_TREE ? nmt_recording_load_tree : nmt_recording_load)(
            target->is_kept ? target->kept.recording : target->file.path, target->process, level,
            error);
    if (snapshot != NULL && target->is_kept && target->extent == NMT_TREE)
        nmt_snapshot_warn(
            snapshot,
            "`nmt serve` has kept this process alone. Any descendants have reports of their own.");
    if (snapshot != NULL && target->pid_reused)
        nmt_snapshot_warn(snapshot, PID_REUSED_NOTE);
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
    if (target->is_recording || target->is_kept)
        return read_recording(target, level, error);
    struct nmt_symbols *symbols = level != NMT_READ_SUMMARY ? &target->symbols : NULL;
    if (is_group(target))
        return nmt_group_read(&target->group, symbols, level == NMT_READ_SIZES, target->visitor,
                              error);
    follow_process(&target->file);
    struct nmt_snapshot *snapshot = nmt_ledger_file_report(&target->file, symbols, error);
    if (snapshot != NULL && level == NMT_READ_SIZES)
        nmt_count_live_sizes(snapshot, nmt_ledger_file_live_pid(&target->file));
    if (snapshot != NULL && target->pid_reused)
        nmt_snapshot_warn(snapshot, PID_REUSED_NOTE);
    return snapshot;
}

bool nmt_target_is_running(struct nmt_target *target)
{
    if (target->is_recording)
        return false;
    if (is_group(target))
        return nmt_group_is_running(&target->group);
    follow_process(&target->file);
    return nmt_ledger_file_is_running(&target->file);
}

pid_t nmt_target_live_pid(struct nmt_target *target)
{
    if (!nmt_target_is_running(target))
        return 0;
    return is_group(target) ? nmt_proc_find(&target->group.root)
                            : nmt_ledger_file_live_pid(&target->file);
}

const struct nmt_proc_identity *nmt_target_identity(const struct nmt_target *target)
{
    if (target->is_recording)
        return NULL;
    return is_group(target) ? &target->group.root : &target->file.identity;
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
