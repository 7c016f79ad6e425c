#include "cli.h"
#include "report/files.h"

const char *cli_library_path(char path[PATH_MAX], const char *name)
{
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL)
        cli_fail("cannot find nmt's own files: /proc/self/exe: %m");
    const char *wanted = NMT_PATH("%.*s../lib/%s", (int)(basename(self) - self), self, name);
    if (realpath(wanted, path) == NULL)
        cli_fail("cannot find %s: %m", wanted);
    return path;
}

const char *cli_preload_path(void)
{
    static char path[PATH_MAX];
    return cli_library_path(path, "libnmt-preload.so");
}
