#include "report/symbols/debuginfod.h"

#include "report/files.h"
#include "report/progress.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* The library brings in libcurl, which takes longer to load than a small report takes to make. */
#define LIBRARY_CALL(name) ((__typeof__(name) *)dlsym(library, #name))

#define PAUSE_AFTER_FAILURE_NS (300 * NMT_NS_PER_SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all that follows */
static void *library;
static debuginfod_client *client;
static const char *subject;
static char failure[NMT_DEBUGINFOD_TROUBLE_BYTES];
static int64_t failed_ns; /* if there is a failure */

static int show_progress(debuginfod_client *unused, long done, long total)
{
    (void)unused;
    char activity[64];
    snprintf(activity, sizeof activity, "downloading, %ld%%, the symbols of",
             total > 0 ? 100 * done / total : 0);
    nmt_progress(activity, subject);
    return 0;
}

void nmt_debuginfod_set_defaults(void)
{
    setenv("DEBUGINFOD_TIMEOUT", "3", false);
    setenv("DEBUGINFOD_RETRY_LIMIT", "0", false);
}

static void make_client(void)
{
    nmt_debuginfod_set_defaults();
    library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    client = library != NULL ? LIBRARY_CALL(debuginfod_begin)() : NULL;
    if (client != NULL)
        LIBRARY_CALL(debuginfod_set_progressfn)(client, show_progress);
    else
        snprintf(failure, sizeof failure,
                 "DEBUGINFOD_URLS needs libdebuginfod, which did not load.");
}

int nmt_debuginfod_fetch(const struct nmt_file_identity *identity,
                         char trouble[NMT_DEBUGINFOD_TROUBLE_BYTES])
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!nmt_search_settings.asks_servers || identity->build_id[0] == '\0' || servers == NULL ||
        servers[strspn(servers, " ")] == '\0')
        return -1;
    pthread_mutex_lock(&lock);
    if (client == NULL && failure[0] == '\0')
        make_client();
    if (client != NULL && nmt_clock_ns(CLOCK_MONOTONIC) - failed_ns > PAUSE_AFTER_FAILURE_NS)
        failure[0] = '\0';
    int fd = -1;
    if (failure[0] == '\0') {
        subject = identity->path;
        fd = LIBRARY_CALL(debuginfod_find_debuginfo)(
            client, (const unsigned char *)identity->build_id, 0, NULL);
        failed_ns = nmt_clock_ns(CLOCK_MONOTONIC);
        if (fd < 0 && fd != -ENOENT)
            snprintf(failure, sizeof failure, "No debug files came from DEBUGINFOD_URLS: %s.",
                     strerror(-fd));
    }
    memcpy(trouble, failure, sizeof failure);
    pthread_mutex_unlock(&lock);
    return fd >= 0 ? fd : -1;
}
