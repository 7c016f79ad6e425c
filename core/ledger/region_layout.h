/* The ledger's records for regions and thread stacks. tools/report/ledger reads them. */
#ifndef NMT_LEDGER_REGION_LAYOUT_H
#define NMT_LEDGER_REGION_LAYOUT_H

#include "base/compiler.h"
#include "ledger/layout.h"

#include <nmt/region.h>

/* All that is known of an address, in one word, so that equal neighbours have equal words:
 *
 *   63 .. 42           41             40 39   38 .. 22            21 .. 0
 *   committing stack   from the shim  use     category's number   reserving stack
 *
 * A stack is a ticket taken for NMT_ALL, so a retag keeps it. The low three fields are the owner.
 */
typedef uint64_t nmt_region_state;

#define NMT_STATE_FREE           UINT64_C(0)
#define NMT_STATE_CATEGORY_SHIFT NMT_TICKET_BITS
#define NMT_STATE_USE_SHIFT      (NMT_STATE_CATEGORY_SHIFT + NMT_CATEGORY_BITS)
#define NMT_STATE_OWNER_BITS     (NMT_STATE_USE_SHIFT + 2)
#define NMT_STATE_COMMIT_SHIFT   (64 - NMT_TICKET_BITS)
#define NMT_STATE_STACK          ((UINT64_C(1) << NMT_TICKET_BITS) - 1)
#define NMT_STATE_CATEGORY       ((uint64_t)(NMT_CATEGORY_NUMBERS - 1) << NMT_STATE_CATEGORY_SHIFT)
#define NMT_STATE_OWNER          ((UINT64_C(1) << NMT_STATE_OWNER_BITS) - 1)
#define NMT_STATE_FROM_SHIM      (UINT64_C(1) << NMT_STATE_OWNER_BITS)
#define NMT_STATE_COMMIT         (UINT64_MAX << NMT_STATE_COMMIT_SHIFT)
_Static_assert(NMT_STATE_OWNER_BITS < NMT_STATE_COMMIT_SHIFT, "the fields must fit the word");

#define NMT_NO_STACK ((nmt_ticket)1) /* the ticket of NMT_ALL in the first bank */

static inline nmt_region_state nmt_state_owned_by(nmt_region_use use, nmt_category category,
                                                  nmt_ticket stack)
{
    return (uint64_t)use << NMT_STATE_USE_SHIFT | (uint64_t)category << NMT_STATE_CATEGORY_SHIFT |
           stack;
}

static inline nmt_region_state nmt_state_committed_by(nmt_ticket stack)
{
    return (uint64_t)stack << NMT_STATE_COMMIT_SHIFT;
}

static inline bool nmt_state_is_committed(nmt_region_state state)
{
    return (state & NMT_STATE_COMMIT) != 0;
}

/* The reserving one. */
static inline nmt_ticket nmt_state_stack(nmt_region_state state)
{
    return (nmt_ticket)(state & NMT_STATE_STACK);
}

static inline nmt_category nmt_state_category(nmt_region_state state)
{
    return (nmt_category)((state & NMT_STATE_CATEGORY) >> NMT_STATE_CATEGORY_SHIFT);
}

static inline nmt_region_state nmt_state_with_category(nmt_region_state state, uint32_t number)
{
    return (state & ~NMT_STATE_CATEGORY) | (uint64_t)number << NMT_STATE_CATEGORY_SHIFT;
}

static inline nmt_region_use nmt_state_use(nmt_region_state state)
{
    return (nmt_region_use)((state & NMT_STATE_OWNER) >> NMT_STATE_USE_SHIFT);
}

/* Its category is a number, not yet a handle. */
static inline nmt_region nmt_region_from_state(uint64_t start, uint64_t end, nmt_region_state state)
{
    return (nmt_region){
        .base = start,
        .bytes = end - start,
        .category = nmt_state_category(state),
        .use = nmt_state_use(state),
        .reserved_by = nmt_state_stack(state),
        .committed_by = (nmt_ticket)(state >> NMT_STATE_COMMIT_SHIFT),
    };
}

