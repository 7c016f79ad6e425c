/* Decides whether a stopped thread may call dlopen() and malloc() where it stands. */
#ifndef NMT_CLI_ATTACH_SAFE_POINT_H
#define NMT_CLI_ATTACH_SAFE_POINT_H

#include "attach/borrow.h"
#include "attach/image.h"
#include "tools/preload/embedded/plan.h"

#define HARMLESS_ENTRIES     6
#define MAX_STRING_FUNCTIONS 128

/* Looked up ahead, so that the thread is stopped for less time. */
struct landmarks {
    const struct image *image;
    struct image_symbol harmless_entries[HARMLESS_ENTRIES];
    struct image_symbol string_functions[MAX_STRING_FUNCTIONS];
    size_t string_function_count;
    struct image_symbol loader_state;
    /* Those of the executable's malloc, or none if they are not known. */
    const struct nmt_code_range *allocator_functions;
    size_t allocator_function_count;
    /* The hooks hold no lock, and detaching touches no counter. A busy thread is rarely elsewhere.
     */
    bool allows_nmt_frames;
};

struct landmarks landmarks_of(const struct image *image);

/* NULL at a safe point. Otherwise the reason, which completes "the thread ...". */
const char *safe_point_obstacle(const struct landmarks *landmarks,
                                const struct nmt_borrowed *thread);

/* Whether a stopped thread may have a frame in nmt. */
bool is_inside_nmt(const struct image *image, const struct nmt_borrowed *thread);

#endif
