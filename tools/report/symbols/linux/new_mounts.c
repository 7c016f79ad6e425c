#include "report/symbols/new_mounts.h"

#include "base/compiler.h"
#include "os/linux/proc.h"
#include "os/os.h"
#include "report/collections.h"
#include "report/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_COPIED_BYTES = 256 << 20 };

static NMT_ARRAY(uint64_t) old_mounts;

/* 0 if it is unknown. */
static uint64_t mount_of(int fd)
{
    char facts[256] = "";
    nmt_read_small_file(NMT_PATH("/proc/self/fdinfo/%d", fd), facts, sizeof facts - 1);
    const char *line = strstr(facts, "mnt_id:");
    return line != NULL ? strtoull(line + strlen("mnt_id:"), NULL, 10) : 0;
}

void nmt_new_mounts_begin(void)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    if (mounts == NULL)
        return;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, mounts) > 0;)
        (void)nmt_array_push(&old_mounts, strtoull(line, NULL, 10));
    free(line);
    fclose(mounts);
    /* These two are not listed: the kernel's own, and our root after a chroot. */
    const int unlisted[] = {memfd_create("", MFD_CLOEXEC), open("/", O_PATH | O_CLOEXEC)};
    for (size_t i = 0; i < NMT_COUNT_OF(unlisted); i++) {
        (void)nmt_array_push(&old_mounts, mount_of(unlisted[i]));
        if (unlisted[i] >= 0)
            close(unlisted[i]);
    }
}

static bool is_new(uint64_t mount)
{
    NMT_EACH (old, old_mounts) {
        if (*old == mount)
            return false;
    }
    return mount != 0;
}

/* The copy has the file's time, which tells its build where there is no build id. */
bool nmt_new_mounts_leave(int fd)
{
    struct stat status;
    if (old_mounts.count == 0 || !is_new(mount_of(fd)) || fstat(fd, &status) != 0 ||
        status.st_size > MOST_COPIED_BYTES || (uint64_t)status.st_size > nmt_os_file_size_limit())
        return false;
    const int copy = memfd_create("nmt-binary", MFD_CLOEXEC);
    if (copy < 0)
        return false;
    const bool is_copied =
        sendfile(copy, fd, &(off_t){0}, (size_t)status.st_size) == status.st_size &&
        futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim}) == 0 &&
        dup3(copy, fd, O_CLOEXEC) == fd;
    close(copy);
    return is_copied;
}
