#include "cli.h"
#include "report/ledger/locate.h"

const char *cli_own_folder(void)
{
    static char path[PATH_MAX];
    struct nmt_error error;
    if (path[0] == '\0' && !nmt_make_own_folder(path, &error))
        cli_fail("%s", error.text);
    return path;
}
