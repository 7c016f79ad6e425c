/* What libnmt.so has beside the tracker, where there is a libnmt-hooks.so. */
#include "api/library/hooks.h"
#include "api/lifecycle.h"

#include <nmt/process.h>

#include <dlfcn.h>
#include <errno.h>

static enum nmt_role role(void)
{
    return NMT_ROLE_LINKED;
}

const struct nmt_upcalls nmt_upcalls = NMT_UPCALLS(role);

static nmt_status switch_hooks(bool on)
{
    /* Global, so that modules which are loaded later find the hooks and announce themselves. */
    void *hooks =
        dlopen("$ORIGIN/" NMT_HOOKS_LIBRARY, RTLD_NOW | RTLD_GLOBAL | (on ? 0 : RTLD_NOLOAD));
    nmt_hooks_switch_function *hooks_switch = hooks ? dlsym(hooks, NMT_HOOKS_SWITCH_NAME) : NULL;
    if (hooks_switch == NULL)
        return on ? NMT_EIO : NMT_OK;
    hooks_switch(on);
    return NMT_OK;
}

nmt_status nmt_track_process(bool on)
{
    nmt_status status = nmt_tracking_status();
    if (status == NMT_ENOMEM || (on && status == NMT_EOFF))
        return status;
    int saved_errno = errno;
    status = switch_hooks(on);
    errno = saved_errno;
    return status;
}
