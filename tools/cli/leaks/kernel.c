/* Pointers that a program has left with the kernel, as far as /proc shows them: the data of epoll's
 * entries, and the values of timers. */
#include "leaks/scanning.h"

#include "report/files.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

void leak_kernel_list(struct leak_scan *scan, pid_t live_thread)
{
    scan->epoll_descriptors.count = 0;
    DIR *folder = opendir(NMT_PATH("/proc/%d/fd", live_thread));
    if (folder == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        char target[32] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0)
            continue;
        if (strcmp(target, "anon_inode:[eventpoll]") == 0)
            leak_scan_push(scan, &scan->epoll_descriptors, (int)strtol(entry->d_name, NULL, 10));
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
