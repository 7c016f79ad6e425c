/* The one entry of the tracker that is for nmt's own libraries alone. */
#ifndef NMT_API_PRIVATE_H
#define NMT_API_PRIVATE_H

#include "api/library/hooks.h"
#include "api/reader.h"

/* It grows only at its end, since the books may be kept by a later release. */
struct nmt_private {
    __typeof__(nmt_ledger_read) *read_ledger;
    __typeof__(nmt_ignore) *ignore;
    __typeof__(nmt_hooks_link) *link_hooks; /* NULL but in a libnmt.so that has hooks */
};

NMT_API const struct nmt_private *nmt_private(void);

#endif
