/* The part of os.h that costs Linux nothing. Each OS's traits.h has the same names. */
#ifndef NMT_OS_LINUX_TRAITS_H
#define NMT_OS_LINUX_TRAITS_H

/* A multiple of every nmt_os_window_bytes() that the system may have. */
#ifdef __x86_64__
#define NMT_OS_MAX_PAGE_BYTES (4u << 10)
#else
#define NMT_OS_MAX_PAGE_BYTES (64u << 10)
#endif

/* A window on a file begins and ends at multiples of this. */
#define nmt_os_window_bytes() nmt_os_page_bytes()
/* Unless 0, windows cannot replace our pages, and lie this far above them. */
#define NMT_OS_WINDOW_DISTANCE 0

/* Whether pages cost from their commit on, and not from their first use. */
#define NMT_OS_CHARGES_COMMITS false
/* As nmt_os_map(), but no byte may be touched before its commit, which can be repeated. */
#define nmt_os_reserve(bytes) nmt_os_map(bytes)

static inline bool nmt_os_commit(void *start, size_t bytes)
{
    (void)start, (void)bytes;
    return true;
}

/* To the end of the block, keeps the error that the system has beside errno. */
#define NMT_KEEP_LAST_ERROR() ((void)0)

/* The readable part of the stack that the thread or its fiber is on, if that can be had for free.
 */
#define NMT_OS_TRACKS_STACKS false

static inline struct nmt_range nmt_os_current_stack(void)
{
    return (struct nmt_range){0, 0};
}

/* What a callee may use of its caller's frame, above the return address. */
#define NMT_OS_HOME_SPACE_BYTES 0

/* This thread's id, if threads can be killed at any instruction while the process goes on;
 * otherwise 0. */
static inline uint32_t nmt_os_killable_thread(void)
{
    return 0;
}

/* Has the function called for each module that is about to be unloaded, if the loader can tell. */
#define NMT_OS_TELLS_UNLOADS false

static inline void nmt_os_watch_unloads(void (*function)(void))
{
    (void)function;
}

#endif
