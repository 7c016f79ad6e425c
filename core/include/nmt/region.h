/* Virtual memory regions, further address spaces, and thread stacks.
 *
 * These calls only record: the caller maps, and the addresses need not be accessible. Record a
 * mapping after making it and a release before making it, since another thread may be handed the
 * same addresses at once.
 *
 * A change applies to each byte of its range, whatever reservations that spans, and takes effect
 * at one instant. Equal neighbours merge. A change that meets the unexpected still succeeds, and
 * reports count it as an anomaly. Every change returns:
 *   NMT_OK       also for an empty range, and while tracking is off: these record nothing
 *   NMT_EINVAL   a range wraps round the address space, or the category or space is unknown
 *   NMT_ENOMEM   nmt has no room for its records; reports count this
 *   NMT_EBUDGET  it would put more committed bytes in a category than a hard budget allows
 * After an error nothing has changed. Queries return NMT_EOFF while tracking is off. */
#ifndef NMT_REGION_H
#define NMT_REGION_H

#include <nmt/base.h>

typedef enum nmt_region_use {
    NMT_REGION_PROGRAM,      /* counted in its category */
    NMT_REGION_ALLOCATOR,    /* malloc's own mapping: counted apart, since its blocks count */
    NMT_REGION_THREAD_STACK, /* counted with the thread stacks */
} nmt_region_use;

/* A longest run of addresses with the same category, use and stacks. */
typedef struct nmt_region {
    uint64_t base, bytes;
    nmt_category category;
    nmt_region_use use;
    nmt_ticket reserved_by;  /* equal for equal call stacks */
    nmt_ticket committed_by; /* likewise; NMT_NO_TICKET if it is not committed */
} nmt_region;

/* Gives the range to category and the calling stack, uncommitted. Overlap is an anomaly. */
NMT_API nmt_status nmt_region_reserve(nmt_category category, const void *base, size_t bytes);
NMT_API nmt_status nmt_region_reserve_and_commit(nmt_category category, const void *base,
                                                 size_t bytes);

/* Keeps the owners and notes the calling stack. Free addresses are an anomaly, and are reserved
 * for the thread's current category. */
NMT_API nmt_status nmt_region_commit(const void *base, size_t bytes);

/* These skip free addresses, which are an anomaly. */
NMT_API nmt_status nmt_region_uncommit(const void *base, size_t bytes);
NMT_API nmt_status nmt_region_release(const void *base, size_t bytes);
/* Changes the category and keeps the stacks. */
NMT_API nmt_status nmt_region_retag(nmt_category category, const void *base, size_t bytes);
/* Moves regions with their owners and commits. The ranges may overlap. Landing on a region that is
 * not itself moving replaces it, and is an anomaly. */
NMT_API nmt_status nmt_region_move(const void *from, const void *to, size_t bytes);

/* The region that holds address, or NMT_ENOENT.
 * Progress: wait-free, but lock-free for a region of a short-lived category. */
NMT_API nmt_status nmt_region_find(const void *address, nmt_region *out);

/* An address space: the process's own, or one that it names, such as a file by offset or a GPU's
 * heap. Only the process's own counts in nmt_category_stats(). */
typedef uint32_t nmt_space;
#define NMT_PROCESS_SPACE        ((nmt_space)0)
#define NMT_NO_SPACE             ((nmt_space)UINT32_MAX)
#define NMT_MAX_SPACES           4096
#define NMT_MAX_SPACE_NAME_BYTES 4095

/* Finds or makes the space with this name. NMT_NO_SPACE if the name is null, empty or too long, or
 * if there is no room. */
NMT_API nmt_space nmt_space_get(const char *name);

/* As above, in any space. */
NMT_API nmt_status nmt_space_reserve(nmt_space space, nmt_category category, uint64_t base,
                                     uint64_t bytes);
NMT_API nmt_status nmt_space_reserve_and_commit(nmt_space space, nmt_category category,
                                                uint64_t base, uint64_t bytes);
NMT_API nmt_status nmt_space_commit(nmt_space space, uint64_t base, uint64_t bytes);
NMT_API nmt_status nmt_space_uncommit(nmt_space space, uint64_t base, uint64_t bytes);
NMT_API nmt_status nmt_space_release(nmt_space space, uint64_t base, uint64_t bytes);
NMT_API nmt_status nmt_space_retag(nmt_space space, nmt_category category, uint64_t base,
                                   uint64_t bytes);
NMT_API nmt_status nmt_space_move(nmt_space space, uint64_t from, uint64_t to, uint64_t bytes);
NMT_API nmt_status nmt_space_find(nmt_space space, uint64_t address, nmt_region *out);

/* Copies the regions that end above from, in address order and as they all were at one instant,
 * until out is full. Sets *count to how many it copied.
 * Progress: wait-free, but lock-free for a region of a short-lived category. */
NMT_API nmt_status nmt_space_list(nmt_space space, uint64_t from, nmt_region *out, size_t capacity,
                                  size_t *count);

typedef struct nmt_region_totals {
    uint64_t reserved_bytes, committed_bytes, peak_committed_bytes;
} nmt_region_totals;

/* The totals of category, with its children, in one space. */
NMT_API nmt_status nmt_space_totals(nmt_space space, nmt_category category, nmt_region_totals *out);

/* What the regions of all spaces cost. */
typedef struct nmt_region_overhead {
    uint64_t node_bytes;    /* all that the trees have ever needed at once */
    uint64_t garbage_bytes; /* the part that holds old versions, which a thread may still read */
} nmt_region_overhead;

/* First frees all the garbage that it can. */
NMT_API nmt_status nmt_region_get_overhead(nmt_region_overhead *out);

/* Thread stacks are totalled apart from the categories, by the call stack that recorded them.
 * libnmt-preload.so records those of the main thread, pthread_create() and thrd_create(). */
typedef enum nmt_stack_form {
    NMT_STACK_REGION,  /* a mapping of its own: it also appears in the address map */
    NMT_STACK_COUNTED, /* plain bytes, at any alignment */
    /* Lies inside memory that is counted already, and adds to no total but the number of threads.
     * A stack of another form becomes this if it starts or ends inside a known region or block. */
    NMT_STACK_LABEL,
} nmt_stack_form;

typedef uint64_t nmt_thread_stack;
#define NMT_NO_THREAD_STACK ((nmt_thread_stack)0)

/* base is the lowest address. Sets *out, which is NMT_NO_THREAD_STACK if nothing was recorded. */
NMT_API nmt_status nmt_thread_stack_record(nmt_category category, const void *base, size_t bytes,
                                           nmt_stack_form form, nmt_thread_stack *out);

/* Does nothing for NMT_NO_THREAD_STACK. NMT_ENOENT if the stack is unknown or already deleted. */
NMT_API nmt_status nmt_thread_stack_delete(nmt_thread_stack stack);

#include <nmt/disabled.h>

#endif
