#include "ledger/folder.h"
#include "cli.h"
#include "report/ledger/locate.h"

#include <fcntl.h>
#include <unistd.h>

const char *cli_own_folder(void)
{
    static char path[PATH_MAX];
    struct nmt_error error;
    if (path[0] == '\0' && !nmt_make_own_folder(path, &error))
        cli_fail("%s", error.text);
    return path;
}

void cli_prune_own_folder(void)
{
    int fd = open(cli_own_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    nmt_folder_prune(fd);
    close(fd);
}
