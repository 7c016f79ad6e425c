#include "report/ledger/kept.h"

#include "report/files.h"
#include "report/ledger/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A link is named by its process's ledger, and then this, with the id. */
#define ENDING ".kept"
#define SUFFIX ".%s" ENDING

/* "" if there is no folder. */
static const char *link_path(char path[PATH_MAX], nmt_process_id id,
                             const struct nmt_proc_identity *identity)
{
    char folder[PATH_MAX];
    return nmt_make_own_folder(folder, &(struct nmt_error){0})
               ? nmt_format_path(path, "%s/%s" SUFFIX, folder, nmt_ledger_name(identity).text,
                                 nmt_id_text(id).text)
               : "";
}

void nmt_kept_link(nmt_process_id id, const struct nmt_proc_identity *identity,
                   const char *recording)
{
    const char *path = link_path((char[PATH_MAX]){0}, id, identity);
    if (access(path, F_OK) == 0)
        return;
    unlink(path);
    (void)!symlink(recording, path);
}

void nmt_kept_unlink(nmt_process_id id, const struct nmt_proc_identity *identity)
{
    unlink(link_path((char[PATH_MAX]){0}, id, identity));
}

static void consider(const char *path, void *context)
{
    struct nmt_kept *last = context, found = {.identity = nmt_ledger_name_identity(path)};
    struct stat link;
    if (found.identity.pid != 0 && found.identity.start_ticks >= last->identity.start_ticks &&
        lstat(path, &link) == 0 && (link.st_uid == 0 || link.st_uid == geteuid()) &&
        realpath(path, found.recording) != NULL)
        *last = found;
}

/* What we may not inspect may be tracked, so an older process must not stand in for it. */
static bool is_hidden(nmt_process_id id)
{
    const int fd = open(NMT_PATH("/proc/%s/maps", nmt_id_text(id).text), O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd < 0 && (errno == EACCES || errno == EPERM);
}

bool nmt_kept_find(nmt_process_id id, struct nmt_kept *kept)
{
    *kept = (struct nmt_kept){0};
    nmt_each_in_folders(NMT_PATH(SUFFIX, nmt_id_text(id).text), consider, kept);
    return kept->identity.pid != 0 &&
           (!is_hidden(id) || nmt_proc_has_identity((pid_t)id, &kept->identity));
}

static void count_link(const char *path, void *count)
{
    *(size_t *)count += access(path, R_OK) == 0;
}

size_t nmt_kept_count(void)
{
    size_t count = 0;
    nmt_each_in_folders(ENDING, count_link, &count);
    return count;
}
