/* Loads the actor as a library whose name will not lead to it, runs it, and ends. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char path[PATH_MAX] = "./actor.so";
    if (strcmp(argv[1], "memfd") == 0) {
        int copy = memfd_create("plugin", 0);
        sendfile(copy, open(path, O_RDONLY), NULL, 1 << 24);
        unlink(path);
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    }
    void *library = dlopen(path, RTLD_NOW);
    if (library == NULL || (strcmp(argv[1], "deleted") == 0 && unlink(path) != 0) ||
        chdir("/") != 0)
        return 1;
    return ((int (*)(int, char **))dlsym(library, "main"))(argc - 1, argv + 1);
}
