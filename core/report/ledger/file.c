#include "report/ledger/file.h"

#include "ledger/folder.h"
#include "report/files.h"
#include "report/proc.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool read_file(void *context, void *out, size_t bytes, uint64_t file_offset)
{
    const struct nmt_ledger_file *file = context;
    size_t done = 0;
    while (done < bytes) {
        ssize_t got =
            pread(file->fd, (char *)out + done, bytes - done, (off_t)(file_offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    memset((char *)out + done, 0, bytes - done);
    return true;
}

bool nmt_ledger_file_open(struct nmt_ledger_file *file, const char *path, struct nmt_error *error)
{
    struct stat status;
    file->known_pid = 0;
    snprintf(file->path, sizeof file->path, "%s", path);
    file->fd = nmt_open_regular(path, &status);
    if (file->fd < 0)
        return nmt_fail(error, "cannot open %s: %m", path);
    struct nmt_ledger_request request = {
        .source = {read_file, file}, .file_bytes = (uint64_t)status.st_size, .name = path};
    if (nmt_ledger_read_header(&request, &file->header, error))
        return true;
    nmt_ledger_file_close(file);
    return false;
}

void nmt_ledger_file_close(struct nmt_ledger_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

bool nmt_ledger_file_is_running(const struct nmt_ledger_file *file)
{
    return nmt_file_is_held(file->fd);
}

pid_t nmt_ledger_file_live_pid(struct nmt_ledger_file *file)
{
    if (!nmt_ledger_file_is_running(file))
        return 0;
    struct nmt_proc_identity identity = {file->header.pid, file->header.pid_namespace,
                                         file->header.start_ticks};
    if (file->known_pid == 0)
        file->known_pid = nmt_proc_find(&identity);
    return file->known_pid;
}

struct nmt_snapshot *nmt_ledger_file_read(struct nmt_ledger_file *file, struct nmt_symbols *symbols,
                                          struct nmt_error *error)
{
    struct stat status = {0};
    fstat(file->fd, &status);
    struct nmt_ledger_request request = {
        .source = {read_file, file},
        .file_bytes = (uint64_t)status.st_size,
        .name = file->path,
        .running = nmt_ledger_file_is_running(file),
        .live_pid = nmt_ledger_file_live_pid(file),
        .symbols = symbols,
    };
    struct nmt_snapshot *snapshot = nmt_ledger_snapshot(&request, error);
    if (snapshot != NULL)
        snapshot->ledger_bytes = status.st_blocks * S_BLKSIZE;
    return snapshot;
}
