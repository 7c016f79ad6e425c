#include "cli.h"
#include "report/files.h"

const char *cli_preload_path(void)
{
    static char path[PATH_MAX];
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL)
        cli_fail("cannot find nmt's own files: /proc/self/exe: %m");
    const char *wanted =
        NMT_PATH("%.*s../lib/libnmt-preload.so", (int)(basename(self) - self), self);
    if (realpath(wanted, path) == NULL)
        cli_fail("cannot find %s: %m", wanted);
    return path;
}
