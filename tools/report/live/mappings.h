/* The kernel's list of a live process's mappings. */
#ifndef NMT_REPORT_LIVE_MAPPINGS_H
#define NMT_REPORT_LIVE_MAPPINGS_H

#include "report/collections.h"

#include <string.h>
#include <sys/types.h>

struct nmt_mapping {
    uint64_t start, end, file_offset;
    uint64_t device, inode; /* the second is a System V segment's id */
    char permissions[sizeof "rwxp"];
    const char *name; /* interned: a path, something like "[heap]", or "" */

    /* Only with NMT_MAPPINGS_MEASURED. */
    int64_t resident_bytes, swapped_bytes;
    /* The same, with each page divided among the processes that map it. */
    int64_t proportional_bytes, proportional_swapped_bytes;
    int64_t shared_bytes;           /* resident, and in another process too */
    int64_t anonymous_bytes;        /* resident, and not or no longer a file's */
    int64_t hugetlb_bytes;          /* which the kernel does not count as resident */
    bool no_reserve, no_huge_pages; /* MAP_NORESERVE, unless overcommit is off; MADV_NOHUGEPAGE */
    bool is_dropped_by_fork;        /* MADV_DONTFORK or MADV_WIPEONFORK */
    bool shares_writes;             /* it is shared, and its file is open for writing */
    bool is_device, has_userfaults;
};

enum nmt_mappings_depth {
    NMT_MAPPINGS_LISTED,
    NMT_MAPPINGS_MEASURED, /* the kernel visits every resident page */
};

struct nmt_mappings {
    pid_t live_thread;
    enum nmt_mappings_depth depth;
    NMT_ARRAY(struct nmt_mapping) all; /* by address */
    struct nmt_texts names;
};

/* False with errno set. Free the list in either case. */
bool nmt_mappings_read(struct nmt_mappings *mappings, pid_t live_thread,
                       enum nmt_mappings_depth depth);
/* The kernel rounds each mapping's proportional size down to a KiB, which in a small worker comes
 * to some percent. This shares out what is missing from its exact sum. */
void nmt_mappings_restore_fractions(struct nmt_mappings *mappings);
void nmt_mappings_free(struct nmt_mappings *mappings);

/* Private memory with no file behind it, other than the brk heap and the main stack. */
static inline bool nmt_mapping_is_anonymous(const struct nmt_mapping *mapping)
{
    return mapping->name[0] == '\0' || strncmp(mapping->name, "[anon:", strlen("[anon:")) == 0;
}

static inline bool nmt_mapping_allows(const struct nmt_mapping *mapping, char permission)
{
    return strchr(mapping->permissions, permission) != NULL;
}

#endif
