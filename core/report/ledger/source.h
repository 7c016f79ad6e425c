/* Where a ledger's bytes come from: a file, or this process's own tables. */
#ifndef NMT_REPORT_LEDGER_SOURCE_H
#define NMT_REPORT_LEDGER_SOURCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct nmt_ledger_source {
    /* Like pread(), but gives zeros past the end. False, with errno set, on an error. */
    bool (*read)(void *context, void *out, size_t bytes, uint64_t file_offset);
    void *context;
    uint64_t file_bytes; /* nothing lies beyond */
};

#endif
