/* The memory of a process as it was when it stopped, wherever that can be read now. Only pages that
 * hold data are read, so none is made. */
#ifndef NMT_CLI_LEAKS_MEMORY_H
#define NMT_CLI_LEAKS_MEMORY_H

#include "leaks/arrays.h"
#include "report/live/mappings.h"
#include "report/live/pages.h"

#include <stdatomic.h>

enum leak_source {
    LEAK_SOURCE_NONE,    /* it holds no pointer, or must not be read */
    LEAK_SOURCE_FROZEN,  /* the stopped process, or its copy */
    LEAK_SOURCE_SAVED,   /* a fork drops or shares it, so it was read during the stop */
    LEAK_SOURCE_RUNNING, /* shared, and too large for that */
};

struct leak_saved_run {
    uint64_t start, end;
    uint64_t *words;
};

struct leak_memory {
    struct nmt_mappings mappings;
    enum leak_source *sources; /* by mapping */
    struct nmt_pages process, copy;
    struct nmt_pages *frozen; /* one of those */
    NMT_ARRAY(struct leak_saved_run) saved;
    uint64_t running_bytes;
    _Atomic uint64_t unreadable_bytes;
    atomic_bool has_vanished;

    struct leak_cached_page {
        uint64_t start, words[512];
    } cached;
};

/* The process is stopped. False with errno set; close it in either case. */
bool leak_memory_open(struct leak_memory *memory, pid_t live_thread);
void leak_memory_close(struct leak_memory *memory);

/* Why a fork would harm the process or take too long to prepare; or NULL. */
const char *leak_memory_obstacle_to_fork(const struct leak_memory *memory);
/* While the process is still stopped: saves what the copy lacks, and reads the copy from then on.
 */
bool leak_memory_use_copy(struct leak_memory *memory, pid_t copy);

typedef void leak_visitor(void *context, uint64_t address, const uint64_t *words, size_t count);

/* Passes the whole words in the range in pieces, by address. Several threads may do so at once. */
void leak_memory_visit(struct leak_memory *memory, struct nmt_range range, leak_visitor *visit,
                       void *context);

/* One aligned word; 0 if it holds no data. For one thread at a time. */
uint64_t leak_memory_word(struct leak_memory *memory, uint64_t address);

static inline bool leak_memory_is_frozen(const struct leak_memory *memory,
                                         const struct nmt_mapping *mapping)
{
    return memory->sources[mapping - memory->mappings.all.at] == LEAK_SOURCE_FROZEN;
}

/* The mapping that holds the address, or NULL. */
const struct nmt_mapping *leak_memory_mapping(const struct leak_memory *memory, uint64_t address);

#endif
