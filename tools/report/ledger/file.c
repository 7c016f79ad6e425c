#include "report/ledger/file.h"

#include "report/files.h"
#include "report/ledger/extents.h"
#include "report/ledger/memory.h"
#include "report/live/unseen.h"
#include "report/os.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct nmt_proc_identity nmt_ledger_name_identity(const char *path)
{
    char *end;
    struct nmt_proc_identity named = {.pid = (uint32_t)strtoul(basename(path), &end, 10)};
    named.pid_namespace = strtoull(end + (*end == '-'), &end, 10);
    named.start_ticks = strtoull(end + (*end == '-'), &end, 10);
    return nmt_has_prefix(end, NMT_LEDGER_SUFFIX) ? named : (struct nmt_proc_identity){0};
}

struct nmt_ledger_name nmt_ledger_name(const struct nmt_proc_identity *identity)
{
    struct nmt_ledger_name name;
    snprintf(name.text, sizeof name.text, "%u-%" PRIu64 "-%" PRIu64 NMT_LEDGER_SUFFIX,
             identity->pid, identity->pid_namespace, identity->start_ticks);
    return name;
}

/* Of a file that has no header, for lack of room or because it is just being made. */
static bool is_blank(int fd)
{
    uint64_t magic = 0;
    return pread(fd, &magic, sizeof magic, 0) >= 0 && magic == 0;
}

static struct nmt_ledger_request request_for(struct nmt_file_reader *reader, const char *path)
{
    return (struct nmt_ledger_request){.source = nmt_file_source(reader), .name = path};
}

bool nmt_ledger_file_open(struct nmt_ledger_file *file, const char *path, struct nmt_error *error)
{
    struct stat status;
    int fd = nmt_open_regular(path, &status);
    *file = (struct nmt_ledger_file){.fd = fd, .identity = nmt_ledger_name_identity(path)};
    if (fd < 0)
        return nmt_fail(error, "cannot open %s: %m", path);
    nmt_format_path(file->path, "%s", path);
    file->owner = status.st_uid;
    if (file->identity.pid != 0 && is_blank(fd))
        return true;
    struct nmt_ledger_request request = request_for(&(struct nmt_file_reader){.fd = fd}, path);
    if (!nmt_ledger_read_header(&request, &file->header, error)) {
        nmt_ledger_file_close(file);
        return false;
    }
    file->identity = (struct nmt_proc_identity){file->header.pid, file->header.pid_namespace,
                                                file->header.start_ticks};
    return true;
}

