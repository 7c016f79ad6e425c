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
 * Once 8,192 exist, the result is an alias of the nearest ancestor. An alias counts and reads as
 * that ancestor does, but cannot set its budget or drop its pool: those calls return NMT_ENOMEM.
 *
 * Errors: NMT_NO_CATEGORY if path is null or longer than NMT_MAX_PATH_BYTES. Memory given to
 *         NMT_NO_CATEGORY is counted as uncategorised, and as a bad call. */
NMT_API nmt_category nmt_category_get(const char *path);

/* Makes a short-lived category, such as a query's, under a parent of either kind. It starts at
 * zero, serves wherever a category does, and shows in reports until it is closed. Names may repeat.
 * They get '_' for '/', and are cut where the path would pass NMT_MAX_PATH_BYTES. Its call stacks,
 * thread stacks and regions of other spaces count under the nearest ancestor that came from
 * nmt_category_get().
 *
 * With 122,880 open, or 255 levels deep, the result is an alias of parent. Close that as any other.
 *
 * Errors: NMT_NO_CATEGORY if parent is unknown or name is null; this counts as a bad call. */
NMT_API nmt_category nmt_category_open(nmt_category parent, const char *name);

/* What is still live passes to the parent, and any thread may free it later. The handle is then an
 * unknown category, for at least a billion further opens. Other threads may use it meanwhile.
 *
 * Progress: if regions are left in it, takes time in proportion to all regions.
 * Errors:   NMT_EBUSY if it has open children; NMT_EINVAL unless it is open. Nothing changes, and
 *           the call counts as bad. */
NMT_API nmt_status nmt_category_close(nmt_category category);

/* The path of a category, valid for as long as that is; or NULL if it is unknown. */
NMT_API const char *nmt_category_path(nmt_category category);

/* The figures of a category together with its descendants. They hold every operation that finished
 * before the call, which takes time in proportion to the number of threads.
 *
 * Errors: NMT_EINVAL if category is unknown or out is null. */
NMT_API nmt_status nmt_category_stats(nmt_category category, nmt_stats *out);

#include <nmt/disabled.h>

#endif
