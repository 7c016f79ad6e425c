/* The ledger: everything that a report needs, as tables of records that name each other by number.
 *
 * The tracker keeps the tables in private memory and copies each change to a shared file, which it
 * never reads. A reader may take them from either place: see storage.h.
 *
 * Rules for readers:
 * - Use pread(): a mapped read of a hole can raise SIGBUS. Trust no byte.
 * - Tables are handed out in batches, so skip records that are not (yet) marked as in use.
 * - One read sees its bytes in no order. A record is whole if an earlier read found it in use.
 * - Read referrers before what they refer to (cells, sites, frames, modules, text), taking each
 *   table's length afresh: a record is complete before anything names it.
 * - Sums over threads are no instant: a free can be seen before its allocation. Clamp at zero.
 * - A table may end early in the file (NMT_LEDGER_TRUNCATED); the rest reads as zeros. */
#ifndef NMT_LEDGER_LAYOUT_H
#define NMT_LEDGER_LAYOUT_H

#include "base/compiler.h"
#include "base/hash.h"
#include "os/os.h"

#include <nmt/thread.h>

#define NMT_LEDGER_MAGIC   UINT64_C(0x726764656c746d6e) /* "nmtledgr" */
#define NMT_LEDGER_VERSION 4
/* A ledger is NMT_DIR/PID-PIDNAMESPACE-STARTTICKS.ledger, so exec replaces its predecessor's.
 * Its process holds a flock() on it for as long as it lives. */
#define NMT_LEDGER_SUFFIX ".ledger"

enum nmt_table {
    NMT_TABLE_HEADER,     /* one nmt_ledger_header */
    NMT_TABLE_TEXT,       /* NUL-terminated strings, named by offset; 0 is "". Also the census. */
    NMT_TABLE_CATEGORIES, /* nmt_category_record, by nmt_category */
    NMT_TABLE_ACCOUNTS,   /* nmt_account_record */
    NMT_TABLE_THREADS,    /* nmt_thread_record */
    NMT_TABLE_SITES,      /* nmt_site_record, by ticket - NMT_FIRST_SITE */
    NMT_TABLE_CELLS,      /* nmt_cell */
    NMT_TABLE_FRAMES,     /* uint32_t words: see nmt_frame_outwards() */
    NMT_TABLE_MODULES,    /* nmt_module */
    NMT_TABLE_REGION_SPACES,
    NMT_TABLE_REGION_NODES,
    NMT_TABLE_REGION_TOTALS,
    NMT_TABLE_THREAD_STACKS,
    NMT_TABLE_TRANSIENTS, /* nmt_category_record, by number - NMT_MAX_CATEGORIES */
    NMT_LEDGER_TABLES,
};

static inline bool nmt_table_holds_stacks(unsigned table)
{
    return table == NMT_TABLE_SITES || table == NMT_TABLE_CELLS || table == NMT_TABLE_FRAMES;
}

/* What nmt lost or could not match. Every report prints those that are not zero. */
enum nmt_loss {
    NMT_LOSS_UNMATCHED_FREES,    /* frees of blocks that were never recorded */
    NMT_LOSS_UNSEEN_FREES,       /* recorded blocks whose address was handed out again */
    NMT_LOSS_UNINDEXED_BLOCKS,   /* counted, but with no room to note them: they stay live */
    NMT_LOSS_SHORTENED_STACKS,   /* stacks cut for lack of room */
    NMT_LOSS_DROPPED_STACKS,     /* operations counted by category alone for lack of room */
    NMT_LOSS_DROPPED_CATEGORIES, /* operations counted in the totals alone for lack of room */
    NMT_LOSS_BAD_CALLS,          /* API calls with an argument that makes no sense */
    NMT_LOSS_REGION_ANOMALIES,   /* region operations that met the unexpected */
    NMT_LOSS_REGION_FAILURES,    /* region operations dropped for lack of room */
    NMT_LOSS_KINDS,
};

