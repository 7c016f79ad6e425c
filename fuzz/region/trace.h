/* A trace: region operations, one to a line. docs/regions.md has the format. */
#ifndef NMT_FUZZ_TRACE_H
#define NMT_FUZZ_TRACE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    TRACE_PAGE_BYTES = 0x1000,
    TRACE_PAGES = 4096,
    TRACE_CATEGORIES = 4, /* the root, a, a/b and c; this number itself is an unknown one */
    TRACE_STACKS = 3,
    TRACE_THREADS = 4, /* from 1; 0 is the player's own, which cannot pause */
    TRACE_MOST_STEPS = 8192,
};

enum operation {
    RESERVE,
    RESERVE_AND_COMMIT,
    COMMIT,
    UNCOMMIT,
    RELEASE,
    RETAG,
    MOVE,
    FIND,
    LIST,
    RESUME,
    CASE, /* starts afresh, with offset as the address of the first page */
    OPERATIONS,
};

#define UNSTATED UINT64_MAX

struct step {
    enum operation operation;
    uint64_t offset, bytes;
    uint64_t reserved_bytes, committed_bytes; /* expected afterwards, or UNSTATED */
    uint64_t category, stack, to;
    uint64_t repeat, stride; /* further times, each this much higher */
    uint64_t thread, pause;  /* stop before the pause-th function call inside nmt; 0 for never */
    size_t line;             /* in its file, if it has one */
};

struct trace {
    size_t count;
    struct step steps[TRACE_MOST_STEPS];
};

/* Whether it covers whole pages of the model. */
bool trace_step_fits_model(const struct step *step);

/* Makes a trace of any bytes. */
void trace_decode(struct trace *trace, const uint8_t *data, size_t size, bool is_concurrent);

/* On failure, says why on standard error. */
bool trace_read(struct trace *trace, const char *path);

void trace_write(FILE *out, const struct trace *trace);

#endif
