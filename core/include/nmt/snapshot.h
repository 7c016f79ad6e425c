/* Snapshots of this process: take, walk, compare, print and save them. Link libnmt-report.
 *
 *   nmt_snapshot *baseline, *now, *changes;
 *   nmt_snapshot_take(NMT_LEVEL_DETAIL, &baseline);
 *   ...
 *   nmt_snapshot_take(NMT_LEVEL_DETAIL, &now);
 *   nmt_snapshot_diff(baseline, now, &changes);
 *   nmt_snapshot_print(changes, stderr, NMT_LEVEL_DETAIL, 1024);
 *
 * The contract differs from that in base.h:
 * Threads:  any. A snapshot never changes, so threads may share one.
 * Signals:  not async-signal-safe.
 * Progress: these call malloc() and read files, but hold up no thread that is being tracked.
 * They are no cancellation points, may change errno, and need up to 128 KiB of stack. The memory
 * that they use is not counted, even under the shim. */
#include <nmt/region.h> /* outside the guard, since with NMT_DISABLE it includes this header */

#ifndef NMT_SNAPSHOT_API_H
#define NMT_SNAPSHOT_API_H

#include <stdio.h>

typedef struct nmt_snapshot nmt_snapshot;

/* Takes a snapshot that holds every operation that finished before the call. NMT_LEVEL_SUMMARY
 * takes categories and threads; NMT_LEVEL_DETAIL adds sites, regions and the names of their frames.
 * Keep any number as baselines.
 *
 * Errors: NMT_EINVAL for another level or a null out; NMT_ENOMEM. *out is then NULL.
 *         libdw, which names frames, may not survive a failing malloc(): in a process that is
 *         out of memory, take a summary. */
NMT_API nmt_status nmt_snapshot_take(nmt_level level, nmt_snapshot **out);

/* Makes a snapshot whose figures are after's less before's. It has no regions, has sites only if
 * both have, and does not depend on either.
 *
 * Errors: NMT_EINVAL for a null argument or one that is itself a diff; NMT_ENOMEM. */
NMT_API nmt_status nmt_snapshot_diff(const nmt_snapshot *before, const nmt_snapshot *after,
                                     nmt_snapshot **out);

/* Also ends the life of all text that was read from it. NULL is allowed. */
NMT_API void nmt_snapshot_free(nmt_snapshot *snapshot);

/* Prints the text of `nmt report` or `nmt diff`. NMT_LEVEL_SUMMARY gives one screen, and
 * NMT_LEVEL_DETAIL all that the snapshot holds. unit_bytes is 1, 1 << 10, 1 << 20 or 1 << 30, or 0
 * for the unit that suits each figure.
 *
 * Errors: NMT_EINVAL; NMT_ENOMEM; NMT_EIO if out could not be written. */
NMT_API nmt_status nmt_snapshot_print(const nmt_snapshot *snapshot, FILE *out, nmt_level level,
                                      size_t unit_bytes);

/* The same through the caller's fwrite() and fflush(). On Windows each module may have a C library
 * of its own, and only that one understands its FILE. */
NMT_API nmt_status nmt_snapshot_print_with(
    const nmt_snapshot *snapshot, FILE *out, nmt_level level, size_t unit_bytes,
    size_t (*write_function)(const void *, size_t, size_t, FILE *), int (*flush_function)(FILE *));
#if defined(_WIN32) && !defined(NMT_DISABLE)
#define nmt_snapshot_print(...) nmt_snapshot_print_with(__VA_ARGS__, fwrite, fflush)
#endif

/* Writes a recording, for the nmt command. A file at path is replaced only by a complete one.
 * It uses the process's SQLite library, so call sqlite3_config() first if you need to.
 *
 * Errors: NMT_EINVAL for a null argument or a diff; NMT_EIO. */
NMT_API nmt_status nmt_snapshot_save(const nmt_snapshot *snapshot, const char *path);

/* Prints a snapshot to standard error when this process exits, after the atexit() handlers and
 * static destructors of the executable. A later call replaces the settings, and NMT_LEVEL_OFF
 * cancels. Children made by fork() print nothing unless they call it too.
 *
 * Errors: NMT_EINVAL. */
NMT_API nmt_status nmt_report_at_exit(nmt_level level, size_t unit_bytes);

/* Signed, because those of a diff are changes. */
typedef struct nmt_figures {
    int64_t live_bytes, live_blocks;
    int64_t total_bytes, total_blocks; /* ever allocated */
    int64_t at_peak_bytes;             /* live when the whole heap was at its peak */
    int64_t reserved_bytes, committed_bytes, peak_committed_bytes;
} nmt_figures;

/* Names a call stack within one snapshot. 0 has no frames. */
typedef uint32_t nmt_stack_id;

typedef struct nmt_category_info {
    const char *path;    /* "" for NMT_ALL, which comes first; parents come before their children */
    nmt_figures figures; /* with its descendants' */
    int64_t peak_bytes;
    int64_t arenas, arena_bytes, arena_peak_bytes;
} nmt_category_info;

typedef struct nmt_site_info {
    const char *category;
    nmt_stack_id stack;
    bool is_cut; /* outer frames are missing */
    nmt_figures figures;
} nmt_site_info;

typedef struct nmt_region_info {
    const char *space; /* "" for the process's own addresses */
    uint64_t base, bytes;
    const char *category;
    nmt_region_use use;
    bool is_committed;
    nmt_stack_id reserved_by, committed_by;
} nmt_region_info;

typedef struct nmt_thread_info {
    const char *name;
    uint32_t tid;          /* 0 where the row sums the ended threads of this name */
    uint32_t exited_count; /* how many it sums */
    int64_t allocated_bytes, allocated_blocks, freed_bytes, freed_blocks;
} nmt_thread_info;

typedef struct nmt_frame_info {
    const char *function; /* "module+0xoffset" if it has no name */
    const char *file;     /* "" if unknown */
    const char *module;
    uint64_t offset; /* the return address, in the module's file */
    uint32_t line;   /* 0 if unknown */
    bool is_inlined; /* into the next frame outwards */
} nmt_frame_info;

/* Each reads the row at index, and returns false if there is none or an argument is null:
 *
 *   nmt_site_info site;
 *   for (size_t i = 0; nmt_snapshot_site_at(snapshot, i, &site); i++)
 *
 * Sites and threads come in no order, and regions by space and address. These and
 * nmt_snapshot_next_frame() are wait-free and async-signal-safe. */
NMT_API bool nmt_snapshot_category_at(const nmt_snapshot *snapshot, size_t index,
                                      nmt_category_info *out);
NMT_API bool nmt_snapshot_site_at(const nmt_snapshot *snapshot, size_t index, nmt_site_info *out);
NMT_API bool nmt_snapshot_region_at(const nmt_snapshot *snapshot, size_t index,
                                    nmt_region_info *out);
NMT_API bool nmt_snapshot_thread_at(const nmt_snapshot *snapshot, size_t index,
                                    nmt_thread_info *out);

/* Reads the innermost frame of *stack and moves *stack outwards. False when no frame is left. */
NMT_API bool nmt_snapshot_next_frame(const nmt_snapshot *snapshot, nmt_stack_id *stack,
                                     nmt_frame_info *out);

#endif
