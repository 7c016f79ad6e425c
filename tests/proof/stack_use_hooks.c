/* The same through the shim, where each hook is also the first in some children. Those that prune
 * the folder go deepest if it holds the folder of a run. */
#include "stack_use.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { CHILDREN = 64, PAGE_BYTES = 64 << 10, MAPPED_BYTES = 4 * PAGE_BYTES };

static void *volatile block;
static char *volatile pages;

static void allocate(void)
{
    block = malloc(100);
}

static void resize(void)
{
    block = realloc(block, 5000);
}

static void release(void)
{
    free(block);
}

static void map(void)
{
    pages = mmap(NULL, MAPPED_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void make_a_hole(void)
{
    munmap(pages + PAGE_BYTES, PAGE_BYTES);
}

static void fail_to_protect(void)
{
    mprotect(pages, MAPPED_BYTES, PROT_NONE);
}

static void remap(void)
{
    pages = mremap(pages, PAGE_BYTES, 1 << 20, MREMAP_MAYMOVE);
}

int main(void)
{
    void (*const hooks[])(void) = {allocate,    resize,          release, map,
                                   make_a_hole, fail_to_protect, remap};
    const char *folder = getenv("NMT_DIR");
    if (folder == NULL || chdir(folder) != 0) /* which nmt has made, if it is there */
        return 1;
    mkdir("run-left", 0700);
    for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++) {
        for (int child = 0, status; child < CHILDREN; child++) {
            if (fork() == 0) {
                measure(hooks[i]);
                exit(0);
            }
            if (wait(&status) < 0 || status != 0)
                return 1;
        }
        measure(hooks[i]);
    }
    return 0;
}
