#include "report/ledger/locate.h"

#include "ledger/names.h"
#include "report/files.h"
#include "report/ledger/memory.h"
#include "report/os.h"
#include "report/proc.h"

#include <dirent.h>
#include <errno.h>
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
    char opened[PATH_MAX] = "";
    return (nmt_make_folder(chosen_folder(), opened) && realpath(opened, path) != NULL) ||
           nmt_fail(error, "cannot make the ledger folder %s: %m; NMT_DIR chooses another",
                    chosen_folder() ?: opened);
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
        else if (levels > 0 && entry->d_type != DT_LNK && nmt_run_folder_name(name) != NULL)
            walk_folder(NMT_PATH("%s/%s", folder, name), suffix, visit, context, levels - 1);
    }
    closedir(listing);
}

void nmt_each_in_folder(const char *folder, const char *suffix, nmt_path_visitor *visit,
                        void *context)
{
    walk_folder(folder, suffix, visit, context, 0);
}

struct walk {
    const char *suffix;
    nmt_path_visitor *visit;
    void *context;
};

static void walk_with_runs(const char *folder, void *context)
{
    const struct walk *walk = context;
    walk_folder(folder, walk->suffix, walk->visit, walk->context, NMT_MAX_NESTED_RUNS);
}

void nmt_each_in_folders(const char *suffix, nmt_path_visitor *visit, void *context)
{
    struct walk walk = {suffix, visit, context};
    if (chosen_folder() != NULL)
        walk_with_runs(chosen_folder(), &walk);
    else
        nmt_each_default_folder(walk_with_runs, &walk);
}

static bool is_trusted(uid_t owner)
{
    return owner == 0 || owner == geteuid();
}

/* Opens a file that was found in a folder, unless it is a link to, or a copy of, another's. */
static bool open_listed(struct nmt_ledger_file *file, const char *path, struct nmt_error *error)
{
    if (!nmt_ledger_file_open(file, path, error))
        return false;
    struct nmt_proc_identity named = nmt_ledger_name_identity(path);
    struct stat link;
    if (lstat(path, &link) == 0 && link.st_uid == file->owner &&
        (is_trusted(file->owner) || nmt_proc_is_same(&named, &file->identity)))
        return true;
    nmt_ledger_file_close(file);
    return nmt_fail(error, "%s belongs to user %u, and is not the ledger that its name says", path,
                    file->owner);
}

/* By the process's mappings, which know any folder in any mount namespace. */
static bool open_mapped(pid_t pid, enum nmt_maps_search search, struct nmt_ledger_file *file,
                        struct nmt_error *error)
{
    struct nmt_tracker_maps maps;
    struct nmt_memory_reader memory;
    struct nmt_proc_identity identity;
    pid_t thread = nmt_proc_live_thread(pid);
    errno = ENOENT;
    if (thread == 0 || !nmt_proc_tracker_maps(thread, search, &maps))
        return false;
    const char *inside = NMT_PATH("/proc/%d/root%s", thread, maps.ledger);
    if (maps.ledger[0] == '\0' ||
        !nmt_ledger_file_open(file, access(inside, F_OK) == 0 ? inside : maps.ledger, error)) {
        if (!nmt_memory_reader_open(&memory, thread, &maps))
            return false;
        nmt_memory_reader_close(&memory);
        *file = (struct nmt_ledger_file){
            .fd = -1, .header = memory.header, .is_unstarted = memory.is_inherited};
    }
    if (nmt_proc_identify(pid, &identity))
        file->identity = identity;
    nmt_ledger_file_set_pid(file, pid);
    return true;
}

/* A search through the folders. */
struct candidates {
    nmt_process_id id;
    struct nmt_proc_identity live; /* of the process that has the PID now; zeroed if none */
    uint64_t own_namespace;
    struct nmt_ledger_file best; /* closed */
    int best_rank;               /* 0 if there is none */
    uint32_t best_count;         /* of those that have this rank */
    char rival[PATH_MAX];        /* one of the same rank that another user owns */
    struct nmt_error failure;
};

enum { NO_MATCH, BY_INNER_PID, BY_ID, OF_THE_PROCESS };

