/* What makes the shim's copy of the tracker differ from libnmt's. */
#include "api/library/linux/copy.h"
#include "api/lifecycle.h"
#include "lookup.h"

#include <nmt/process.h>

static enum nmt_role role(void)
{
    return nmt_is_interposing() ? NMT_ROLE_PRELOADED : NMT_ROLE_ATTACHED;
}

const struct nmt_upcalls nmt_upcalls = NMT_UPCALLS(role);

const struct nmt_copy nmt_this_copy = {NMT_RANK_SHIM, nmt_own_entries};

nmt_status nmt_track_process(bool on)
{
    return on ? NMT_OK : NMT_ENOTSUP;
}
