/* Where names are looked for. */
#include "cli.h"
#include "report/symbols/search.h"

#include <sys/stat.h>

static const char *checked_folder(const char *option, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        cli_fail("%s: cannot open %s: %m", option, path);
    if (!S_ISDIR(status.st_mode))
        cli_fail("%s: %s is not a folder", option, path);
    return path;
}

static void add_debug_folder(const char *path)
{
    if (!nmt_array_push(&nmt_search_settings.debug_folders, checked_folder("--debug-dir", path)))
        cli_fail("not enough memory");
}

static void set_sysroot(const char *path)
{
    nmt_search_settings.sysroot = checked_folder("--sysroot", path);
}

const struct cli_option cli_symbol_options[] = {
    {"debug-dir", 0, "DIR", "look for debug files anywhere under DIR; may be repeated", NULL,
     add_debug_folder},
    {"sysroot", 0, "DIR", "look for the process's files under DIR first", NULL, set_sysroot},
    {0},
};
