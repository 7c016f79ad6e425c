#include "report/symbols/call_sites.h"

#include <stddef.h>

const struct nmt_call_decoder *const nmt_call_decoder = NULL;
