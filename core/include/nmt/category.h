/* Categories name the parts of a program, and nest by path: "db" includes "db/cache". */
#ifndef NMT_CATEGORY_API_H
#define NMT_CATEGORY_API_H

#include <nmt/base.h>

#define NMT_MAX_PATH_BYTES 255

/* Sizes are the bytes that were asked for. */
typedef struct nmt_stats {
    uint64_t live_bytes, live_blocks;
    uint64_t peak_bytes;                /* exact with one thread; see docs/guarantees.md for more */
    uint64_t total_bytes, total_blocks; /* ever allocated */
    uint64_t reserved_bytes, committed_bytes, peak_committed_bytes;
    uint64_t arenas, arena_bytes, arena_peak_bytes; /* these lie inside blocks or regions */
} nmt_stats;

/* Finds or makes the category, and its parents. Blanks around a name, and empty names, are dropped:
 * " db / cache/" is "db/cache", and "" is NMT_ALL. Letter case counts. Keep the result: it is valid
 * for good.
 *
 * Errors: NMT_NO_CATEGORY if path is null or longer than NMT_MAX_PATH_BYTES, or if 8,192 categories
 *         exist. Memory given to NMT_NO_CATEGORY is counted as uncategorised, and as a bad call. */
NMT_API nmt_category nmt_category_get(const char *path);

/* The path of a category, valid for good, or NULL if it is unknown. */
NMT_API const char *nmt_category_path(nmt_category category);

/* The figures of a category together with its descendants. They hold every operation that finished
 * before the call, which takes time in proportion to the number of threads.
 *
 * Errors: NMT_EINVAL if category is unknown or out is null. */
NMT_API nmt_status nmt_category_stats(nmt_category category, nmt_stats *out);

#endif
