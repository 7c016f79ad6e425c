#include "cli.h"
#include "ledger/linux/quota.h"
#include "report/ledger/locate.h"

#include <pthread.h>

static pthread_mutex_t quota_lock = PTHREAD_MUTEX_INITIALIZER;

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
    cli_quota_lock();
    nmt_quota_recount(cli_own_folder());
    cli_quota_unlock();
}

void cli_quota_lock(void)
{
    pthread_mutex_lock(&quota_lock);
}

void cli_quota_unlock(void)
{
    pthread_mutex_unlock(&quota_lock);
}
