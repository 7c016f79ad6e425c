#include "report/replacement.h"

#include "ledger/layout.h"
#include "os/os.h"
#include "report/files.h"
#include "report/os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DRAFT_STEM   "nmt-draft-"
#define DRAFT_PREFIX DRAFT_STEM "%d-"

static bool resolve_new_path(const char *path, char resolved[PATH_MAX])
{
    char folder[PATH_MAX];
    const char *name = basename(path);
    if (name[0] == '\0' || realpath(NMT_PATH("%.*s.", (int)(name - path), path), folder) == NULL)
        return false;
    nmt_format_path(resolved, "%s/%s", folder, name);
    return true;
}

/* What the regular file is, if it must not be replaced; otherwise NULL. */
static const char *protected_kind(const char *path)
{
    struct stat status;
    int fd = nmt_open_regular(path, &status);
    if (fd < 0)
        return access(path, X_OK) == 0 ? "a program" : NULL;
    uint64_t magic = 0;
    bool has_bytes = read(fd, &magic, sizeof magic) > 0;
    close(fd);
    if (has_bytes && (memcmp(&magic, nmt_program_magic, strlen(nmt_program_magic)) == 0 ||
                      memcmp(&magic, "#!", 2) == 0))
        return "a program";
    return magic == NMT_LEDGER_MAGIC ? "a ledger" : NULL;
}

static bool may_replace(const char *path, struct nmt_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || nmt_fail(error, "cannot write %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return nmt_fail(error, "cannot write %s: it is %s", path,
                        S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    const char *kind = protected_kind(path);
    if (kind != NULL)
        return nmt_fail(error, "%s is %s, which nmt must not replace", path, kind);
    return access(path, W_OK) == 0 || nmt_fail(error, "cannot write %s: %m", path);
}

bool nmt_replacement_plan(struct nmt_replacement *file, const char *path, struct nmt_error *error)
{
    *file = (struct nmt_replacement){0};
    if (realpath(path, file->path) == NULL &&
        (errno != ENOENT || !resolve_new_path(path, file->path)))
        return nmt_fail(error, "cannot write %s: %m", path);
    file->discards = strcmp(file->path, "/dev/null") == 0;
    return file->discards || may_replace(path, error);
}

bool nmt_replacement_probe(struct nmt_replacement *file, const char *path, struct nmt_error *error)
{
    bool possible = nmt_replacement_plan(file, path, error) &&
                    (file->discards || nmt_replacement_begin(file, NMT_FILE_PRIVATE, error));
    nmt_replacement_cancel(file);
    return possible;
}

bool nmt_replacement_begin(struct nmt_replacement *file, enum nmt_file_access access,
                           struct nmt_error *error)
{
    struct stat old;
    mode_t mode = S_IRUSR | S_IWUSR;
    if (access == NMT_FILE_USUAL)
        mode |= stat(file->path, &old) == 0 ? old.st_mode & DEFFILEMODE : DEFFILEMODE;
    nmt_format_path(file->draft, "%.*s" DRAFT_PREFIX "%" PRIx64,
                    (int)(basename(file->path) - file->path), file->path, (pid_t)nmt_os_thread_id(),
                    nmt_clock_ns(CLOCK_REALTIME));
    int fd = open(file->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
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

bool nmt_replacement_move(struct nmt_replacement *file, const char *from, struct nmt_error *error)
{
    /* Only where there is an old file can a power cut lose anything that was safe before. */
    if (access(file->path, F_OK) == 0 && !flush(from))
        return nmt_fail(error, "cannot write %s: %m", file->path);
    return may_replace(file->path, error) && /* a build may have made it since the plan */
           (rename(from, file->path) == 0 || nmt_fail(error, "cannot write %s: %m", file->path));
}

bool nmt_replacement_commit(struct nmt_replacement *file, struct nmt_error *error)
{
    if (!nmt_replacement_move(file, file->draft, error))
        return false;
    file->draft[0] = '\0';
    return true;
}

void nmt_replacement_cancel(struct nmt_replacement *file)
{
    if (file->draft[0] != '\0')
        unlink(file->draft);
    file->draft[0] = '\0';
}

bool nmt_is_draft_name(const char *name)
{
    return nmt_has_prefix(name, DRAFT_STEM);
}

void nmt_remove_drafts(const char *path, pid_t tid)
{
    const char *folder_path = NMT_PATH("%.*s", (int)(basename(path) - path), path);
    DIR *folder = opendir(folder_path);
    if (folder == NULL)
        return;
    const char *prefix = NMT_PATH(DRAFT_PREFIX, tid);
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (nmt_has_prefix(entry->d_name, prefix))
            unlink(NMT_PATH("%s%s", folder_path, entry->d_name));
    }
    closedir(folder);
}