/* Names one life of one node; 0 names none:
 *
 *   63 .. 32     31 .. 8        7 .. 4         3 .. 0
 *   generation   offset / 256   slots in use   height; a leaf's is 0 */
typedef uint64_t nmt_node_ref;

#define NMT_NODE_SLOTS  15
#define NMT_NODE_BYTES  256
#define NMT_TREE_LEVELS 10
#define NMT_NO_KEY      UINT64_MAX /* fills the unused slots, and is the end of every space */

static inline uint32_t nmt_ref_offset(nmt_node_ref ref)
{
    return (uint32_t)ref & ~(uint32_t)(NMT_NODE_BYTES - 1);
}

static inline unsigned nmt_ref_count(nmt_node_ref ref)
{
    return (unsigned)ref >> 4 & 15;
}

static inline unsigned nmt_ref_height(nmt_node_ref ref)
{
    return (unsigned)ref & 15;
}

/* In a leaf, a boundary: the state that holds from key up to the next key. Elsewhere, a child and
 * the lowest key under it. */
struct nmt_tree_slot {
    _Alignas(16) uint64_t key;
    uint64_t value;
};

/* NMT_TABLE_REGION_NODES. A writer that reuses a node changes self first. So a reader who finds
 * self equal to the reference that led there, after copying the slots, has the right slots. */
struct nmt_tree_node {
    _Alignas(NMT_NODE_BYTES) _Atomic nmt_node_ref self;
    uint32_t next;                /* private: the next unused or retired node */
    _Atomic uint32_t next_bundle; /* private */
    struct nmt_tree_slot slots[NMT_NODE_SLOTS];
};

/* NMT_TABLE_REGION_SPACES, by nmt_space. All but the first are in use only if name is set. */
struct nmt_space_record {
    _Alignas(64) _Atomic nmt_node_ref root;
    _Atomic uint32_t name;               /* text */
    _Atomic uint64_t hold_back_until_ns; /* private: see region/backoff.h */
};

/* NMT_TABLE_REGION_TOTALS: one owner's totals in one space. With NMT_NO_STACK it is a category's,
 * and includes the category's sites and descendants. In use if key is set. A key may recur, in
 * records that stay zero. A total may be negative while changes are in flight. */
struct nmt_region_total {
    _Alignas(64) _Atomic uint64_t key;
    _Atomic int64_t reserved_bytes, committed_bytes, peak_committed_bytes;
};

static inline uint64_t nmt_total_key(nmt_space space, nmt_region_state state)
{
    return (uint64_t)space << NMT_STATE_OWNER_BITS | (state & NMT_STATE_OWNER);
}

static inline nmt_space nmt_total_key_space(uint64_t key)
{
    return (nmt_space)(key >> NMT_STATE_OWNER_BITS);
}

/* The counters are no instant, so this restores 0 <= committed <= reserved and committed <= peak.
 */
static inline nmt_region_totals nmt_total_figures(const struct nmt_region_total *total)
{
    int64_t committed = nmt_load(&total->committed_bytes);
    int64_t reserved = nmt_load(&total->reserved_bytes);
    int64_t peak = nmt_load(&total->peak_committed_bytes);
    reserved = NMT_MAX(reserved, 0);
    committed = NMT_MIN(NMT_MAX(committed, 0), reserved);
    return (nmt_region_totals){(uint64_t)reserved, (uint64_t)committed,
                               (uint64_t)NMT_MAX(peak, committed)};
}

/* NMT_TABLE_THREAD_STACKS. In use while generation is odd; the rest changes only while it is even.
 */
struct nmt_stack_record {
    _Alignas(64) _Atomic uint32_t generation;
    _Atomic uint32_t next_unused; /* private */
    struct nmt_stack_facts {
        uint64_t base, bytes;
        nmt_region_state owner;
        uint32_t form; /* nmt_stack_form */
        uint32_t tid;  /* 0 unless the shim recorded it */
    } facts;
    /* Private: what a thread that the shim is starting is to run. */
    void *routine, *argument;
    bool is_unfiltered; /* by seccomp */
};

#endif
