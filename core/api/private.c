#include "api/private.h"

#include "base/compiler.h"

NMT_HIDDEN __attribute__((weak)) __typeof__(nmt_hooks_link) nmt_hooks_link;

const struct nmt_private *nmt_private(void)
{
    static const struct nmt_private entries = {nmt_ledger_read, nmt_ignore, nmt_hooks_link};
    return &entries;
}
