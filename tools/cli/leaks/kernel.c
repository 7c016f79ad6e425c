/* Pointers that a program has left with the kernel, as far as /proc shows them: the data of epoll's
 * entries, and the values of timers. Those of asynchronous I/O do not show. */
#include "leaks/scanning.h"

#include "os/linux/proc.h"
#include "report/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

void leak_kernel_list(struct leak_scan *scan, pid_t live_thread)
{
    scan->epoll_descriptors.count = scan->file_descriptors.count = 0;
    DIR *folder = opendir(NMT_PATH("/proc/%d/fd", live_thread));
    if (folder == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        char target[32] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0)
            continue;
        const int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (target[0] == '/')
            leak_scan_push(scan, &scan->file_descriptors, descriptor);
        else if (strcmp(target, "anon_inode:[eventpoll]") == 0)
            leak_scan_push(scan, &scan->epoll_descriptors, descriptor);
        else if (strcmp(target, "anon_inode:[io_uring]") == 0)
            scan->async_io = "io_uring";
    }
    closedir(folder);
}

/* On the lines with this start, the hexadecimal number after the mark. */
static void read_values(struct leak_scan *scan, const char *path, const char *start,
                        const char *mark)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return;
    for (char line[256]; fgets(line, sizeof line, file) != NULL;) {
        const char *found = nmt_has_prefix(line, start) ? strstr(line, mark) : NULL;
        if (found != NULL)
            leak_scan_push(scan, &scan->kernel_words, strtoull(found + strlen(mark), NULL, 16));
    }
    fclose(file);
}

void leak_kernel_read(struct leak_scan *scan, pid_t live_thread)
{
    NMT_EACH (descriptor, scan->epoll_descriptors)
        read_values(scan, NMT_PATH("/proc/%d/fdinfo/%d", live_thread, *descriptor),
                    "tfd:", "data:");
    read_values(scan, NMT_PATH("/proc/%d/timers", live_thread), "signal:", "/");
    NMT_EACH (mapping, scan->memory.mappings.all) {
        if (nmt_has_prefix(mapping->name, "/[aio]"))
            scan->async_io = "the kernel's AIO";
    }
}

/* Before Linux 6.5 such a read does not pin its pages, so after a fork its data can land in those
 * of the child. See O_DIRECT in open(2). */
bool leak_kernel_has_direct_io(const struct leak_scan *scan, pid_t live_thread)
{
    for (size_t i = 0; scan->async_io != NULL && i < scan->file_descriptors.count; i++) {
        char facts[128] = "";
        nmt_read_small_file(
            NMT_PATH("/proc/%d/fdinfo/%d", live_thread, scan->file_descriptors.at[i]), facts,
            sizeof facts - 1);
        const char *flags = strstr(facts, "flags:");
        if (flags != NULL && strtol(flags + strlen("flags:"), NULL, 8) & O_DIRECT)
            return true;
    }
    return false;
}
