#include "report/ledger/locate.h"

#include "ledger/folder.h"
#include "report/files.h"
#include "report/proc.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *chosen_folder(void)
{
    const char *folder = secure_getenv("NMT_DIR");
    return folder != NULL && folder[0] != '\0' ? folder : NULL;
}

bool nmt_make_own_folder(char path[PATH_MAX], struct nmt_error *error)
{
    const char *usual = NMT_PATH(NMT_FOLDER_PREFIX "%u", geteuid());
    const char *folder = chosen_folder() != NULL ? chosen_folder() : usual;
    struct stat status;
    if ((mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) || lstat(folder, &status) != 0 ||
        realpath(folder, path) == NULL)
        return nmt_fail(error, "cannot make the ledger folder %s: %m; NMT_DIR chooses another",
                        folder);
    /* Anyone can create the usual name before we do. */
    if (folder == usual && (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
                            (status.st_mode & (S_IWGRP | S_IWOTH)) != 0))
        return nmt_fail(error, "%s is not a private folder of this user; NMT_DIR chooses another",
                        folder);
    return true;
}

static void walk_folder(const char *folder, const char *suffix, nmt_path_visitor *visit,
                        void *context, int levels)
{
    DIR *listing = opendir(folder);
    if (listing == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        const char *name = entry->d_name;
        if (nmt_has_suffix(name, suffix))
            visit(NMT_PATH("%s/%s", folder, name), context);
        else if (levels > 0 && entry->d_type != DT_LNK &&
                 nmt_has_prefix(name, NMT_RUN_FOLDER_PREFIX))
            walk_folder(NMT_PATH("%s/%s", folder, name), suffix, visit, context, levels - 1);
    }
    closedir(listing);
}

void nmt_each_in_folder(const char *folder, const char *suffix, nmt_path_visitor *visit,
                        void *context)
{
    walk_folder(folder, suffix, visit, context, 0);
}

void nmt_each_in_folders(const char *suffix, nmt_path_visitor *visit, void *context)
{
    enum { NESTED_RUNS = 4 };
    if (chosen_folder() != NULL) {
        walk_folder(chosen_folder(), suffix, visit, context, NESTED_RUNS);
        return;
    }
    glob_t folders = {0};
    glob(NMT_FOLDER_PREFIX "[0-9]*", GLOB_ONLYDIR, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        walk_folder(folders.gl_pathv[i], suffix, visit, context, NESTED_RUNS);
    globfree(&folders);
}

/* Asks the process's memory map, which knows any folder in any mount namespace. */
static bool open_mapped_ledger(pid_t pid, struct nmt_ledger_file *file, struct nmt_error *error)
{
    char path[PATH_MAX];
    if (!nmt_proc_find_mapping(pid, NMT_LEDGER_SUFFIX, path)) {
        if (errno == EACCES || errno == EPERM)
            return nmt_fail(error, "no permission to inspect process %d; be its user, or root",
                            pid);
        return nmt_fail(error,
                        "process %d is not tracked, or publishes no ledger; see `nmt run --help` "
                        "and `nmt attach --help`",
                        pid);
    }
    const char *inside = NMT_PATH("/proc/%d/root%s", pid, path);
    if (!nmt_ledger_file_open(file, access(inside, F_OK) == 0 ? inside : path, error))
        return false;
    file->known_pid = pid;
    return true;
}

struct census {
    void (*visit)(struct nmt_ledger_file *file, void *context);
    void *context;
    NMT_ARRAY(struct stat) running;
};

static void count_ledger(struct census *census, struct nmt_ledger_file *file)
{
    struct stat status;
    bool known = false;
    if (nmt_ledger_file_is_running(file) && fstat(file->fd, &status) == 0) {
        NMT_EACH (other, census->running)
            known |= other->st_ino == status.st_ino && other->st_dev == status.st_dev;
        known |= !nmt_array_push(&census->running, status);
    }
    if (!known)
        census->visit(file, census->context);
    nmt_ledger_file_close(file);
}

static void count_path(const char *path, void *census)
{
    struct nmt_ledger_file file;
    struct nmt_error ignored;
    if (nmt_ledger_file_open(&file, path, &ignored))
        count_ledger(census, &file);
}

static void count_lock_holder(pid_t pid, void *census)
{
    struct nmt_ledger_file file = {.fd = -1};
    struct nmt_error ignored;
    if (open_mapped_ledger(pid, &file, &ignored))
        count_ledger(census, &file);
}

void nmt_each_ledger(void (*visit)(struct nmt_ledger_file *file, void *context), void *context)
{
    struct census census = {.visit = visit, .context = context};
    nmt_each_in_folders(NMT_LEDGER_SUFFIX, count_path, &census);
    if (chosen_folder() == NULL)
        nmt_proc_each_lock_holder(count_lock_holder, &census);
    free(census.running.at);
}

struct nmt_proc_identity nmt_ledger_name_identity(const char *path)
{
    char *end;
    struct nmt_proc_identity named = {.pid = (uint32_t)strtoul(basename(path), &end, 10)};
    named.pid_namespace = strtoull(end + (*end == '-'), &end, 10);
    named.start_ticks = strtoull(end + (*end == '-'), &end, 10);
    return nmt_has_prefix(end, NMT_LEDGER_SUFFIX) && named.start_ticks != 0
               ? named
               : (struct nmt_proc_identity){0};
}

/* A search by file name. */
struct candidates {
    struct nmt_proc_identity live; /* of the process that has the PID now; zeroed if none */
    pid_t pid;
    uint64_t own_namespace;
    struct nmt_proc_identity best;
    char exact[PATH_MAX], latest[PATH_MAX];
};

static void consider(const char *path, void *context)
{
    struct candidates *candidates = context;
    struct nmt_proc_identity named = nmt_ledger_name_identity(path);
    if (candidates->live.pid != 0 && nmt_proc_is_same(&named, &candidates->live))
        nmt_format_path(candidates->exact, "%s", path);
    if (named.pid != (uint32_t)candidates->pid)
        return;
    int nearer = NMT_ORDER(named.pid_namespace == candidates->own_namespace,
                           candidates->best.pid_namespace == candidates->own_namespace);
    if (nearer > 0 || (nearer == 0 && named.start_ticks >= candidates->best.start_ticks)) {
        candidates->best = named;
        nmt_format_path(candidates->latest, "%s", path);
    }
}

bool nmt_locate_ledger(pid_t pid, struct nmt_ledger_file *file, struct nmt_error *error)
{
    struct candidates candidates = {.pid = pid, .own_namespace = nmt_proc_own_namespace()};
    bool alive = nmt_proc_identify(pid, &candidates.live);
    nmt_each_in_folders(NMT_LEDGER_SUFFIX, consider, &candidates);
    if (candidates.exact[0] != '\0')
        return nmt_ledger_file_open(file, candidates.exact, error);
    if (alive && open_mapped_ledger(pid, file, error))
        return true;
    if (candidates.latest[0] != '\0')
        return nmt_ledger_file_open(file, candidates.latest, error);
    if (!alive)
        nmt_fail(error, "there is no process %d, and no ledger that one left; see `nmt ps`", pid);
    return false;
}
