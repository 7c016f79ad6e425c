// usage: hold-stacks COUNT [WORKERS SHAPE]. Keeps a block from each of COUNT stacks, says so, and
// waits. With forked workers, SHAPE says who keeps them:
//
//   spread      each worker a hundredth
//   inherited   the parent, before it forks
//   same        each worker all of them
#include "support/call_paths.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <sys/prctl.h>
#include <unistd.h>

static void *volatile kept;

static void hold(uint64_t first, uint64_t count)
{
    for (uint64_t path = first; path < first + count; path++)
        bench::descend(path, 20, [path] { kept = malloc(16 + path % 64); });
}

// Returns once the worker has its blocks.
static void start_worker(uint64_t first, uint64_t count)
{
    int ready[2];
    if (pipe(ready) != 0)
        abort();
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        signal(SIGTERM, [](int) { _exit(0); }); // so that it leaves no ledger
        hold(first, count);
        close(ready[1]);
        pause();
    }
    close(ready[1]);
    char none;
    if (child < 0 || read(ready[0], &none, 1) != 0)
        abort();
    close(ready[0]);
}

int main(int argc, char **argv)
{
    const uint64_t count = argc > 1 ? strtoull(argv[1], nullptr, 10) : 0;
    const uint64_t workers = argc > 3 ? strtoull(argv[2], nullptr, 10) : 0;
    const std::string_view shape = argc > 3 ? argv[3] : "inherited";
    const uint64_t each = shape == "spread" ? count / 100 : shape == "same" ? count : 1;
    if (shape == "inherited")
        hold(0, count);
    for (uint64_t worker = 0; worker < workers; worker++)
        start_worker(shape == "spread" ? worker % 100 * each : 0, each);
    puts("ready");
    fflush(stdout);
    pause();
}
