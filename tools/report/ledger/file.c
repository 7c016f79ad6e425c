#include "report/ledger/file.h"

#include "ledger/linux/folder.h"
#include "report/files.h"
#include "report/ledger/extents.h"
#include "report/ledger/memory.h"

#include <errno.h>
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
        return nmt_file_is_held(file->fd);
    return nmt_proc_has_identity(file->known_pid, &file->identity) &&
           nmt_proc_live_thread(file->known_pid) != 0;
}

pid_t nmt_ledger_file_live_pid(struct nmt_ledger_file *file)
{
    if (!nmt_ledger_file_is_running(file))
        return 0;
    if (file->known_pid == 0)
        file->known_pid = nmt_proc_find(&file->identity);
    return file->known_pid;
}

static struct nmt_snapshot *read_file(struct nmt_ledger_file *file, pid_t live_thread,
                                      struct nmt_symbols *symbols, struct nmt_error *error)
{
    struct nmt_file_reader reader = {.fd = file->fd};
    struct nmt_ledger_request request = request_for(&reader, file->path);
    request.running = live_thread != 0 || nmt_ledger_file_is_running(file);
    request.live_pid = live_thread;
    request.symbols = symbols;
    struct nmt_snapshot *snapshot = nmt_ledger_snapshot(&request, error);
    nmt_file_reader_free(&reader);
    return snapshot;
}

/* A process knows itself only as well as its sandbox lets it, and a child not at all. */
static void identify(struct nmt_snapshot *snapshot, pid_t pid, bool is_inherited)
{
    struct nmt_process *process = &snapshot->process;
    struct nmt_proc_identity identity;
    if (!nmt_proc_identify(pid, &identity))
        return;
    if (is_inherited) {
        process->parent_pid = process->pid;
        process->started_unix_ns = nmt_proc_start_unix_ns(identity.start_ticks);
        process->flags |= NMT_LEDGER_FORKED;
        process->flags &= ~(uint32_t)(NMT_LEDGER_EXITED | NMT_LEDGER_REPLACED);
    }
    process->pid = identity.pid;
    process->pid_namespace = identity.pid_namespace;
    process->start_ticks = identity.start_ticks;
}

static struct nmt_snapshot *read_memory(pid_t pid, pid_t live_thread, struct nmt_symbols *symbols,
                                        struct nmt_error *error)
{
    struct nmt_tracker_maps maps;
    struct nmt_memory_reader reader;
    if (!nmt_proc_tracker_maps(live_thread, NMT_SEARCH_EVERYWHERE, &maps) ||
        !nmt_memory_reader_open(&reader, live_thread, &maps)) {
        if (errno == EACCES || errno == EPERM)
            nmt_fail(error,
                     "process %d has no ledger, and reading its memory takes the permission "
                     "to trace it; try as root",
                     pid);
        else
            nmt_fail(error, "process %d has no ledger, and is no longer tracked", pid);
        return NULL;
    }
    char name[sizeof "process 4294967296"];
    snprintf(name, sizeof name, "process %d", pid);
    struct nmt_ledger_request request = {.source = nmt_memory_source(&reader),
                                         .name = name,
                                         .running = true,
                                         .is_inherited = reader.is_inherited,
                                         .live_pid = live_thread,
                                         .symbols = symbols};
    struct nmt_snapshot *snapshot = nmt_ledger_snapshot(&request, error);
    nmt_memory_reader_close(&reader);
    if (snapshot != NULL) {
        snapshot->process.flags &= ~(uint32_t)NMT_LEDGER_TRUNCATED; /* that concerns the file */
        snapshot->is_from_memory = true;
        identify(snapshot, pid, reader.is_inherited);
    }
    return snapshot;
}

static bool is_whole(const struct nmt_ledger_file *file)
{
    struct nmt_ledger_header header = {0};
    return file->fd >= 0 && pread(file->fd, &header, sizeof header, 0) > 0 && header.magic != 0 &&
           (header.flags & NMT_LEDGER_TRUNCATED) == 0;
}

struct nmt_snapshot *nmt_ledger_file_read(struct nmt_ledger_file *file, struct nmt_symbols *symbols,
                                          struct nmt_error *error)
{
    pid_t pid = nmt_ledger_file_live_pid(file),
          live_thread = pid != 0 ? nmt_proc_live_thread(pid) : 0;
    struct nmt_snapshot *snapshot = NULL;
    if (live_thread != 0 && !is_whole(file))
        snapshot = read_memory(pid, live_thread, symbols, error);
    else
        nmt_fail(error,
                 "process %u has ended and left no figures: it had no ledger, or its folder "
                 "had no room for one",
                 file->identity.pid);
    if (snapshot == NULL && file->fd >= 0 && !is_blank(file->fd))
        snapshot = read_file(file, live_thread, symbols, error);
    struct stat status;
    if (snapshot != NULL && fstat(file->fd, &status) == 0)
        snapshot->ledger_bytes = status.st_blocks * S_BLKSIZE;
    return snapshot;
}