enum nmt_ledger_flag {
    NMT_LEDGER_PRELOADED = 1 << 0,
    NMT_LEDGER_HEAP_HIDDEN = 1 << 1, /* malloc is defined ahead of the shim, and not followed */
    NMT_LEDGER_STACKLESS = 1 << 2,   /* some memory has no site: categories exceed their sites */
    NMT_LEDGER_TRUNCATED = 1 << 3,   /* the file could not grow; newer records are missing */
    NMT_LEDGER_FORKED = 1 << 4,      /* its live memory was inherited from parent_pid */
    NMT_LEDGER_EXITED = 1 << 5,      /* the process ended by its own choice */
    NMT_LEDGER_ATTACHED = 1 << 6,    /* tracking began in mid-run, at started_unix_ns */
    NMT_LEDGER_CAPPED = 1 << 7,      /* stacks were shortened to stay within NMT_MEMORY */
    NMT_LEDGER_REPLACED = 1 << 8,    /* it exited by exec: its process may run another program */
    NMT_LEDGER_SAMPLED = 1 << 9, /* it has been at the sampled level: some sites may be samples */
    NMT_LEDGER_COUNTS_INHERITED =
        1 << 10, /* forked, and it tells what it inherited from what is its own */
};

/* Tells builds apart by their program headers, which are the same in a file and in memory. */
static inline uint64_t nmt_module_key(const void *program_headers, size_t bytes)
{
    return nmt_hash_bytes(0, program_headers, bytes);
}

/* Ever-growing totals with one writer at a time. live = allocated - freed, which in one tally may
 * be negative, since blocks are freed by other threads. */
struct nmt_tally {
    _Atomic uint64_t allocated_bytes, allocated_blocks;
    _Atomic uint64_t freed_bytes, freed_blocks;
    /* The live bytes at the header's peak_mark, provided that the peak_mark of the record that
     * holds this tally equals it. Otherwise nothing has changed since: use the live bytes. */
    _Atomic int64_t at_peak_bytes;
};

struct nmt_ledger_header {
    uint64_t magic; /* written last */
    uint32_t version;
    _Atomic uint32_t flags;
    struct nmt_ledger_table {
        /* A child may leave the stacks that it inherited behind: its records begin here. */
        uint32_t first_byte;
        _Atomic uint32_t used_bytes;
    } tables[NMT_LEDGER_TABLES];

    uint32_t pid, parent_pid;            /* as the process's own PID namespace sees them */
    uint64_t pid_namespace, start_ticks; /* as in struct nmt_os_identity */
    uint64_t parent_namespace;           /* in which parent_pid holds */
    /* Written by an `nmt` command that saw the process alive from another namespace.
     */
    struct nmt_sighting {
        uint64_t pid_namespace;    /* the reader's */
        uint32_t pid;              /* in that */
        uint32_t parent_pid;       /* in the next */
        uint64_t parent_namespace; /* the parent's own */
    } sighting;
    uint64_t address, directory_address; /* in the process: of this, and of its segments' list */
    _Atomic uint64_t started_unix_ns;
    _Atomic uint64_t ended_unix_ns; /* 0 unless it has exited and the file is kept */
    /* The same in all processes that forks alone lead to from one start of a program. */
    uint64_t family;
    /* With NMT_LEDGER_COUNTS_INHERITED, a ticket is inherited unless it is of this bank, or from
     * this site up. */
    uint32_t ticket_bank, first_own_site;
    uint32_t executable;        /* text */
    uint32_t command;           /* text: the arguments, joined by spaces */
    _Atomic uint32_t title;     /* text: what a child had made of those by its exit */
    _Atomic uint32_t allocator; /* text: the path of the module that implements malloc */
    _Atomic uint32_t level;     /* nmt_level */
    _Atomic uint32_t depth;
    uint32_t sample_bytes;    /* NMT_SAMPLE */
    uint32_t folder;          /* text: NMT_DIR */
    _Atomic uint32_t is_kept; /* the file is to outlive an exit */
    /* Private: the phase of making the file. Unless it is 0, a child's totals start afresh. */
    _Atomic uint32_t publishing;
    /* Text: a line for each module whose embedded allocator has a plan. It holds nmt_module_key()
     * in decimal and, unless all of its blocks are counted, a space and a sentence for reports. */
    _Atomic uint32_t embedded_allocators;
    _Atomic uint32_t census; /* in the text: its newest chunk, or 0 */

