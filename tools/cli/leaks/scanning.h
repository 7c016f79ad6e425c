/* A scan under way, as its parts share it. In the order in which they work:
 *
 *   modules.c  what is loaded; before the stop
 *   scan.c     stops the process, and has it copied if that is safe
 *   index.c, graph.c   the blocks, and the pointers between them
 *   stacks.c   which part of each stack is in use
 *   roots.c    the pointers from all other memory; with chunks.c and kernel.c
 *   search.c   what the roots reach, and how the rest hangs together
 *   verdict.c  the figures and notes for the snapshot */
#ifndef NMT_CLI_LEAKS_SCANNING_H
#define NMT_CLI_LEAKS_SCANNING_H

#include "leaks/graph.h"
#include "leaks/modules.h"
#include "leaks/pointers.h"
#include "leaks/scan.h"
#include "leaks/threads.h"
#include "report/ledger/memory.h"

/* A block is said to be held by the first kind that reaches it. */
enum leak_root_kind {
    LEAK_ROOT_STATIC_DATA,
    LEAK_ROOT_THREAD_LOCAL,
    LEAK_ROOT_STACK,
    LEAK_ROOT_REGISTERS,
    LEAK_ROOT_REGION,
    LEAK_ROOT_KERNEL,
    LEAK_ROOT_NMT, /* for the program: a callback's context, or the argument of a new thread */
    LEAK_ROOT_OTHER_MEMORY,
    LEAK_ROOT_UNSEEN_BLOCK,
    LEAK_ROOT_KINDS,

    /* Memory that is no root. */
    LEAK_ALLOCATORS_MEMORY = LEAK_ROOT_KINDS,
    LEAK_GLIBC_HEAP,
    LEAK_UNUSED_MEMORY,
};

/* Memory of one kind. */
struct leak_span {
    uint64_t start, end;
    enum leak_root_kind kind;
    uint32_t owner; /* the index of a thread, or the ticket of a region's stack */
};

typedef NMT_ARRAY(struct leak_span) leak_spans;

/* The first pointer to a block that a root was found to have. */
struct leak_seed {
    uint64_t address; /* where it lies, if in memory */
    uint32_t block, owner;
    enum leak_root_kind kind;
};

#define LEAK_SEEDED (UINT32_C(1) << 30) /* in a node's first mark */

struct leak_scan {
    struct leak_request request;
    struct nmt_ledger_header header; /* as it was during the stop */
    struct leak_modules modules;
    struct leak_threads threads;
    struct leak_memory memory;
    struct leak_graph graph;
    struct unwinding *unwinding; /* see stacks.c */

    leak_spans unused, stacks; /* each by address */
    /* Values that may be the addresses of blocks which are not yet, or no longer, in the table. */
    leak_words blocks_in_flight;
    NMT_ARRAY(struct leak_seed) seeds;
    struct leak_seed seeding; /* has the kind and the owner of the root that is being read */
    struct leak_pointers pointers;
    NMT_ARRAY(int) epoll_descriptors, file_descriptors;
    leak_words kernel_words;

    bool uses_glibc; /* for malloc() */
    bool has_unseen_blocks;
    const char *async_io; /* the name of a kernel interface that holds pointers; or NULL */
    bool out_of_memory;
};

#define leak_scan_push(scan, array, ...)                                                           \
    ((void)((scan)->out_of_memory |= !nmt_array_push(array, __VA_ARGS__)))

/* stacks.c */
bool leak_stacks_prepare(struct leak_scan *scan);
/* A thread that can make the copy, or NULL. */
struct leak_thread *leak_stacks_choose_lender(struct leak_scan *scan);
/* These two fill unused, stacks and blocks_in_flight. For a thread that is inside exit(), the first
 * also puts the registers that its callers saved in the place of its vector words. */
void leak_stacks_survey_threads(struct leak_scan *scan);
void leak_stacks_survey_ended(struct leak_scan *scan, struct nmt_range stack);

/* kernel.c. Each call adds what the kernel holds at that moment. Listing can take long. */
void leak_kernel_list(struct leak_scan *scan, pid_t live_thread);
void leak_kernel_read(struct leak_scan *scan, pid_t live_thread);
/* Whether a device may be writing to the memory of the stopped process. */
bool leak_kernel_has_direct_io(const struct leak_scan *scan, pid_t live_thread);

/* chunks.c: visits the memory in a heap of glibc's that is neither a known block nor surely free.
 */
void leak_each_unseen_chunk(struct leak_scan *scan, struct nmt_range heap,
                            void (*visit)(struct leak_scan *scan, struct nmt_range range));

/* roots.c: fills seeds. False if nmt's tables cannot be read. */
bool leak_roots_find(struct leak_scan *scan, struct nmt_memory_reader *tables);

#endif
