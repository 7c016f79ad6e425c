#include "serve/kept.h"

#include "base/compiler.h"
#include "cli.h"
#include "report/files.h"
#include "report/format/units.h"
#include "report/ledger/kept.h"
#include "report/ledger/locate.h"
#include "report/recording/recording.h"
#include "report/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The folder may hold other files, which are not ours to remove. */
#define SUFFIX      ".kept.nmt"
#define CGROUP_NOTE "It ran in the cgroup "

enum {
    LEAST_FILE_BYTES = 96 << 10, /* a recording's empty tables */
    MOST_MEMORY_BYTES = 64 << 20,
    MOST_SPARED_BYTES = 256 << 20, /* of the file system, which we leave free */
};

struct cli_table cli_kept_processes;

static const char *folder;
static int64_t most_bytes;
static int lock_fd = -1;
static bool is_failing; /* and has said so */

int64_t cli_snapshot_bytes(const struct nmt_snapshot *snapshot)
{
    enum { INDEX_BYTES = 16, TEXT_BYTES = 100, OTHER_BYTES = 16 << 10 };
    return (int64_t)(snapshot->nodes.capacity * (sizeof(struct nmt_node) + INDEX_BYTES) +
                     snapshot->sites.capacity * (sizeof(struct nmt_site) + INDEX_BYTES) +
                     snapshot->frames.capacity * (sizeof(struct nmt_frame) + INDEX_BYTES) +
                     snapshot->regions.capacity * sizeof(struct nmt_region_row) +
                     snapshot->categories.capacity * sizeof(struct nmt_category_row) +
                     snapshot->texts.all.count * TEXT_BYTES + OTHER_BYTES);
}

static void destroy_kept(void *entry)
{
    struct cli_kept *kept = entry;
    nmt_snapshot_destroy(kept->snapshot);
    free(kept->path);
    free(kept->title);
    free(kept->cgroup);
    free(kept);
}

void cli_kept_open(const char *chosen_folder, int64_t bound_bytes)
{
    folder = chosen_folder;
    most_bytes = bound_bytes;
    cli_table_open(&cli_kept_processes, 1 << 8, destroy_kept);
}

static char *cgroup_of(const struct nmt_snapshot *snapshot)
{
    NMT_EACH (note, snapshot->warnings) {
        if (nmt_has_prefix(*note, CGROUP_NOTE) && nmt_has_suffix(*note, "."))
            return strndup(*note + strlen(CGROUP_NOTE), strlen(*note) - sizeof CGROUP_NOTE);
    }
    return strdup("");
}

/* NULL if memory runs out. */
static struct cli_kept *describe(const struct nmt_snapshot *snapshot, const char *path)
{
    const struct nmt_process *process = &snapshot->process;
    const struct nmt_category_row *all = &snapshot->categories.at[NMT_ALL];
    struct cli_kept *kept = malloc(sizeof *kept);
    if (kept == NULL)
        return NULL;
    *kept = (struct cli_kept){
        .path = strdup(path),
        .title = strdup(nmt_process_title(process)),
        .cgroup = cgroup_of(snapshot),
        .id = process->id,
        .identity = {process->pid, process->pid_namespace, process->start_ticks},
        .has_exited = process->state == NMT_PROCESS_EXITED,
        .started_unix_ns = process->started_unix_ns,
        .ended_unix_ns = snapshot->taken_unix_ns,
        .live_bytes = all->values[NMT_METRIC_LIVE_BYTES],
        .peak_bytes = all->peak_bytes,
        .committed_bytes = all->values[NMT_METRIC_COMMITTED],
    };
    if (kept->path != NULL && kept->title != NULL && kept->cgroup != NULL)
        return kept;
    destroy_kept(kept);
    return NULL;
}

static void put(struct cli_kept *kept)
{
    cli_table_put(&cli_kept_processes, kept, cli_kept_key(kept->id, kept->started_unix_ns));
}

static int64_t file_bytes(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? NMT_MAX(status.st_blocks * S_BLKSIZE, status.st_size) : 0;
}

static void put_recording(const struct nmt_snapshot *snapshot, const char *path)
{
    struct cli_kept *kept = describe(snapshot, path);
    if (kept == NULL)
        return;
    kept->bytes = file_bytes(path);
    put(kept);
}

