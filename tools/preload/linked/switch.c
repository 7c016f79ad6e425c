#include "../lazy_binding.h"
#include "api/library/hooks.h"

#include "../imports.h"
#include "../lookup.h"

NMT_HOOK nmt_hooks_switch_function nmt_hooks_switch;

bool nmt_hooks_switch(bool on)
{
    if (!nmt_knows_lazy_binding)
        return false;
    /* Tracking is on, so no block must be counted before its free can be. */
    if (on)
        nmt_imports_redirect(NMT_REDIRECT_RELEASES);
    nmt_imports_redirect(on ? NMT_REDIRECT_ALL : NMT_REDIRECT_NONE);
    return true;
}
