/* The sizes of a snapshot's live blocks, by site and by power of two.
 *
 * Most sites have blocks of one range, which is then that of their mean. So a site needs rows in
 * sizes only if its blocks differ. Without has_sizes, the mean is a guess. In a diff every site
 * has its rows. */
#ifndef NMT_REPORT_SIZES_H
#define NMT_REPORT_SIZES_H

#include "report/snapshot.h"

/* The row for blocks that are taken to have their mean size. */
struct nmt_size_row nmt_size_by_mean(uint32_t site, int64_t bytes, int64_t blocks);

/* Appends rows for every site that has live blocks. False if there is no memory. */
bool nmt_sizes_list(const struct nmt_snapshot *snapshot, nmt_size_rows *rows);

/* Orders rows by site and range, and sums those that agree in both. */
void nmt_sizes_merge(nmt_size_rows *rows);

/* For a builder: drops the rows that say no more than their site does. */
void nmt_sizes_compact(struct nmt_snapshot *snapshot);

/* As much of a site's live blocks as is added to another snapshot's site. Any that are left out are
 * inherited ones. */
struct nmt_site_share {
    uint32_t site;
    int64_t bytes, blocks;
};

/* Adds from's sizes to to's, times sign. shares is parallel to from's sites, and is used up. */
void nmt_sizes_add(struct nmt_snapshot *to, const struct nmt_snapshot *from,
                   struct nmt_site_share *shares, int sign);

#endif
