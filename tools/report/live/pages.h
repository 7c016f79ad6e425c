/* The pages of a live process: which are resident, and what those hold. Nothing here faults a page
 * in, stops the process, or gives it a copy of a page that it shares. */
#ifndef NMT_REPORT_LIVE_PAGES_H
#define NMT_REPORT_LIVE_PAGES_H

#include "os/os.h"

#include <sys/types.h>

struct nmt_pages {
    int pagemap;
    int memory;       /* -1 without the permission to trace the process */
    bool cannot_scan; /* the kernel is older than 6.7 */
    bool swaps_in;    /* set it to have nmt_pages_read() fetch what is swapped out */
};

/* False, with errno set, if there is no pagemap to read. */
bool nmt_pages_open(struct nmt_pages *pages, pid_t live_thread);
void nmt_pages_close(struct nmt_pages *pages);

enum nmt_page_kind {
    /* Memory that was only ever read is the kernel's zero page, and is not resident. An old kernel
     * shows that like any shared page, so it is told apart only with the second kind, which is for
     * a range that is known to share no other. */
    NMT_PAGE_RESIDENT,
    NMT_PAGE_RESIDENT_UNSHARED,
    NMT_PAGE_EXCLUSIVE, /* resident, and mapped by no other process */
    NMT_PAGE_SWAPPED,
    NMT_PAGE_TOUCHED,   /* present or swapped */
    NMT_PAGE_WITH_DATA, /* the same, quickly: it may lack zero pages, and have guards */
    NMT_PAGE_GUARD,     /* marked by MADV_GUARD_INSTALL */
};

/* Passes each run of such pages, cut to the range, until visit returns false. Runs come in order,
 * and may adjoin. Returns false if visit did, or the process has gone. */
bool nmt_pages_visit(struct nmt_pages *pages, struct nmt_range range, enum nmt_page_kind kind,
                     bool (*visit)(void *context, struct nmt_range run), void *context);

uint64_t nmt_pages_bytes(struct nmt_pages *pages, struct nmt_range range, enum nmt_page_kind kind);

/* Copies what is resident, and zeros for the rest. False if any of that is swapped out, or cannot
 * be read. */
bool nmt_pages_read(struct nmt_pages *pages, uintptr_t address, void *out, size_t bytes);

#endif