    _Atomic int64_t peak_bytes; /* roughly, of the heap or of committed regions: for pruning */
    _Atomic uint32_t peak_mark; /* counts the moments at which the heap set a new record, by 0.8% */
    /* A child that nmt did not see may write to the file, so the process's memory is the truth. */
    uint32_t may_miss_forks;
    _Atomic uint64_t own_bytes; /* private memory that nmt uses, without the file */
    uint64_t own_bytes_at_fork;
    _Atomic uint64_t losses[NMT_LOSS_KINDS];
    struct nmt_tally unassigned; /* belongs to NMT_ALL, beside its accounts */

    /* In the process, for a reader of live blocks: of nmt_heap_blocks, nmt_newest_pool_table and
     * nmt_stub_chunks. */
    uint64_t heap_blocks_address, pools_address, stubs_address;
    /* Private: the thread pointer of the thread that waits for a scan for leaks as it exits. */
    uint64_t exiting_thread;
};

/* A category's number is below this if it is named, and then equals its handle. Higher numbers are
 * those of transients: the short-lived categories, whose records are reused. */
#define NMT_MAX_CATEGORIES     8192
#define NMT_CATEGORY_BITS      17
#define NMT_CATEGORY_NUMBERS   (1u << NMT_CATEGORY_BITS)
#define NMT_MAX_CATEGORY_DEPTH 255

/* A named one is in use if path is set; the root's is "". Its parent's number is lower than its
 * own, and nmt_peak_bytes(), in sums.h, completes its peak with what is not settled yet.
 *
 * A transient is open if handle is set, which is written last. Its record and text are one life's
 * only if the handle is the same before and after they are read. Its blocks also count as those of
 * its nearest named ancestor. */
struct nmt_category_record {
    _Alignas(64) _Atomic nmt_category handle;
    _Atomic uint32_t path; /* text */
    uint32_t number, parent;
    uint16_t named;     /* the nearest, from here up */
    uint8_t depth;      /* the root's is 0 */
    uint8_t name_start; /* in a transient's path */
    uint16_t path_capacity;
    _Atomic uint16_t first_child;      /* private, as are the next five */
    struct nmt_category_record *above; /* the parent; NULL for the root */
    struct nmt_budget_state *_Atomic budget;
    _Atomic nmt_ticket stub;
    _Atomic uint32_t writer; /* the shard that may count in own */
    uint16_t next_sibling;
    _Atomic int64_t ceiling_bytes; /* unless 0, a hard budget has kept live bytes within this */

    /* These include the descendants. */
    _Alignas(64) _Atomic int64_t settled_bytes; /* live, as far as shards have told it */
    _Atomic int64_t peak_bytes;
    _Atomic int64_t arenas, arena_bytes, arena_peak_bytes;
    _Atomic int64_t taken_bytes, inner_bytes; /* private: see budget/credit.h and heap/arena.h */
    _Atomic uint32_t holds, stub_users;       /* private: see thread/transient.h and stub.h */

    _Atomic uint64_t refusals, refusing_bytes; /* by its hard budget, and that budget at the last */
    union {
        /* A transient's blocks, with its descendants', are the sum of these. own has the
         * at_peak_bytes of both. */
        struct {
            _Alignas(16) struct nmt_tally own;
            _Atomic uint32_t peak_mark;
            _Atomic uint32_t next_unused;
            struct nmt_tally shared;
            _Atomic uint64_t family; /* private: its handle, above its count of open children */
            _Atomic uint64_t bytes_at_fork, blocks_at_fork;
        };
        /* A named one's. */
        struct {
            _Atomic uint64_t closed_refusals; /* by the transients that it was nearest to */
            _Atomic int64_t arena_bytes_at_fork;
            /* Without the descendants. Allocated is what was live at the fork. Freed is the part of
             * that which had no site; the cells of the inherited sites have the rest. */
            struct nmt_tally inherited;
            _Atomic uint32_t inherited_peak_mark;
            atomic_bool is_being_summed; /* private, as is the rest: see category_sum.c */
            struct nmt_account *_Atomic arrivals, *listed;
            nmt_thread_totals folded;
        };
    };
};

