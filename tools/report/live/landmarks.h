/* The memory that no hook sees being mapped, since the kernel, the loader, glibc or nmt does that
 * itself. It is known by its place and its shape. The flags of a mapping are the last resort: they
 * change with the kernel's version and its setting for overcommit. */
#ifndef NMT_REPORT_LIVE_LANDMARKS_H
#define NMT_REPORT_LIVE_LANDMARKS_H

#include "report/live/mappings.h"
#include "report/live/pages.h"

enum nmt_landmark_kind {
    NMT_LANDMARK_STATIC_DATA, /* a module's writable segments, with its .bss */
    NMT_LANDMARK_OWN,         /* nmt's */
    NMT_LANDMARK_BRK_HEAP,
    NMT_LANDMARK_ARENA,         /* a heap of one of glibc's further arenas */
    NMT_LANDMARK_ARENA_RESERVE, /* the inaccessible rest of one */
    NMT_LANDMARK_MAIN_STACK,
    NMT_LANDMARK_THREAD_STACK, /* also those that glibc keeps from ended threads */
    NMT_LANDMARK_KINDS,
};

struct nmt_landmark {
    uint64_t start, end;
    enum nmt_landmark_kind kind;
    const char *module; /* of static data: its path, from the mappings */
};

/* By address, with no overlaps. Release it with free(landmarks.at). */
typedef NMT_ARRAY(struct nmt_landmark) nmt_landmarks;

/* header_address is that of nmt's tables, or 0. False if there is no memory. */
bool nmt_landmarks_find(nmt_landmarks *landmarks, const struct nmt_mappings *mappings,
                        struct nmt_pages *pages, uint64_t header_address);

#endif
