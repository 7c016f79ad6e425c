/* What a report calls the roots. */
#ifndef NMT_CLI_LEAKS_ROOT_NAMES_H
#define NMT_CLI_LEAKS_ROOT_NAMES_H

#include "leaks/scanning.h"

/* The name belongs to the snapshot. Later seeds of the same kind and owner have the same one, as
 * long as their addresses lie below *end. */
const char *leak_root_name(struct leak_scan *scan, struct nmt_snapshot *snapshot,
                           const struct leak_seed *seed, uint64_t *end);

#endif
