#ifndef NMT_API_STATS_H
#define NMT_API_STATS_H

#include "ledger/layout.h"

#include <nmt/category.h>

/* nmt_category_stats() of a known category, also for use while nmt starts. */
nmt_stats nmt_category_read(const struct nmt_category_record *record);

#endif