#define NMT_MAX_SHARDS (UINT32_MAX / NMT_MAX_CATEGORIES)
/* The most that a streak lets live bytes rise, and fall. */
#define NMT_STREAK_BYTES (16 << 10)
#define NMT_NO_FREE_YET  INT32_MAX

/* One shard's heap totals for one category, without its descendants. In use if owner is set. */
struct nmt_account_record {
    _Alignas(64) struct nmt_tally tally;
    /* With the descendants: the most that this shard has had live beyond what it has settled. */
    _Atomic int64_t rise_bytes;
    /* Unless the second is NMT_NO_FREE_YET, a streak is under way here, and the first less the
     * second is the most that the tally has had live during it, modulo 2^32. */
    _Atomic uint32_t streak_top_bytes;
    _Atomic int32_t least_room_bytes;
    _Atomic uint32_t peak_mark;
    _Atomic uint32_t owner; /* the shard's number times NMT_MAX_CATEGORIES, plus the category */
};

_Static_assert(sizeof(struct nmt_category_record) == 256 && sizeof(struct nmt_account_record) == 64,
               "no record straddles two segments");

enum nmt_thread_state {
    NMT_THREAD_UNUSED,
    NMT_THREAD_RUNNING, /* its totals are those of its shard's accounts, less tally */
    NMT_THREAD_EXITED,  /* tally sums the threads that ended under this name */
};

/* What NMT_ALL holds beyond all of these was done by threads while they exited, or in signal
 * handlers that interrupted nmt. */
struct nmt_thread_record {
    _Alignas(128) _Atomic uint32_t state;
    _Atomic uint32_t tid;          /* running */
    uint32_t shard;                /* running: its number */
    _Atomic uint32_t exited_count; /* exited */
    _Atomic uint64_t name[2];      /* up to 15 bytes and a NUL */
    struct nmt_tally tally;
};

/* A ticket below NMT_FIRST_SITE names a category, and has no stack. Those come in banks, and a fork
 * child goes on to the next bank, so that a free tells an inherited block at no cost to any other.
 * The upper half of a bank is not used. A ticket from NMT_FIRST_STUB up is never in the ledger: see
 * thread/stub.h. */
#define NMT_TICKET_BANKS 8
#define NMT_BANK_TICKETS (2 * NMT_MAX_CATEGORIES)
#define NMT_FIRST_SITE   (NMT_TICKET_BANKS * NMT_BANK_TICKETS)
#define NMT_TICKET_BITS  22
#define NMT_FIRST_STUB   (1u << NMT_TICKET_BITS)
/* What nmt_charge() returns while tracking is off. */
#define NMT_UNTRACKED_TICKET (NMT_FIRST_SITE - 1)
#define NMT_MAX_SITES        (NMT_FIRST_STUB - NMT_FIRST_SITE)

/* For a ticket below NMT_FIRST_SITE, of any bank. */
static inline nmt_category nmt_category_of_ticket(nmt_ticket ticket)
{
    return (ticket - 1) % NMT_BANK_TICKETS;
}

/* For a ticket below NMT_FIRST_STUB. */
static inline bool nmt_ticket_is_inherited(const struct nmt_ledger_header *header,
                                           nmt_ticket ticket)
{
    return (nmt_load(&header->flags) & NMT_LEDGER_COUNTS_INHERITED) != 0 &&
           (ticket < NMT_FIRST_SITE ? ticket / NMT_BANK_TICKETS != header->ticket_bank
                                    : ticket < header->first_own_site);
}

/* What a site is: a category and a stack. */
union nmt_site_facts {
    struct {
        uint32_t category : 13;
        uint32_t depth : 10;
        uint32_t end : 2;        /* enum nmt_stack_end, from arch/stack.h */
        uint32_t size_class : 7; /* of the sampled blocks that it counts, or 0: see sampling.h */
        uint32_t stack : 31;  /* the index in NMT_TABLE_FRAMES of the innermost of depth frames */
        uint32_t is_full : 1; /* in a cell: it has no room to count temporary blocks */
    };
    _Atomic uint64_t word;
};

/* Most sites are used little and by one thread, so a site has a narrow tally for the shard that
 * made it. Its totals are the sum of that and of the cells that name it. In use if facts is set. */