/* A PID from before the last boot means nothing now. */
static void link_recording(const struct cli_kept *kept)
{
    if (kept->ended_unix_ns > nmt_proc_start_unix_ns(0))
        nmt_kept_link(kept->id, &kept->identity, kept->path);
}

static void discard(struct cli_kept *kept)
{
    if (kept->snapshot == NULL) {
        nmt_kept_unlink(kept->id, &kept->identity);
        unlink(kept->path);
    }
    kept->is_discarded = true;
    cli_table_remove(kept);
}

/* People come back for a large process, soon, and hardly ever for one that exited. */
static double worth_of(const struct cli_kept *kept, int64_t now_unix_ns)
{
    const double bytes = (double)NMT_MAX(NMT_MAX(kept->peak_bytes, kept->committed_bytes), 1 << 16);
    const double age_ns =
        (double)NMT_MAX(now_unix_ns - kept->ended_unix_ns, 60 * NMT_NS_PER_SECOND);
    return bytes / age_ns / (kept->has_exited ? 1000 : 1);
}

static int worthiest_first(const void *a, const void *b, void *now_unix_ns)
{
    const struct cli_kept *one = *(void *const *)a, *other = *(void *const *)b;
    const int64_t now = *(const int64_t *)now_unix_ns;
    return NMT_ORDER(worth_of(other, now), worth_of(one, now))
               ?: NMT_ORDER(other->ended_unix_ns, one->ended_unix_ns);
}

static cli_entries hold_by_worth(void)
{
    const cli_entries all = cli_table_hold_all(&cli_kept_processes);
    if (all.count > 1)
        qsort_r(all.at, all.count, sizeof *all.at, worthiest_first,
                &(int64_t){nmt_clock_ns(CLOCK_REALTIME)});
    return all;
}

/* In memory the worthiest stays whatever its size. */
static void enforce_bounds(void)
{
    int64_t on_disk = 0, in_memory = 0;
    size_t count = 0;
    const cli_entries all = hold_by_worth();
    NMT_EACH (each, all) {
        struct cli_kept *kept = *each;
        int64_t *used = kept->snapshot != NULL ? &in_memory : &on_disk;
        const bool fits = kept->snapshot != NULL
                              ? in_memory == 0 || in_memory + kept->bytes <= MOST_MEMORY_BYTES
                              : on_disk + kept->bytes <= most_bytes;
        if (fits && count++ < CLI_MOST_KEPT)
            *used += kept->bytes;
        else
            discard(kept);
    }
    cli_entries_release(all);
}

/* One that cannot be read, such as a later release's, counts too, and is the first to go. */
static void load_recording(const char *path, void *unused)
{
    (void)unused;
    struct nmt_error error;
    struct nmt_snapshot *snapshot = nmt_recording_load(path, 0, NMT_READ_SUMMARY, &error);
    if (snapshot == NULL && (snapshot = nmt_snapshot_new()) != NULL) {
        cli_note("%s", error.text);
        snapshot->process.started_unix_ns = (int64_t)(nmt_hash_text(path) >> 1);
    }
    if (snapshot != NULL)
        put_recording(snapshot, path);
    nmt_snapshot_destroy(snapshot);
}

static void remove_draft(const char *path, void *unused)
{
    (void)unused;
    if (nmt_is_draft_name(basename(path)))
        unlink(path);
}

