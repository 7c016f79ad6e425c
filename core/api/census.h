/* The sizes of the live blocks lie in the block tables, which end with the process. So one whose
 * ledger is kept counts them into it as it exits: see struct nmt_census_chunk. */
#ifndef NMT_API_CENSUS_H
#define NMT_API_CENSUS_H

/* Takes time in proportion to the heap. Does nothing below detail level, or if room is short. */
void nmt_census_take(void);

#endif
