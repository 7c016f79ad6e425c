/* How libnmt-hooks.so joins libnmt.so, and its one entry. */
#include "../imports.h"
#include "../lookup.h"
#include "api/private.h"

#include <dlfcn.h>

/* With this reference the loader refuses a libnmt.so of another release. */
static const void *const needed __attribute__((used)) = nmt_private;

/* The library's DT_INIT: it runs before the constructors, and until it has, nothing of the tracker
 * can be reached. It asks libnmt.so itself, since an attached shim would interpose the name. */
void nmt_hooks_arrive(void);
void nmt_hooks_arrive(void)
{
    __typeof__(nmt_private) *private_of_libnmt = dlsym(RTLD_NEXT, "nmt_private");
    private_of_libnmt()->link_hooks(&needed);
}

NMT_HOOK nmt_hooks_switch_function nmt_hooks_switch;

void nmt_hooks_switch(bool on)
{
    /* Tracking is on, so no block must be counted before its free can be. */
    if (on)
        nmt_imports_redirect(NMT_REDIRECT_RELEASES);
    nmt_imports_redirect(on ? NMT_REDIRECT_ALL : NMT_REDIRECT_NONE);
}