/* The bound holds only if one server at a time has the folder. */
static bool take_folder(struct nmt_error *error)
{
    if (!nmt_is_unlinked(lock_fd))
        return true;
    if (lock_fd >= 0)
        close(lock_fd);
    lock_fd = -1;
    if (mkdir(folder, S_IRWXU) != 0 && errno != EEXIST)
        return nmt_fail(error, "cannot make %s: %m (--keep-dir chooses another)", folder);
    if ((lock_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return nmt_fail(error, "cannot open %s: %m", folder);
    if (flock(lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock_fd);
        lock_fd = -1;
        return nmt_fail(error, "another `nmt serve` uses %s", folder);
    }
    nmt_each_in_folder(folder, "", remove_draft, NULL);
    nmt_each_in_folder(folder, SUFFIX, load_recording, NULL);
    return true;
}

/* How much more must be free for its recording. The last of a file system is for the host. */
static int64_t lacking_bytes(const struct cli_kept *kept)
{
    struct statvfs system;
    if (fstatvfs(lock_fd, &system) != 0 || system.f_blocks == 0)
        return 0;
    const uint64_t spared = NMT_MIN(system.f_blocks * system.f_frsize / 20, MOST_SPARED_BYTES);
    return (int64_t)(spared - system.f_bavail * system.f_frsize) + kept->bytes + LEAST_FILE_BYTES;
}

static int64_t bytes_on_disk(const struct cli_kept *kept)
{
    return kept->snapshot == NULL && !kept->is_discarded ? kept->bytes : 0;
}

/* For the one at this rank, less worthy recordings go; but none unless that is enough. */
static bool make_room(cli_entries by_worth, size_t rank, struct nmt_error *error)
{
    int64_t lacking = lacking_bytes(by_worth.at[rank]);
    size_t first = by_worth.count;
    while (lacking > 0 && first > rank + 1)
        lacking -= bytes_on_disk(by_worth.at[--first]);
    if (lacking > 0)
        return nmt_fail(error, "the file system of %s is nearly full", folder);
    for (; first < by_worth.count; first++) {
        if (bytes_on_disk(by_worth.at[first]) > 0)
            discard(by_worth.at[first]);
    }
    return true;
}

static void report_state(bool is_well, const struct nmt_error *error)
{
    if (is_well && is_failing)
        cli_note("ended processes are kept in %s again", folder);
    else if (!is_well && !is_failing)
        cli_note("%s; meanwhile, ended processes are kept in memory", error->text);
    is_failing = !is_well;
}

/* Replaces the entry by one that has a file. */
static bool write_recording(const struct cli_kept *kept, struct nmt_error *error)
{
    if (!nmt_recording_save(kept->path, kept->snapshot, error))
        return false;
    if (file_bytes(kept->path) > most_bytes)
        cli_note("process %s takes %s, which is more than --keep allows",
                 nmt_id_text(kept->id).text,
                 nmt_bytes(file_bytes(kept->path), NMT_SCALE_AUTO).text);
    link_recording(kept);
    put_recording(kept->snapshot, kept->path);
    return true;
}

static void write_recordings(void)
{
    struct nmt_error error;
    bool can_write = take_folder(&error), has_room = true, has_tried = false;
    const cli_entries all = hold_by_worth();
    for (size_t rank = 0; rank < all.count && can_write; rank++) {
        const struct cli_kept *kept = all.at[rank];
        if (kept->snapshot == NULL || kept->is_discarded)
            continue;
        has_tried = true;
        if (make_room(all, rank, &error)) {
            can_write = write_recording(kept, &error);
            enforce_bounds();
        } else {
            has_room = false;
        }
    }
    cli_entries_release(all);
    enforce_bounds();
    if (has_tried || !can_write)
        report_state(can_write && has_room, &error);
}

void cli_kept_add(struct nmt_snapshot *snapshot, const char *cgroup)
{
    if (cgroup[0] != '\0' && strcmp(cgroup, "/") != 0)
        nmt_snapshot_warn(snapshot, CGROUP_NOTE "%s.", cgroup);
    const struct nmt_process *process = &snapshot->process;
    struct cli_kept *kept =
        describe(snapshot, NMT_PATH("%s/%s-%" PRIu64 SUFFIX, folder, nmt_id_text(process->id).text,
                                    cli_kept_key(process->id, process->started_unix_ns).second));
    if (kept == NULL)
        return nmt_snapshot_destroy(snapshot);
    kept->snapshot = snapshot;
    kept->bytes = cli_snapshot_bytes(snapshot);
    put(kept);
    write_recordings();
}

void cli_kept_tend(void)
{
    write_recordings();
    const cli_entries all = cli_table_hold_all(&cli_kept_processes);
    NMT_EACH (each, all) {
        struct cli_kept *kept = *each;
        if (kept->snapshot == NULL && access(kept->path, F_OK) != 0 && errno == ENOENT)
            discard(kept);
        else if (kept->snapshot == NULL)
            link_recording(kept); /* systemd empties /dev/shm when a user logs out */
    }
    cli_entries_release(all);
}

void cli_kept_close(void)
{
    size_t lost = 0;
    if (most_bytes > 0)
        write_recordings();
    cli_rcu_read_begin();
    CLI_TABLE_EACH (const struct cli_kept, kept, &cli_kept_processes)
        lost += kept->snapshot != NULL;
    cli_rcu_read_end();
    if (lost > 0)
        cli_note("%zu ended process%s could not be written to %s", lost, lost == 1 ? "" : "es",
                 folder);
}
