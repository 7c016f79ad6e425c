#include "run/harvest.h"

#include "cli.h"
#include "ledger/linux/folder.h"
#include "report/files.h"
#include "report/ledger/locate.h"
#include "run/common.h"
#include "run/text.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PASS_NS        (NMT_NS_PER_SECOND / 50)
#define LEAST_PAUSE_NS (NMT_NS_PER_SECOND / 1000)
#define SCAN_PAUSE_NS  (NMT_NS_PER_SECOND / 25) /* each process waits for its scan */

static bool lock_folder(struct cli_harvest *harvest)
{
    harvest->lock_fd = open(harvest->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return harvest->lock_fd >= 0 && flock(harvest->lock_fd, LOCK_EX) == 0;
}

void cli_harvest_open(struct cli_harvest *harvest)
{
    harvest->pause_ns = CLI_HARVEST_INTERVAL_NS;
    harvest->watch.untracked.is_expected = strcmp(getenv("NMT_FOLLOW") ?: "1", "1") != 0 ||
                                           strcmp(getenv("NMT_LEVEL") ?: "", "off") == 0;
    harvest->roll = nmt_snapshot_new();
    if (harvest->roll == NULL)
        cli_fail("not enough memory");
    nmt_format_path(harvest->folder, "%s/" NMT_RUN_FOLDER_PREFIX "%d-XXXXXX", cli_own_folder(),
                    getpid());
    if (mkdtemp(harvest->folder) == NULL)
        cli_fail("cannot make a folder in %s: %m; NMT_DIR chooses another place", cli_own_folder());
    if (!lock_folder(harvest))
        cli_fail("cannot lock %s: %m", harvest->folder);
}

/* systemd empties /dev/shm when a user logs out. */
static void restore_folder(struct cli_harvest *harvest)
{
    char own[PATH_MAX];
    struct nmt_error ignored;
    if (!nmt_is_unlinked(harvest->lock_fd) || !nmt_make_own_folder(own, &ignored) ||
        strcmp(own, cli_own_folder()) != 0)
        return;
    close(harvest->lock_fd);
    mkdir(harvest->folder, S_IRWXU);
    lock_folder(harvest);
}

/* The folders that processes made for this run after they had become other users. */
static glob_t find_annexes(const struct cli_harvest *harvest)
{
    glob_t annexes = {0};
    glob(NMT_PATH(NMT_FOLDER_PREFIX "[0-9]*/%s", basename(harvest->folder)), GLOB_ONLYDIR, NULL,
         &annexes);
    return annexes;
}

static bool is_annex(const struct cli_harvest *harvest, const char *folder)
{
    struct stat status, own;
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
           fstat(harvest->lock_fd, &own) == 0 && status.st_uid != own.st_uid;
}

/* An exec replaces a ledger, but not one that it cannot reach. */
static void remove_predecessor(const char *path, void *context)
{
    const struct cli_harvest *harvest = context;
    unlinkat(harvest->lock_fd, basename(path), 0);
}

static void read_note(const char *path, void *context)
{
    struct cli_harvest *harvest = context;
    cli_untracked_read_note(&harvest->watch.untracked, path);
}

/* Takes in the notes of untracked programs on the way. */
static void each_ledger(struct cli_harvest *harvest, nmt_path_visitor *visit)
{
    glob_t annexes = find_annexes(harvest);
    for (size_t i = 0; i < annexes.gl_pathc; i++) {
        if (is_annex(harvest, annexes.gl_pathv[i])) {
            nmt_each_in_folder(annexes.gl_pathv[i], NMT_LEDGER_SUFFIX, remove_predecessor, harvest);
            nmt_each_in_folder(annexes.gl_pathv[i], NMT_LEDGER_SUFFIX, visit, harvest);
            nmt_each_in_folder(annexes.gl_pathv[i], NMT_UNTRACKED_SUFFIX, read_note, harvest);
        }
    }
    globfree(&annexes);
    nmt_each_in_folder(harvest->folder, NMT_LEDGER_SUFFIX, visit, harvest);
    nmt_each_in_folder(harvest->folder, NMT_UNTRACKED_SUFFIX, read_note, harvest);
}

static bool is_launched(const struct cli_harvest *harvest, struct nmt_proc_identity identity)
{
    return identity.pid == (uint32_t)harvest->launched &&
           identity.pid_namespace == nmt_proc_own_namespace();
}

static void watch_launched(const char *path, void *context)
{
    struct cli_harvest *harvest = context;
    struct nmt_ledger_file file;
    struct nmt_error ignored;
    if (!is_launched(harvest, nmt_ledger_name_identity(path)))
        return;
    nmt_format_path(harvest->launched_path, "%s", path);
    if (nmt_ledger_file_open(&file, path, &ignored))
        cli_watch_add(&harvest->watch, &file);
}

struct nmt_snapshot *cli_harvest_read_launched(struct cli_harvest *harvest, struct nmt_error *error)
{
    each_ledger(harvest, watch_launched);
    if (harvest->ending && harvest->launched_at_exit != NULL) {
        struct nmt_snapshot *snapshot = harvest->launched_at_exit;
        harvest->launched_at_exit = NULL;
        return snapshot;
    }
    NMT_EACH (watched, harvest->watch.processes) {
        if (is_launched(harvest, watched->file.identity))
            return cli_watched_read(watched, &harvest->symbols, error);
    }
    nmt_fail(error, "cannot read %s", harvest->launched_path);
    return NULL;
}

/* A ledger that is kept goes where it would be without `nmt run`. */
static void dispose(struct cli_harvest *harvest, const char *path, bool keep)
{
    if (!keep || rename(path, NMT_PATH("%s/%s", cli_own_folder(), basename(path))) != 0)
        unlink(path);
    harvest->removed_any = true;
}

/* why is NULL if there is nothing to keep or to explain. */
static void give_up(struct cli_harvest *harvest, const char *path, const struct nmt_error *why)
{
    if (why != NULL)
        cli_note("%s", why->text);
    harvest->missing++;
    dispose(harvest, path, why != NULL);
}

static void add_other(struct cli_harvest *harvest, struct cli_watched *other, bool is_exiting)
{
    struct nmt_error error;
    const struct nmt_ledger_file *file = &other->file;
    struct cli_scan scan = {0};
    if (harvest->scans)
        cli_scan_take(&scan, &other->file, is_exiting);
    struct nmt_snapshot *snapshot = cli_watched_read(other, &harvest->symbols, &error);
    if (harvest->scans)
        cli_scan_finish(&scan, snapshot);
    if (snapshot == NULL) {
        give_up(harvest, file->path, file->header.magic != 0 ? &error : NULL);
        cli_watch_remove(&harvest->watch, cli_watch_find(&harvest->watch, &file->identity));
        return;
    }
    if (is_exiting)
        snapshot->process.state = NMT_PROCESS_EXITED;
    struct nmt_process *process = &snapshot->process;
    if (process->parent_pid == 0) { /* it lies outside the namespace, and nobody saw which it is */
        process->parent_pid = (uint32_t)harvest->launched;
        process->parent_namespace = nmt_proc_own_namespace();
    }
    if (!nmt_array_push(&harvest->pass, (struct cli_harvested){cli_copy_text(file->path),
                                                               file->identity, process->state}))
        cli_fail("not enough memory");
    cli_untracked_clear(&harvest->watch.untracked, process);
    if ((process->flags & NMT_LEDGER_REPLACED) && process->state != NMT_PROCESS_RUNNING)
        cli_untracked_replaced(&harvest->watch.untracked, process);
    if (harvest->scans)
        cli_others_lost_add(&harvest->others_lost, snapshot);
    cli_output_add(harvest->output, snapshot);
    cli_run_enroll(harvest->roll, snapshot);
    nmt_snapshot_destroy(snapshot);
}

/* In the middle of an exec a ledger is unlocked, though its process goes on. */
static bool has_ended(const struct nmt_ledger_file *file)
{
    uint32_t exit_flags = file->header.flags & (NMT_LEDGER_EXITED | NMT_LEDGER_REPLACED);
    return !nmt_ledger_file_is_running(file) &&
           (exit_flags == NMT_LEDGER_EXITED || nmt_proc_find(&file->identity) == 0);
}

static void read_launched_at_exit(struct cli_harvest *harvest, struct nmt_ledger_file *file)
{
    struct nmt_error ignored; /* the attempt after its end says what is wrong */
    nmt_snapshot_destroy(harvest->launched_at_exit);
    harvest->launched_at_exit = NULL;
    if (harvest->scans)
        cli_scan_take(&harvest->launched_scan, file, true);
    if (!nmt_ledger_file_is_whole(file))
        harvest->launched_at_exit = nmt_ledger_file_read(file, &harvest->symbols, &ignored);
    fchmod(file->fd, NMT_LEDGER_MODE);
}

static void visit_open_ledger(struct cli_harvest *harvest, struct nmt_ledger_file *file)
{
    /* Its PID is known from before an exec, or else can be found while it runs. */
    const struct cli_watched *earlier = cli_watch_find(&harvest->watch, &file->identity);
    if (earlier != NULL)
        nmt_ledger_file_set_pid(file, earlier->file.known_pid);
    nmt_ledger_file_live_pid(file);
    struct stat status = {0};
    fstat(file->fd, &status);
    bool is_exiting = (status.st_mode & ACCESSPERMS) == NMT_MODE_WANTS_READING;
    bool wants_room = (status.st_mode & ACCESSPERMS) == NMT_MODE_WANTS_ROOM;
    harvest->was_awaited |= is_exiting || wants_room;
    if (wants_room && !nmt_array_push(&harvest->waiting, cli_copy_text(file->path)))
        cli_fail("not enough memory");
    bool is_other = !is_launched(harvest, file->identity);
    if (is_exiting && !is_other && !harvest->ending)
        read_launched_at_exit(harvest, file);
    /* If it was removed just now, that may have been by an exec, for a newer one. */
    if (is_other && (is_exiting || harvest->ending || has_ended(file)) &&
        !nmt_is_unlinked(file->fd))
        add_other(harvest, &(struct cli_watched){*file, NULL}, is_exiting);
    else
        cli_watch_add(&harvest->watch, file);
}

static bool is_in_pass(const struct cli_harvest *harvest, const struct nmt_proc_identity *identity)
{
    NMT_EACH (ledger, harvest->pass) {
        if (nmt_proc_is_same(&ledger->identity, identity))
            return true;
    }
    return false;
}

/* A process may have been seen just before it made its ledger. */
static bool is_listed(const struct cli_harvest *harvest, const struct nmt_ledger_file *file)
{
    const struct nmt_ledger_name name = nmt_ledger_name(&file->identity);
    bool is_found =
        access(file->path, F_OK) == 0 || faccessat(harvest->lock_fd, name.text, F_OK, 0) == 0;
    glob_t annexes = find_annexes(harvest);
    for (size_t i = 0; i < annexes.gl_pathc && !is_found; i++)
        is_found = is_annex(harvest, annexes.gl_pathv[i]) &&
                   access(NMT_PATH("%s/%s", annexes.gl_pathv[i], name.text), F_OK) == 0;
    globfree(&annexes);
    return is_found;
}

/* Backwards, since a failure removes the one at hand. */
static void visit_unlisted(struct cli_harvest *harvest)
{
    for (size_t i = harvest->watch.processes.count; i-- > 0;) {
        struct cli_watched *other = &harvest->watch.processes.at[i];
        const struct nmt_ledger_file *file = &other->file;
        if (nmt_is_unlinked(file->fd) && !is_launched(harvest, file->identity) &&
            (harvest->ending || has_ended(file)) && !is_listed(harvest, file) &&
            !is_in_pass(harvest, &file->identity))
            add_other(harvest, other, false);
    }
}

static void visit_ledger(const char *path, void *context)
{
    struct cli_harvest *harvest = context;
    /* The time counts from the first ledger that is saved, so every pass gets somewhere. */
    int64_t now_ns = nmt_clock_ns(CLOCK_MONOTONIC);
    if (harvest->pass.count == 0)
        harvest->pass_ends_ns = harvest->ending ? INT64_MAX : now_ns + PASS_NS;
    harvest->pass_was_cut = now_ns > harvest->pass_ends_ns;
    if (harvest->pass_was_cut)
        return;
    struct nmt_ledger_file file;
    struct nmt_error error;
    struct nmt_proc_identity named = nmt_ledger_name_identity(path);
    if (nmt_ledger_file_open(&file, path, &error)) {
        visit_open_ledger(harvest, &file);
        nmt_ledger_file_close(&file);
    } else if (harvest->ending && !is_launched(harvest, named) && nmt_proc_find(&named) == 0) {
        give_up(harvest, path, &error);
    }
}

static void announce_room(struct cli_harvest *harvest)
{
    if (harvest->removed_any)
        cli_prune_own_folder();
    harvest->removed_any = false;
    NMT_EACH (path, harvest->waiting) {
        /* Before glibc 2.32 fchmodat() always follows a link. */
        const int file = open(*path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (file >= 0) {
            chmod(NMT_PATH("/proc/self/fd/%d", file), NMT_LEDGER_MODE);
            close(file);
        }
        free(*path);
    }
    harvest->waiting.count = 0;
}

/* After a failure the ledgers stay for another pass, unless this is the last. */
static bool run_pass(struct cli_harvest *harvest, bool is_last)
{
    size_t listed = harvest->roll->others.count;
    harvest->pass_was_cut = harvest->was_awaited = false;
    each_ledger(harvest, visit_ledger);
    visit_unlisted(harvest);
    bool saved = cli_output_commit(harvest->output);
    NMT_EACH (ledger, harvest->pass) {
        if (ledger->state == NMT_PROCESS_RUNNING)
            harvest->still_running += saved;
        else if (saved || is_last)
            dispose(harvest, ledger->path, !saved || ledger->state == NMT_PROCESS_KILLED);
        if (saved)
            cli_watch_remove(&harvest->watch, cli_watch_find(&harvest->watch, &ledger->identity));
        free(ledger->path);
    }
    if (!saved) {
        harvest->roll->others.count = listed;
        harvest->missing += is_last ? harvest->pass.count : 0;
    }
    harvest->pass.count = 0;
    announce_room(harvest);
    return saved;
}

int64_t cli_harvest_ended(struct cli_harvest *harvest)
{
    restore_folder(harvest);
    bool saved = run_pass(harvest, false);
    cli_watch_search(&harvest->watch, harvest->launched, &harvest->symbols);
    /* Where one process has had to wait, more are likely to come. */
    const int64_t most_ns = harvest->scans ? SCAN_PAUSE_NS : CLI_HARVEST_INTERVAL_NS;
    harvest->pause_ns =
        harvest->was_awaited ? LEAST_PAUSE_NS : NMT_MIN(2 * harvest->pause_ns, most_ns);
    return saved && harvest->pass_was_cut ? 0 : harvest->pause_ns;
}

void cli_harvest_rest(struct cli_harvest *harvest)
{
    if (!run_pass(harvest, false))
        run_pass(harvest, true);
}

void cli_harvest_name_untracked(struct cli_harvest *harvest, struct nmt_snapshot *launched,
                                bool prints)
{
    if (launched != NULL)
        cli_untracked_clear(&harvest->watch.untracked, &launched->process);
    cli_untracked_tell(&harvest->watch.untracked, launched, prints);
}

void cli_harvest_close(struct cli_harvest *harvest, bool keep_launched)
{
    if (harvest->launched_path[0] != '\0')
        dispose(harvest, harvest->launched_path, keep_launched);
    rmdir(harvest->folder); /* fails while a daemon's ledger is in it */
    glob_t annexes = find_annexes(harvest);
    for (size_t i = 0; i < annexes.gl_pathc; i++)
        rmdir(annexes.gl_pathv[i]);
    globfree(&annexes);
    close(harvest->lock_fd);
    harvest->removed_any = true;
    announce_room(harvest);
    free(harvest->pass.at);
    free(harvest->waiting.at);
    while (harvest->watch.processes.count > 0)
        cli_watch_remove(&harvest->watch, harvest->watch.processes.at);
    free(harvest->watch.processes.at);
    cli_untracked_free(&harvest->watch.untracked);
    nmt_snapshot_destroy(harvest->roll);
    nmt_symbols_free(&harvest->symbols);
}
