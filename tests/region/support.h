/* What the region tests share. */
#ifndef NMT_TESTS_REGION_SUPPORT_H
#define NMT_TESTS_REGION_SUPPORT_H

#include <nmt/nmt.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "portable.h"

#define PAGE      UINT64_C(4096)
#define AT(pages) ((const void *)((pages)*PAGE))

static inline unsigned test_seed(void)
{
    const char *text = getenv("NMT_TEST_SEED");
    return text != NULL ? (unsigned)strtoul(text, NULL, 10) : 1;
}

static inline nmt_stats stats_of(nmt_category category)
{
    nmt_stats stats = {0};
    nmt_category_stats(category, &stats);
    return stats;
}

static inline nmt_region_overhead overhead(void)
{
    nmt_region_overhead out = {0};
    nmt_region_get_overhead(&out);
    return out;
}

static inline int release_everything(void **state)
{
    (void)state;
    return (int)nmt_region_release(NULL, SIZE_MAX);
}

#if HAS_POSIX
/* body returns 0, or a number that tells which of its checks failed. */
static inline void assert_in_child(int (*body)(void))
{
    pid_t child = fork();
    if (child == 0)
        _exit(body());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 0);
}
#endif

/* A herd is HERD_REGIONS regions that only ever move as a whole, within a field of their own, and
 * are committed and uncommitted in parts. So every version holds all of each herd's bytes. */
enum { HERD_REGIONS = 12, HERD_PAGES = 4 * HERD_REGIONS, FIELD_PAGES = 4 * HERD_PAGES };
#define HERD_BYTES (3 * PAGE * HERD_REGIONS)

struct herd {
    uint64_t field, first_page;
    unsigned seed;
};

static inline struct herd herd_new(uint64_t field)
{
    for (uint64_t i = 0; i < HERD_REGIONS; i++)
        nmt_region_reserve(NMT_ALL, AT(field * FIELD_PAGES + 4 * i), 3 * PAGE);
    return (struct herd){field, field * FIELD_PAGES, test_seed() + (unsigned)field};
}

static inline bool herd_change(struct herd *herd)
{
    uint64_t choice = (uint64_t)rand_r(&herd->seed), from = herd->first_page;
    const void *page = AT(from + choice / 8 % HERD_REGIONS * 4 + choice / 512 % 3);
    if (choice % 8 != 0)
        return (choice % 2 ? nmt_region_commit : nmt_region_uncommit)(page, PAGE) == NMT_OK;
    herd->first_page = herd->field * FIELD_PAGES + choice / 8 % (FIELD_PAGES - HERD_PAGES);
    return nmt_region_move(AT(from), AT(herd->first_page), HERD_PAGES * PAGE) == NMT_OK;
}

/* Whether the regions are in order, merged, and hold exactly the first herd_count herds. */
static inline bool are_whole_herds(const nmt_region *regions, size_t count, uint64_t herd_count)
{
    uint64_t bytes = 0;
    for (const nmt_region *region = regions; region < regions + count; bytes += region++->bytes) {
        if (region->bytes == 0 || region->base / PAGE / FIELD_PAGES != bytes / HERD_BYTES)
            return false;
        uint64_t end = region > regions ? region[-1].base + region[-1].bytes : 0;
        if (end > region->base || (region > regions && end == region->base &&
                                   region[-1].committed_by == region->committed_by))
            return false;
    }
    return bytes == herd_count * HERD_BYTES;
}

#endif