void nmt_ledger_file_close(struct nmt_ledger_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

bool nmt_ledger_file_is_running(const struct nmt_ledger_file *file)
{
    if (file->fd >= 0)
        return nmt_ledger_is_held(file->fd);
    return nmt_proc_has_identity(file->known_pid, &file->identity) &&
           nmt_proc_live_thread(file->known_pid) != 0;
}

struct nmt_sighting nmt_sighting_of(pid_t pid)
{
    struct nmt_proc_identity parent;
    if (!nmt_proc_identify(nmt_proc_parent(pid), &parent))
        parent = (struct nmt_proc_identity){0};
    return (struct nmt_sighting){nmt_proc_own_namespace(), (uint32_t)pid, parent.pid,
                                 parent.pid_namespace};
}

/* 0 if nobody has seen the process from our namespace. */
static pid_t sighted_pid(const struct nmt_ledger_file *file)
{
    const struct nmt_sighting *sighting = &file->header.sighting;
    return sighting->pid - 1 < INT_MAX && sighting->pid_namespace == nmt_proc_own_namespace()
               ? (pid_t)sighting->pid
               : 0;
}

/* By the descriptor, since the path may lie in a container and lead elsewhere by now. */
static void write_sighting(const struct nmt_ledger_file *file)
{
    const struct nmt_sighting *sighting = &file->header.sighting;
    int fd = open(NMT_PATH("/proc/self/fd/%d", file->fd), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    (void)!pwrite(fd, sighting, sizeof *sighting, offsetof(struct nmt_ledger_header, sighting));
    close(fd);
}

void nmt_ledger_file_set_pid(struct nmt_ledger_file *file, pid_t pid)
{
    file->known_pid = pid;
    if (pid == 0 || file->identity.pid_namespace == nmt_proc_own_namespace() ||
        sighted_pid(file) == pid)
        return;
    file->header.sighting = nmt_sighting_of(pid);
    if (file->fd >= 0 && file->header.magic != 0)
        write_sighting(file);
}

nmt_process_id nmt_ledger_file_id(const struct nmt_ledger_file *file)
{
    const pid_t pid = file->known_pid ?: sighted_pid(file);
    if (pid != 0)
        return (nmt_process_id)pid;
    return file->identity.pid_namespace == nmt_proc_own_namespace()
               ? file->identity.pid
               : nmt_id_tagged(&file->identity);
}

pid_t nmt_ledger_file_live_pid(struct nmt_ledger_file *file)
{
    if (!nmt_ledger_file_is_running(file))
        return 0;
    if (file->known_pid == 0)
        nmt_ledger_file_set_pid(file, nmt_proc_has_identity(sighted_pid(file), &file->identity)
                                          ? sighted_pid(file)
                                          : nmt_proc_find(&file->identity));
    return file->known_pid;
}

void nmt_ledger_file_hold_modules(struct nmt_ledger_file *file, struct nmt_symbols *symbols)
{
    const pid_t pid = file->fd >= 0 ? nmt_ledger_file_live_pid(file) : 0;
    struct nmt_file_reader reader = {.fd = file->fd};
    struct nmt_ledger_request request = request_for(&reader, file->path);
    request.live_pid = pid != 0 ? nmt_proc_live_thread(pid) : 0;
    request.symbols = symbols;
    if (request.live_pid != 0)
        nmt_ledger_hold_modules(&request);
    nmt_file_reader_free(&reader);
}

static struct nmt_snapshot *read_file(struct nmt_ledger_file *file, pid_t live_thread,
                                      struct nmt_symbols *symbols, struct nmt_error *error)
{
    struct nmt_file_reader reader = {.fd = file->fd};
    struct nmt_ledger_request request = request_for(&reader, file->path);
    request.running = live_thread != 0 || nmt_ledger_file_is_running(file);
    request.live_pid = live_thread;
    request.symbols = symbols;
    request.known_stacks = file->known_stacks;
    struct nmt_snapshot *snapshot = nmt_ledger_snapshot(&request, error);
    nmt_file_reader_free(&reader);
    return snapshot;
}

bool nmt_ledger_file_is_whole(const struct nmt_ledger_file *file)
{
    struct nmt_ledger_header header = {0};
    return file->fd >= 0 && pread(file->fd, &header, sizeof header, 0) > 0 && header.magic != 0 &&
           (header.flags & NMT_LEDGER_TRUNCATED) == 0;
}

/* Adds what a process cannot see from inside its namespace. */
static void name_process(const struct nmt_ledger_file *file, struct nmt_snapshot *snapshot)
{
    struct nmt_process *process = &snapshot->process;
    process->id = nmt_ledger_file_id(file);
    /* Without /proc it does not know its namespace, or its parent's. */
    if ((process->parent_pid == 0 || process->parent_namespace == 0) &&
        file->header.sighting.pid != 0) {
        process->parent_pid = file->header.sighting.parent_pid;
        process->parent_namespace = file->header.sighting.parent_namespace;
    }
    if (file->namesakes > 0)
        nmt_snapshot_warn(snapshot,
                          "This is the last of %u processes that had PID %u in a container. "
                          "`nmt ps` tells them apart.",
                          file->namesakes + 1, process->pid);
}

struct nmt_snapshot *nmt_ledger_file_read(struct nmt_ledger_file *file, struct nmt_symbols *symbols,
                                          struct nmt_error *error)
{
    pid_t pid = nmt_ledger_file_live_pid(file),
          live_thread = pid != 0 ? nmt_proc_live_thread(pid) : 0;
    struct nmt_snapshot *snapshot = NULL;
    const bool has_figures = file->fd >= 0 && !is_blank(file->fd);
    const bool is_whole = nmt_ledger_file_is_whole(file);
    if (live_thread != 0 && (!is_whole || file->header.may_miss_forks))
        snapshot = nmt_memory_snapshot(pid, live_thread, symbols, file->known_stacks, error);
    else if (!has_figures)
        nmt_fail(error,
                 "process %u has ended and left no figures: it had no ledger, or its folder "
                 "had no room for one",
                 file->identity.pid);
    if (snapshot != NULL)
        snapshot->is_only_in_memory = !is_whole;
    else if (has_figures)
        snapshot = read_file(file, live_thread, symbols, error);
    if (snapshot != NULL)
        name_process(file, snapshot);
    struct stat status;
    if (snapshot != NULL && fstat(file->fd, &status) == 0)
        snapshot->ledger_bytes = status.st_blocks * S_BLKSIZE;
    return snapshot;
}

struct nmt_snapshot *nmt_ledger_file_report(struct nmt_ledger_file *file,
                                            struct nmt_symbols *symbols, struct nmt_error *error)
{
    const pid_t pid = nmt_ledger_file_live_pid(file);
    const struct nmt_proc_memory memory =
        pid != 0 ? nmt_proc_memory(nmt_proc_live_thread(pid)) : (struct nmt_proc_memory){0};
    struct nmt_snapshot *snapshot = nmt_ledger_file_read(file, symbols, error);
    if (snapshot != NULL && snapshot->is_only_in_memory)
        nmt_snapshot_warn(snapshot, "These figures were read from the process's memory. It has no "
                                    "whole ledger, so they would not outlive it.");
    if (snapshot != NULL && pid != 0)
        nmt_warn_of_unseen_memory(snapshot, pid, memory);
    return snapshot;
}
