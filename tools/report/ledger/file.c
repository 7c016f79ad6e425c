#include "report/ledger/file.h"

#include "ledger/linux/folder.h"
#include "report/files.h"
#include "report/ledger/extents.h"
#include "report/ledger/memory.h"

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
    struct nmt_snapshot *snapshot = nmt_ledger_snapshot(&request, error);
    nmt_file_reader_free(&reader);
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
    const bool has_figures = file->fd >= 0 && !is_blank(file->fd);
    if (live_thread != 0 && !is_whole(file))
        snapshot = nmt_memory_snapshot(pid, live_thread, symbols, error);
    else if (!has_figures)
        nmt_fail(error,
                 "process %u has ended and left no figures: it had no ledger, or its folder "
                 "had no room for one",
                 file->identity.pid);
    if (snapshot == NULL && has_figures)
        snapshot = read_file(file, live_thread, symbols, error);
    struct stat status;
    if (snapshot != NULL && fstat(file->fd, &status) == 0)
        snapshot->ledger_bytes = status.st_blocks * S_BLKSIZE;
    return snapshot;
}
