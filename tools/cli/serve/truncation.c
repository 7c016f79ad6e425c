#include "serve/truncation.h"

#include "report/symbols/cache.h"
#include "serve/places.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static void replace_page(int number, siginfo_t *info, void *unused)
{
    (void)unused;
    const int saved_errno = errno;
    const size_t bytes = (size_t)getpagesize();
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % bytes;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, bytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
            page) {
        signal(number, SIG_DFL);
        raise(number);
    }
    /* Later reports must not get what is found in the zeros. */
    nmt_symbol_cache_stop_storing();
    cli_places_pause();
    errno = saved_errno;
}

void cli_survive_truncation(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_page, .sa_flags = SA_SIGINFO},
              NULL);
}
