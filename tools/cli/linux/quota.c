#include "ledger/linux/quota.h"
#include "cli.h"

#include <pthread.h>

static pthread_mutex_t quota_lock = PTHREAD_MUTEX_INITIALIZER;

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
