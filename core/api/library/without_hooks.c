/* What stands in place of with_hooks.c wherever the tracker cannot load libnmt-hooks.so. */
#include "api/lifecycle.h"

#include <nmt/process.h>

static enum nmt_role role(void)
{
    return NMT_ROLE_LINKED;
}

const struct nmt_upcalls nmt_upcalls = NMT_UPCALLS(role);

nmt_status nmt_track_process(bool on)
{
    (void)on;
    return NMT_ENOTSUP;
}
