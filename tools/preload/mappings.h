/* What the hooks of calls that map memory share. Each call can also come through syscall(). */
#ifndef NMT_PRELOAD_MAPPINGS_H
#define NMT_PRELOAD_MAPPINGS_H

#include "lookup.h"
#include "region/mappings.h"
#include "stack/fibers.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NMT_GUARD_INSTALL 102 /* MADV_GUARD_INSTALL, from Linux 6.13 */

int pkey_mprotect(void *base, size_t bytes, int protection, int key); /* NOLINT: musl lacks it */

struct nmt_origin {
    struct nmt_caller caller;
    bool is_by_number;
};

#define NMT_BY_NAME ((struct nmt_origin){NMT_CALLER(), false})

/* Above 0 while the thread is in the next library's function, which may itself use syscall(). */
extern NMT_HIDDEN NMT_THREAD_LOCAL unsigned nmt_forwarded_mappings;

static inline void nmt_note_forwarding(int step)
{
    if (nmt_os_has_tls())
        nmt_forwarded_mappings += (unsigned)step;
}

/* Passes a call on in the way that it came. may_hide says that it can leave a page unreadable. */
#define NMT_FORWARD(origin, may_hide, name, ...)                                                   \
    __extension__({                                                                                \
        if (may_hide)                                                                              \
            nmt_fibers_unmapping_begin();                                                          \
        nmt_note_forwarding(1);                                                                    \
        const long result_ = (origin).is_by_number ? NMT_NEXT(syscall)(SYS_##name, __VA_ARGS__)    \
                                                   : (long)NMT_NEXT(name)(__VA_ARGS__);            \
        nmt_note_forwarding(-1);                                                                   \
        if (may_hide)                                                                              \
            nmt_fibers_unmapping_end();                                                            \
        result_;                                                                                   \
    })

/* Sets errno as when memory has run out, and returns -1. */
long nmt_refuse_mapping(void);

/* The pages that a call covers. Empty if the kernel will refuse its arguments, and for MAP_FAILED.
 */
struct nmt_range nmt_pages(uintptr_t base, size_t bytes);
/* The same for a new mapping that may be of huge pages, and so longer than was asked. */
struct nmt_range nmt_pages_as_mapped(uintptr_t base, size_t bytes);

/* Those who call syscall() may have no thread-local storage, or that of another runtime. This takes
 * a few system calls to find out, and cannot fault. */
bool nmt_tls_is_ours(void);

/* Whether syscall() with these arguments may change what is mapped. */
NMT_INLINE bool nmt_is_mapping_number(long number, long third)
{
    return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap ||
           number == SYS_mprotect || number == SYS_pkey_mprotect || number == SYS_brk ||
           number == SYS_shmat || number == SYS_shmdt ||
           (number == SYS_madvise &&
            ((int)third == MADV_DONTFORK || (int)third == NMT_GUARD_INSTALL));
}

/* As syscall(), for one of those. It takes its own caller for the program, so jump to it. */
long nmt_map_by_number(long number, long a, long b, long c, long d, long e, long f);

/* These are in segments.c. The last is as the system call, which returns the break. */
long nmt_attach_segment(struct nmt_origin origin, int id, const void *address, int flags);
long nmt_detach_segment(struct nmt_origin origin, const void *base);
long nmt_set_break(uintptr_t end, struct nmt_caller caller);

#endif
