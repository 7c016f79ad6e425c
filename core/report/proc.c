#include "report/proc.h"

#include "report/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t inode_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

uint64_t nmt_proc_own_namespace(void)
{
    return inode_of("/proc/self/ns/pid");
}

/* Returns the length. On failure that is 0, and text is as it was. */
static size_t read_text(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    if (length <= 0)
        return 0;
    text[length] = '\0';
    return (size_t)length;
}

void nmt_proc_thread_name(pid_t pid, uint32_t tid, char name[NMT_THREAD_NAME_BYTES + 1])
{
    size_t length =
        read_text(NMT_PATH("/proc/%d/task/%u/comm", pid, tid), name, NMT_THREAD_NAME_BYTES + 1);
    if (length > 0)
        name[length - 1] = '\0'; /* the newline */
}

static bool read_start_ticks(pid_t pid, uint64_t *ticks)
{
    enum {
        NAME_FIELD = 2,
        START_FIELD = 22,
    };
    char text[1024] = "";
    read_text(NMT_PATH("/proc/%d/stat", pid), text, sizeof text);
    const char *at = strrchr(text, ')'); /* the name may hold anything */
    for (int field = NAME_FIELD; field < START_FIELD && at != NULL; field++)
        at = strchr(at + 1, ' ');
    if (at != NULL)
        *ticks = strtoull(at, NULL, 10);
    return at != NULL;
}

static uint32_t innermost_pid(pid_t pid)
{
    uint32_t innermost = (uint32_t)pid;
    FILE *file = fopen(NMT_PATH("/proc/%d/status", pid), "re");
    if (file == NULL)
        return innermost;
    for (char line[1024]; fgets(line, sizeof line, file) != NULL;) {
        if (nmt_has_prefix(line, "NSpid:\t"))
            innermost = (uint32_t)strtoul(strrchr(line, '\t'), NULL, 10);
    }
    fclose(file);
    return innermost;
}

bool nmt_proc_identify(pid_t pid, struct nmt_proc_identity *identity)
{
    if (!read_start_ticks(pid, &identity->start_ticks))
        return false;
    identity->pid = innermost_pid(pid);
    identity->pid_namespace = inode_of(NMT_PATH("/proc/%d/ns/pid", pid));
    if (identity->pid_namespace == 0)
        identity->pid_namespace = nmt_proc_own_namespace();
    return true;
}

static bool has_identity(pid_t pid, const struct nmt_proc_identity *wanted)
{
    struct nmt_proc_identity identity;
    return pid > 0 && read_start_ticks(pid, &identity.start_ticks) &&
           identity.start_ticks == wanted->start_ticks && nmt_proc_identify(pid, &identity) &&
           nmt_proc_is_same(&identity, wanted);
}

pid_t nmt_proc_find(const struct nmt_proc_identity *identity)
{
    if (has_identity((pid_t)identity->pid, identity))
        return (pid_t)identity->pid;
    DIR *listing = opendir("/proc");
    if (listing == NULL)
        return 0;
    pid_t found = 0;
    for (const struct dirent *entry; found == 0 && (entry = readdir(listing)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        found = has_identity(pid, identity) ? pid : 0;
    }
    closedir(listing);
    return found;
}

bool nmt_proc_find_mapping(pid_t pid, const char *suffix, char path[PATH_MAX])
{
    FILE *maps = fopen(NMT_PATH("/proc/%d/maps", pid), "re");
    if (maps == NULL)
        return false;
    bool found = false;
    for (char line[PATH_MAX + 128]; !found && fgets(line, sizeof line, maps) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        const char *file = strchr(line, '/');
        found = file != NULL && nmt_has_suffix(file, suffix) && strstr(line, " rw-s ") != NULL;
        if (found)
            nmt_format_path(path, "%s", file);
    }
    fclose(maps);
    errno = ENOENT;
    return found;
}

void nmt_proc_each_lock_holder(void (*visit)(pid_t pid, void *context), void *context)
{
    FILE *locks = fopen("/proc/locks", "re");
    if (locks == NULL)
        return;
    /* "1: FLOCK  ADVISORY  WRITE 4242 00:19:77 0 EOF" */
    for (char line[256]; fgets(line, sizeof line, locks) != NULL;) {
        const char *kind = strstr(line, " WRITE ");
        if (kind != NULL && strstr(line, ": FLOCK ") != NULL)
            visit((pid_t)strtol(kind + strlen(" WRITE "), NULL, 10), context);
    }
    fclose(locks);
}
