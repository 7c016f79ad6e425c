/* What libnmt.a, and any program that has the tracker's objects, has in place of shared.c. */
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
