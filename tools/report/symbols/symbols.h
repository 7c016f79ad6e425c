/* Names the return addresses of a process. Binaries and results are kept, so each address of a
 * build is looked up once, however many processes and snapshots have it. */
#ifndef NMT_REPORT_SYMBOLS_SYMBOLS_H
#define NMT_REPORT_SYMBOLS_SYMBOLS_H

#include "report/snapshot.h"
#include "report/symbols/held.h"
#include "report/symbols/places.h"

/* Zeroed memory is an empty cache. It belongs to one thread at a time, as libdw's handles do. */
struct nmt_symbols {
    NMT_ARRAY(struct nmt_binary *) binaries;
    struct nmt_held_files held;
    const char
        *held_root; /* a path to the root folder of the one process that it is for, or NULL */
};

/* Lets the caches of several threads share their results. A program may set it before it names
 * anything. build stands for a module's file and its debug files. */
extern const struct nmt_shared_places {
    /* If the place's address is known, adds its frames to findings and notes them in place. */
    bool (*find)(uint64_t build, struct nmt_place *place, struct nmt_findings *findings);
    void (*add)(uint64_t build, const struct nmt_place *place, const struct nmt_findings *findings);
} * nmt_shared_places;

void nmt_symbols_free(struct nmt_symbols *symbols);
/* Empties a cache that has grown large. For between snapshots, when nothing points into it. */
void nmt_symbols_trim(struct nmt_symbols *symbols);

/* A return address, and the frames that it stands for. */
struct nmt_return {
    uint32_t code;
    uint32_t first_frame, frame_count; /* in nmt_naming.frames, outermost first */
};

struct nmt_named_module {
    const struct nmt_module *record;
    const char *path;
};

struct nmt_naming {
    struct nmt_snapshot *snapshot;              /* receives frames and warnings */
    pid_t live_pid;                             /* or 0 */
    NMT_ARRAY(struct nmt_named_module) modules; /* by first_code */
    NMT_ARRAY(struct nmt_return) returns;       /* by code */
    NMT_ARRAY(uint32_t) frames;                 /* the result: indexes of the snapshot's frames */
};

void nmt_symbols_name(struct nmt_symbols *symbols, struct nmt_naming *naming);

/* How the note on a module that has no names ends. It begins with the module's path. */
#define NMT_NAMELESS_NOTE_END ", so its frames have no names."

/* Opens a module's file now, while its process still has it. */
void nmt_symbols_hold(struct nmt_symbols *symbols, const struct nmt_named_module *module,
                      pid_t live_pid);

/* The module's code, if nmt_symbols_name() has opened its file. Valid until that is called again.
 */
struct nmt_code_file *nmt_symbols_code_file(struct nmt_symbols *symbols,
                                            const struct nmt_named_module *module);

int nmt_compare_returns(const void *a, const void *b);

#endif
