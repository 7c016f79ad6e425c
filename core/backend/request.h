/* A request for a block, between its admission and its entry in the books. */
#ifndef NMT_BACKEND_REQUEST_H
#define NMT_BACKEND_REQUEST_H

#include <nmt/base.h>

struct nmt_request {
    nmt_category category, replaced_category;
    uint64_t bytes, replaced_bytes; /* realloc() replaces a block; otherwise 0 */
    uint32_t budget_count; /* it was admitted by the budgets that are numbered up to this */
    bool is_admitted;
};

#endif
