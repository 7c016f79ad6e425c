#include "run/harvest.h"

#include "cli.h"
#include "ledger/folder.h"
#include "report/files.h"
#include "report/ledger/locate.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void cli_harvest_open(struct cli_harvest *harvest)
{
    harvest->roll = nmt_snapshot_new();
    if (harvest->roll == NULL)
        cli_fail("not enough memory");
    nmt_format_path(harvest->folder, "%s/" NMT_RUN_FOLDER_PREFIX "%d-XXXXXX", cli_own_folder(),
                    getpid());
    if (mkdtemp(harvest->folder) == NULL)
        cli_fail("cannot make a folder in %s: %m; NMT_DIR chooses another place", cli_own_folder());
    harvest->lock_fd = open(harvest->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (harvest->lock_fd < 0 || flock(harvest->lock_fd, LOCK_EX) != 0)
        cli_fail("cannot lock %s: %m", harvest->folder);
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

static void each_ledger(struct cli_harvest *harvest, nmt_path_visitor *visit)
{
    glob_t annexes = find_annexes(harvest);
    for (size_t i = 0; i < annexes.gl_pathc; i++) {
        if (is_annex(harvest, annexes.gl_pathv[i])) {
            nmt_each_in_folder(annexes.gl_pathv[i], NMT_LEDGER_SUFFIX, remove_predecessor, harvest);
            nmt_each_in_folder(annexes.gl_pathv[i], NMT_LEDGER_SUFFIX, visit, harvest);
        }
    }
    globfree(&annexes);
    nmt_each_in_folder(harvest->folder, NMT_LEDGER_SUFFIX, visit, harvest);
}

static bool is_launched(const struct cli_harvest *harvest, const char *path)
{
    struct nmt_proc_identity identity = nmt_ledger_name_identity(path);
    return identity.pid == (uint32_t)harvest->launched &&
           identity.pid_namespace == nmt_proc_own_namespace();
}

static void note_launched(const char *path, void *context)
{
    struct cli_harvest *harvest = context;
    if (is_launched(harvest, path))
        nmt_format_path(harvest->launched_path, "%s", path);
}

struct nmt_snapshot *cli_harvest_read_launched(struct cli_harvest *harvest, struct nmt_error *error)
{
    each_ledger(harvest, note_launched);
    struct nmt_ledger_file file;
    if (!nmt_ledger_file_open(&file, harvest->launched_path, error))
        return NULL;
    struct nmt_snapshot *snapshot = nmt_ledger_file_read(&file, &harvest->symbols, error);
    nmt_ledger_file_close(&file);
    return snapshot;
}

/* A ledger that is kept goes where it would be without `nmt run`. */
static void dispose(struct cli_harvest *harvest, const char *path, bool keep)
{
    if (keep && rename(path, NMT_PATH("%s/%s", cli_own_folder(), basename(path))) == 0)
        harvest->moved_any = true;
    else
        unlink(path);
}

static void save_other(struct cli_harvest *harvest, struct nmt_ledger_file *file)
{
    struct nmt_error error;
    struct nmt_snapshot *snapshot = nmt_ledger_file_read(file, &harvest->symbols, &error);
    if (snapshot == NULL) {
        cli_note("%s", error.text);
        dispose(harvest, file->path, true);
        return;
    }
    /* A failure shows when the recording is finished. */
    bool saved = nmt_recorder_add(harvest->recorder, snapshot, false, &error);
    enum nmt_process_state state = snapshot->process.state;
    const struct nmt_category_row *all = &snapshot->categories.at[0];
    nmt_snapshot_push(
        harvest->roll, others,
        (struct nmt_other_process){snapshot->process.pid, snapshot->process.parent_pid,
                                   nmt_snapshot_text(harvest->roll, snapshot->process.command),
                                   all->values[NMT_METRIC_LIVE_BYTES], all->peak_bytes});
    nmt_snapshot_free(snapshot);
    if (state == NMT_PROCESS_RUNNING)
        harvest->still_running++;
    else
        dispose(harvest, file->path, !saved || state == NMT_PROCESS_KILLED);
}

/* In the middle of an exec a ledger is unlocked, though its process goes on. */
static bool has_ended(const struct nmt_ledger_file *file)
{
    struct nmt_proc_identity identity = nmt_ledger_name_identity(file->path);
    return !nmt_ledger_file_is_running(file) &&
           ((file->header.flags & NMT_LEDGER_EXITED) || nmt_proc_find(&identity) == 0);
}

static bool signal_awaits_relay(void)
{
    sigset_t pending;
    sigpending(&pending);
    sigdelset(&pending, SIGCHLD);
    return !sigisemptyset(&pending);
}

static void visit_other(const char *path, void *context)
{
    struct cli_harvest *harvest = context;
    struct nmt_ledger_file file;
    struct nmt_error error;
    if (is_launched(harvest, path) || (!harvest->ending && signal_awaits_relay()) ||
        !nmt_ledger_file_open(&file, path, &error))
        return;
    if (harvest->ending || has_ended(&file))
        save_other(harvest, &file);
    nmt_ledger_file_close(&file);
}

static void prune_moved(struct cli_harvest *harvest)
{
    if (harvest->moved_any)
        cli_prune_own_folder();
    harvest->moved_any = false;
}

void cli_harvest_ended(struct cli_harvest *harvest)
{
    each_ledger(harvest, visit_other);
    prune_moved(harvest);
}

void cli_harvest_rest(struct cli_harvest *harvest)
{
    harvest->ending = true;
    cli_harvest_ended(harvest);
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
    prune_moved(harvest);
    nmt_snapshot_free(harvest->roll);
    nmt_symbols_free(&harvest->symbols);
}
