/* The kernel's view of a process's memory, from /proc. */
#ifndef NMT_CLI_MAPPINGS_H
#define NMT_CLI_MAPPINGS_H

#include "report/collections.h"

#include <sys/types.h>

struct cli_mapping {
    uint64_t start, end, file_offset;
    char permissions[sizeof "rwxp"];
    const char *name; /* a path, something like "[heap]", or "" */
    int64_t resident_bytes, swapped_bytes;
    bool no_reserve, no_huge_pages; /* MAP_NORESERVE, MADV_NOHUGEPAGE */
};

struct cli_mappings {
    pid_t pid;
    NMT_ARRAY(struct cli_mapping) all; /* by address */
    struct nmt_texts names;
    int pagemap;
};

void cli_mappings_read(struct cli_mappings *mappings, pid_t pid);
void cli_mappings_free(struct cli_mappings *mappings);

/* Counts the pages that are present. Unlike resident_bytes, that includes the shared zero page. */
int64_t cli_present_bytes(const struct cli_mappings *mappings, uint64_t start, uint64_t end);

/* If a module's data ends with this mapping, the length of the anonymous .bss that follows. */
uint64_t cli_bss_bytes(const struct cli_mappings *mappings, const struct cli_mapping *data);

#endif