static int rank_by_name(const struct candidates *all, const struct nmt_proc_identity *named)
{
    if (all->live.pid != 0 && nmt_proc_is_same(named, &all->live))
        return OF_THE_PROCESS;
    if (nmt_id_is_tagged(all->id))
        return nmt_id_tagged(named) == all->id ? BY_ID : NO_MATCH;
    if (named->pid != all->id)
        return NO_MATCH;
    return named->pid_namespace == all->own_namespace ? BY_ID : BY_INNER_PID;
}

static void consider(const char *path, void *context)
{
    struct candidates *all = context;
    struct nmt_proc_identity named = nmt_ledger_name_identity(path);
    int rank = rank_by_name(all, &named);
    /* Only its header tells what PID we had for a process in another namespace. */
    struct nmt_ledger_file file;
    if ((rank == NO_MATCH && named.pid_namespace == all->own_namespace) ||
        !open_listed(&file, path, rank != NO_MATCH ? &all->failure : &(struct nmt_error){0}))
        return;
    nmt_ledger_file_close(&file);
    if (rank < BY_ID && nmt_ledger_file_id(&file) == all->id)
        rank = BY_ID;
    if (rank == NO_MATCH || rank < all->best_rank ||
        (all->live.pid != 0 && !is_trusted(file.owner) &&
         !nmt_proc_has_user((pid_t)all->id, file.owner)))
        return;
    all->best_count = rank > all->best_rank ? 1 : all->best_count + 1;
    /* In different namespaces several may start within one tick. */
    const int order = NMT_ORDER(named.start_ticks, all->best.identity.start_ticks)
                          ?: NMT_ORDER(nmt_load(&file.header.started_unix_ns),
                                       nmt_load(&all->best.header.started_unix_ns));
    const bool is_better = rank > all->best_rank || order >= 0;
    if (rank > all->best_rank)
        all->rival[0] = '\0';
    else if (file.owner != all->best.owner)
        nmt_format_path(all->rival, "%s", is_better ? all->best.path : path);
    if (is_better) {
        all->best = file;
        all->best_rank = rank;
    }
}

static bool open_by_name(nmt_process_id id, int least_rank, struct nmt_ledger_file *file,
                         struct nmt_error *error)
{
    struct candidates all = {.id = id, .own_namespace = nmt_proc_own_namespace()};
    if (nmt_id_is_tagged(id) || !nmt_proc_identify((pid_t)id, &all.live))
        all.live = (struct nmt_proc_identity){0};
    nmt_each_in_folders(NMT_LEDGER_SUFFIX, consider, &all);
    if (all.best_rank < least_rank) {
        if (all.failure.text[0] != '\0' && all.live.pid == 0)
            *error = all.failure;
        return false;
    }
    if (all.rival[0] != '\0' && !is_trusted(all.best.owner))
        return nmt_fail(error, "two users have a ledger of a process %s; name one: %s or %s",
                        nmt_id_text(id).text, all.best.path, all.rival);
    if (!nmt_ledger_file_open(file, all.best.path, error))
        return false;
    file->namesakes = all.best_rank == BY_INNER_PID ? all.best_count - 1 : 0;
    return true;
}

bool nmt_locate_live_ledger(pid_t pid, struct nmt_ledger_file *file, struct nmt_error *error)
{
    if (open_mapped(pid, NMT_SEARCH_EVERYWHERE, file, error))
        return true;
    /* A process that is not dumpable hides its mappings even from its own user. */
    bool is_refused = errno == EACCES || errno == EPERM;
    if (is_refused && open_by_name((nmt_process_id)pid, OF_THE_PROCESS, file, error)) {
        if (nmt_ledger_file_is_running(file))
            return true;
        nmt_ledger_file_close(file);
    }
    if (is_refused)
        nmt_fail(error,
                 "no permission to inspect process %d; that takes its user and the right to "
                 "trace it, or root",
                 pid);
    else if (nmt_proc_live_thread(pid) != 0)
        nmt_fail(error, "process %d is not tracked; see `nmt run --help` and `nmt attach --help`",
                 pid);
    else
        nmt_fail(error, "there is no process %d, and no ledger that one left; see `nmt ps`", pid);
    errno = is_refused ? EACCES : ENOENT;
    return false;
}

