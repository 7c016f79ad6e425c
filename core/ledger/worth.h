/* Which ledgers of dead processes stay in a folder. One pass ranks them, and a second removes those
 * that do not fit. */
#ifndef NMT_LEDGER_WORTH_H
#define NMT_LEDGER_WORTH_H

#include "ledger/layout.h"

#define NMT_MAX_DEAD_LEDGERS 32
#define NMT_MAX_DEAD_BYTES   (256u << 20)

/* A younger file or folder may be unlocked because it is being set up. */
#define NMT_SETUP_MS 60000

/* Ranks that are no measure of worth. */
enum { NMT_KEEP, NMT_REMOVE };

struct nmt_dead_file {
    struct nmt_ledger_header header; /* zeros where the file has none */
    int64_t last_alive_ms, found_dead_ms, now_ms;
    uint64_t number; /* tells it from the other files */
};

uint64_t nmt_dead_rank(const struct nmt_dead_file *file);

/* Zeroed memory is an empty one. */
struct nmt_survivors {
    uint64_t ranks[NMT_MAX_DEAD_LEDGERS]; /* the highest, in falling order; 0 is none */
    int64_t bytes[NMT_MAX_DEAD_LEDGERS];
    size_t count; /* of all that were entered */
};

void nmt_survivors_enter(struct nmt_survivors *survivors, uint64_t rank, int64_t bytes);
/* Strikes out the ranks that do not fit. The highest stays in any case, and leaves the others at
 * least half of the room. False if all stay. */
bool nmt_survivors_trim(struct nmt_survivors *survivors, uint64_t most_bytes);
bool nmt_survivors_has(const struct nmt_survivors *survivors, uint64_t rank);

#endif
