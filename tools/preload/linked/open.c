/* Part of libnmt.so. */
#include "switch.h"

#include "arch/lazy_binding.h"
#include "process.h"

#include <nmt/process.h>

#include <dlfcn.h>
#include <errno.h>

static nmt_status switch_hooks(bool on)
{
    /* Global, so that modules which are loaded later find the hooks and announce themselves. */
    void *hooks =
        dlopen("$ORIGIN/libnmt-hooks.so", RTLD_NOW | RTLD_GLOBAL | (on ? 0 : RTLD_NOLOAD));
    nmt_hooks_switch_function *hooks_switch = hooks ? dlsym(hooks, NMT_HOOKS_SWITCH_NAME) : NULL;
    if (hooks_switch == NULL)
        return on ? NMT_EIO : NMT_OK;
    hooks_switch(on);
    return NMT_OK;
}

nmt_status nmt_track_process(bool on)
{
    if (!nmt_knows_lazy_binding)
        return NMT_ENOTSUP;
    if (!nmt_start())
        return NMT_ENOMEM;
    if (on && nmt_current_level() == NMT_LEVEL_OFF)
        return NMT_EOFF;
    int saved_errno = errno;
    nmt_status status = switch_hooks(on);
    errno = saved_errno;
    return status;
}
