#include "region/backoff.h"

#include "os/os.h"

enum {
    PATIENCE_NODES = 64,          /* in lost drafts, before a writer starts to time its tries */
    LONGEST_WAIT_NS = 1000000000, /* also in case the clock is set back */
};

void nmt_backoff_wait(struct nmt_space_record *space)
{
    uint64_t until_ns = nmt_load(&space->hold_back_until_ns);
    while (until_ns - nmt_os_unix_ns() <= LONGEST_WAIT_NS) {
        if (nmt_load(&space->hold_back_until_ns) != until_ns)
            return;
        nmt_os_yield();
    }
    nmt_backoff_end(space, until_ns);
}

void nmt_backoff_after_loss(struct nmt_space_record *space, struct nmt_contender *self,
                            uint32_t draft_nodes)
{
    self->wasted_nodes += draft_nodes + 1;
    if (self->wasted_nodes < PATIENCE_NODES)
        return;
    uint64_t now_ns = nmt_os_unix_ns();
    if (self->lost_at_ns != 0) {
        uint64_t wait_ns = 2 * (now_ns - self->lost_at_ns);
        self->asked_until_ns = now_ns + NMT_MIN(wait_ns, LONGEST_WAIT_NS);
        nmt_store(&space->hold_back_until_ns, self->asked_until_ns);
    }
    self->lost_at_ns = now_ns;
}
