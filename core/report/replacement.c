#include "report/replacement.h"

#include "report/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool resolve_new_path(const char *path, char resolved[PATH_MAX])
{
    char folder[PATH_MAX];
    const char *name = basename(path);
    if (name[0] == '\0' || realpath(NMT_PATH("%.*s.", (int)(name - path), path), folder) == NULL)
        return false;
    nmt_format_path(resolved, "%s/%s", folder, name);
    return true;
}

bool nmt_replacement_plan(struct nmt_replacement *file, const char *path, struct nmt_error *error)
{
    *file = (struct nmt_replacement){0};
    struct stat status;
    if (stat(path, &status) != 0) {
        if (errno != ENOENT || !resolve_new_path(path, file->path))
            return nmt_fail(error, "cannot write %s: %m", path);
    } else if (realpath(path, file->path) != NULL && strcmp(file->path, "/dev/null") == 0) {
        return file->discards = true;
    } else if (!S_ISREG(status.st_mode)) {
        return nmt_fail(error, "cannot write %s: it is %s", path,
                        S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    } else if (access(file->path, W_OK) != 0) {
        return nmt_fail(error, "cannot write %s: %m", path);
    }
    bool possible = nmt_replacement_begin(file, error);
    nmt_replacement_cancel(file);
    return possible;
}

bool nmt_replacement_begin(struct nmt_replacement *file, struct nmt_error *error)
{
    struct stat old;
    mode_t mode = stat(file->path, &old) == 0 ? old.st_mode & DEFFILEMODE : DEFFILEMODE;
    nmt_format_path(file->draft, "%.*s.nmt-draft-%d-%" PRIx64,
                    (int)(basename(file->path) - file->path), file->path, gettid(),
                    nmt_clock_ns(CLOCK_REALTIME));
    int fd = open(file->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode | S_IRUSR | S_IWUSR);
    if (fd < 0) {
        file->draft[0] = '\0';
        return nmt_fail(error, "cannot write %s: %m", file->path);
    }
    close(fd);
    return true;
}

static bool flush(const char *path)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool flushed = fdatasync(fd) == 0;
    return close(fd) == 0 && flushed;
}

bool nmt_replacement_commit(struct nmt_replacement *file, struct nmt_error *error)
{
    /* Only where there is an old file can a power cut lose anything that was safe before. */
    if ((access(file->path, F_OK) == 0 && !flush(file->draft)) ||
        rename(file->draft, file->path) != 0)
        return nmt_fail(error, "cannot write %s: %m", file->path);
    file->draft[0] = '\0';
    return true;
}

void nmt_replacement_cancel(struct nmt_replacement *file)
{
    if (file->draft[0] != '\0')
        unlink(file->draft);
    file->draft[0] = '\0';
}
