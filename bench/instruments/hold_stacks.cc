// usage: hold-stacks COUNT. Keeps a block from each of COUNT stacks, says so, and waits.
#include "support/call_paths.h"

#include <cstdio>
#include <cstdlib>
#include <unistd.h>

static void *volatile kept;

int main(int argc, char **argv)
{
    uint64_t count = argc == 2 ? strtoull(argv[1], nullptr, 10) : 0;
    for (uint64_t path = 0; path < count; path++)
        bench::descend(path, 20, [path] { kept = malloc(16 + path % 64); });
    puts("ready");
    fflush(stdout);
    pause();
}