struct nmt_site_record {
    /* From the top, the first holds bytes plus blocks, and then blocks. The second holds bytes plus
     * 512 times blocks, the temporary blocks, and all blocks. So a word's top bit tells if any of
     * its fields is full. */
    _Alignas(32) _Atomic uint64_t allocated;
    _Atomic uint64_t freed;
    _Atomic int32_t at_peak_bytes;
    _Atomic uint32_t mark_and_owner; /* a peak mark, above 16 bits that name the shard */
    union nmt_site_facts facts;
};

enum {
    NMT_FREED_COUNT_BITS = 18, /* of each count in a site's freed */
    NMT_FREED_BYTES_BITS = 63 - 2 * NMT_FREED_COUNT_BITS,
    NMT_FREED_BLOCK_WEIGHT = 1 << (NMT_FREED_BYTES_BITS - NMT_FREED_COUNT_BITS),
    NMT_CELL_TEMPORARIES_SHIFT = 23, /* in the word of a cell's facts */
};

/* A full tally for a site, with one writer at a time. In use if ticket is set. A site that lies
 * before the first_byte of NMT_TABLE_SITES has its facts in one of its cells; all other cells have
 * only the category and a depth of 0, and count temporary blocks in the bits above those. */
struct nmt_cell {
    _Alignas(64) struct nmt_tally tally;
    _Atomic uint32_t peak_mark;
    _Atomic uint32_t ticket;
    union nmt_site_facts facts;
    /* Private, as numbers of cells. */
    uint32_t older;        /* of the same site */
    _Atomic uint32_t link; /* the next idle one; or this one, while a shard holds it */
};

_Static_assert(sizeof(struct nmt_site_record) == 32 && sizeof(struct nmt_cell) == 64 &&
                   NMT_MAX_CATEGORIES == 1 << 13,
               "the records are full");

/* The size range of a block is the number of bits in its size. */
#define NMT_SIZE_RANGES 64

static inline unsigned nmt_size_range(uint64_t bytes)
{
    return 63 - (unsigned)__builtin_clzll(bytes << 1 | 1);
}

static inline uint64_t nmt_range_least_bytes(unsigned range)
{
    return (UINT64_C(1) << range) / 2;
}

#define NMT_CENSUS_CHUNK_COUNTS 42

/* The census counts the blocks that were live at the exit, by ticket and size range. It leaves out
 * one range of each site, which is most often the only one: those blocks are the rest of its tally.
 */
struct nmt_census_chunk {
    uint32_t older; /* a lower offset, or 0 */
    uint32_t count;
    struct nmt_census_count {
        nmt_ticket ticket;
        uint32_t range;
        uint64_t bytes, blocks;
    } counts[NMT_CENSUS_CHUNK_COUNTS];
};

/* A word of NMT_TABLE_FRAMES from this up is a link: this plus an index. No code is as high. */
#define NMT_FRAME_LINK UINT32_C(0xf0000000)

/* Any other word is a frame's code. The next frame outwards is the word before, or where that links
 * to. Indexes only fall, so a damaged link gives UINT32_MAX. */
static inline uint32_t nmt_frame_outwards(uint32_t index, uint32_t word_before)
{
    uint32_t next = word_before >= NMT_FRAME_LINK ? word_before - NMT_FRAME_LINK : index - 1;
    return next < index ? next : UINT32_MAX;
}

enum nmt_module_kind {
    NMT_MODULE_ELF = 1,
    NMT_MODULE_ANONYMOUS, /* a window of code that belongs to no file: see the perf map */
    NMT_MODULE_NAMED,     /* generated code that was registered; path is its name */
};

/* A frame is a 32-bit code: first_code plus the return address's offset in its module. It outlives
 * the module and is the same wherever the module is loaded. The address to look up is one less.
 * A code that lies in no module is unknown.
 * In use if kind is set. */
struct nmt_module {
    _Alignas(128) _Atomic uint32_t kind;
    uint32_t path; /* text */
    uint32_t first_code, code_bytes;
    uint64_t file_address;                 /* first_code as a virtual address in the ELF file */
    _Atomic uint64_t address;              /* first_code in the process, when last loaded */
    uint64_t file_bytes, modified_unix_ns; /* set where there is no build id */
    uint32_t build_id_bytes;
    uint8_t build_id[32];
};

#endif
