/* Fixtures that run a test in an empty folder of its own. */
#ifndef NMT_TESTS_REPORT_SCRATCH_H
#define NMT_TESTS_REPORT_SCRATCH_H

#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static inline void remove_tree(const char *path)
{
    DIR *listing = unlink(path) != 0 ? opendir(path) : NULL;
    if (listing == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        char *inner;
        if (entry->d_name[strspn(entry->d_name, ".")] != '\0' &&
            asprintf(&inner, "%s/%s", path, entry->d_name) > 0) {
            remove_tree(inner);
            free(inner);
        }
    }
    closedir(listing);
    rmdir(path);
}

static inline int enter_scratch(void **folder)
{
    char *name;
    if (asprintf(&name, "scratch-%d", getpid()) < 0)
        return -1;
    remove_tree(*folder = name);
    return mkdir(name, S_IRWXU) != 0 || chdir(name) != 0;
}

static inline int leave_scratch(void **folder)
{
    const int result = chdir("..");
    remove_tree(*folder);
    const bool is_left = access(*folder, F_OK) == 0;
    free(*folder);
    return result != 0 || is_left;
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

#endif