bool nmt_locate_ledger(nmt_process_id id, struct nmt_ledger_file *file, struct nmt_error *error)
{
    if (nmt_id_is_tagged(id)) {
        nmt_fail(error, "there is no ledger of a process %s; see `nmt ps`", nmt_id_text(id).text);
        return open_by_name(id, BY_ID, file, error);
    }
    if (nmt_locate_live_ledger((pid_t)id, file, error))
        return true;
    /* What we may not inspect may be tracked, so an older process must not stand in for it. */
    return open_by_name(id, errno == ENOENT ? BY_INNER_PID : OF_THE_PROCESS, file, error);
}

struct census {
    void (*visit)(struct nmt_ledger_file *file, void *context);
    void *context;
    NMT_ARRAY(pid_t) seen; /* the live processes that were found in a folder */
};

static int compare_pids(const void *a, const void *b)
{
    return NMT_ORDER(*(const pid_t *)a, *(const pid_t *)b);
}

static void count_path(const char *path, void *context)
{
    struct census *census = context;
    struct nmt_ledger_file file;
    struct nmt_error ignored;
    if (!open_listed(&file, path, &ignored))
        return;
    /* A process that /proc does not show under the name in its file turns up by its mappings. */
    pid_t pid = nmt_ledger_file_live_pid(&file);
    const bool is_named = file.identity.pid_namespace != 0 && file.identity.start_ticks != 0;
    bool is_listed =
        pid != 0 ? (is_trusted(file.owner) || nmt_proc_has_user(pid, file.owner)) &&
                       nmt_array_push(&census->seen, pid)
                 : file.header.magic != 0 && (is_named || !nmt_ledger_file_is_running(&file));
    if (is_listed)
        census->visit(&file, census->context);
    nmt_ledger_file_close(&file);
}

/* Whether a process that has no file would have it in the chosen folder, or in one below that. */
static bool belongs_to_chosen_folder(const struct nmt_ledger_file *file)
{
    struct nmt_tracker_maps maps = {.candidates = {file->header.address}, .candidate_count = 1};
    struct nmt_memory_reader memory;
    char folder[PATH_MAX] = "";
    if (!nmt_memory_reader_open(&memory, nmt_proc_live_thread(file->known_pid), &maps))
        return false;
    struct nmt_ledger_source source = nmt_memory_source(&memory);
    nmt_source_read(&source, NMT_TABLE_TEXT, memory.header.folder, folder, sizeof folder - 1);
    nmt_memory_reader_close(&memory);
    return nmt_has_prefix(NMT_PATH("%s/", folder), NMT_PATH("%s/", chosen_folder()));
}

/* By the path that the process has for its file, which may be in another mount namespace. */
static bool is_in_chosen_folder(const struct nmt_ledger_file *file)
{
    char folder[PATH_MAX];
    const char *inside = nmt_has_prefix(file->path, "/proc/") ? strstr(file->path, "/root/") : NULL;
    return nmt_has_prefix(inside != NULL ? inside + strlen("/root") : file->path,
                          NMT_PATH("%s/", realpath(chosen_folder(), folder) ?: chosen_folder()));
}

bool nmt_locate_listed_ledger(pid_t pid, struct nmt_ledger_file *file)
{
    if (!open_mapped(pid, NMT_SEARCH_ZONE, file, &(struct nmt_error){0}))
        return false;
    if (chosen_folder() == NULL ||
        (file->fd >= 0 ? is_in_chosen_folder : belongs_to_chosen_folder)(file))
        return true;
    nmt_ledger_file_close(file);
    return false;
}

static void count_process(pid_t pid, void *context)
{
    struct census *census = context;
    struct nmt_ledger_file file;
    if ((census->seen.count > 0 &&
         bsearch(&pid, census->seen.at, census->seen.count, sizeof pid, compare_pids) != NULL) ||
        !nmt_locate_listed_ledger(pid, &file))
        return;
    census->visit(&file, census->context);
    nmt_ledger_file_close(&file);
}

void nmt_each_ledger(void (*visit)(struct nmt_ledger_file *file, void *context), void *context)
{
    struct census census = {.visit = visit, .context = context};
    nmt_each_in_folders(NMT_LEDGER_SUFFIX, count_path, &census);
    nmt_array_sort(&census.seen, compare_pids);
    nmt_proc_each(count_process, &census);
    free(census.seen.at);
}
