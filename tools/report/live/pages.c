#include "report/live/pages.h"

#include "base/compiler.h"
#include "report/files.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The bits of an entry in pagemap. A guard marker also has the bit of a swapped page. */
#define EXCLUSIVE (UINT64_C(1) << 56)
#define GUARD     (UINT64_C(1) << 58)
#define SWAPPED   (UINT64_C(1) << 62)
#define PRESENT   (UINT64_C(1) << 63)

/* PAGEMAP_SCAN, which older headers lack. It skips holes, and so crosses terabytes at once. */
struct scan {
    uint64_t size, flags, start, end, walk_end, runs, run_count, most_pages;
    uint64_t inverted, required, any_of, reported;
};

struct scanned_run {
    uint64_t start, end, categories;
};

#define SCAN_REQUEST _IOWR('f', 16, struct scan)

enum {
    SCAN_PRESENT = 1 << 3,
    SCAN_SWAPPED = 1 << 4, /* or a guard */
    SCAN_ZERO_PAGE = 1 << 5,
    SCAN_MOST_PAGES = 1 << 14, /* the process cannot map or unmap during a call */
};

struct tour {
    struct nmt_range left; /* what is yet to be looked at */
    bool (*visit)(void *context, struct nmt_range run);
    void *context;
};

bool nmt_pages_open(struct nmt_pages *pages, pid_t live_thread)
{
    /* process_vm_readv() would pin pages, which ends their sharing with a forked child. */
    *pages = (struct nmt_pages){
        .pagemap = open(NMT_PATH("/proc/%d/pagemap", live_thread), O_RDONLY | O_CLOEXEC),
        .memory = -1};
    if (pages->pagemap >= 0)
        pages->memory = open(NMT_PATH("/proc/%d/mem", live_thread), O_RDONLY | O_CLOEXEC);
    return pages->pagemap >= 0;
}

void nmt_pages_close(struct nmt_pages *pages)
{
    if (pages->pagemap >= 0)
        close(pages->pagemap);
    if (pages->memory >= 0)
        close(pages->memory);
}

static bool pass_on(const struct tour *tour, uint64_t start, uint64_t end)
{
    struct nmt_range run = {NMT_MAX(start, tour->left.start), NMT_MIN(end, tour->left.end)};
    return run.start >= run.end || tour->visit(tour->context, run);
}

/* These two each take one step of a tour. */

static bool scan_for(struct nmt_pages *pages, struct tour *tour, uint64_t categories)
{
    const uint64_t page_bytes = (uint64_t)getpagesize();
    struct scanned_run runs[256] = {0};
    struct scan scan = {.size = sizeof scan,
                        .start = tour->left.start & -page_bytes,
                        .end = NMT_ROUND_UP(tour->left.end, page_bytes),
                        .runs = (uintptr_t)runs,
                        .run_count = NMT_COUNT_OF(runs),
                        .most_pages = SCAN_MOST_PAGES,
                        .inverted = SCAN_ZERO_PAGE,
                        .required = SCAN_ZERO_PAGE,
                        .any_of = categories,
                        .reported = SCAN_PRESENT};
    const int count = ioctl(pages->pagemap, SCAN_REQUEST, &scan);
    if (count < 0 || scan.walk_end <= tour->left.start) {
        pages->cannot_scan = true;
        return true;
    }
    for (int i = 0; i < count; i++)
        if (!pass_on(tour, runs[i].start, runs[i].end))
            return false;
    tour->left.start = NMT_MAX(scan.walk_end, count > 0 ? runs[count - 1].end : 0);
    return true;
}

static bool is_of_kind(uint64_t entry, enum nmt_page_kind kind)
{
    switch (kind) {
    case NMT_PAGE_RESIDENT:
        return entry & PRESENT;
    case NMT_PAGE_RESIDENT_UNSHARED:
    case NMT_PAGE_EXCLUSIVE:
        return (entry & (PRESENT | EXCLUSIVE)) == (PRESENT | EXCLUSIVE);
    case NMT_PAGE_SWAPPED:
        return (entry & (SWAPPED | GUARD)) == SWAPPED;
    case NMT_PAGE_TOUCHED:
    case NMT_PAGE_WITH_DATA:
        return entry & (PRESENT | SWAPPED) && !(entry & GUARD);
    default:
        return entry & GUARD;
    }
}

static bool read_entries(const struct nmt_pages *pages, struct tour *tour, enum nmt_page_kind kind)
{
    const uint64_t page_bytes = (uint64_t)getpagesize(), first = tour->left.start / page_bytes;
    uint64_t entries[1024];
    size_t count = NMT_MIN(NMT_COUNT_OF(entries), (tour->left.end - 1) / page_bytes - first + 1);
    const ssize_t got =
        pread(pages->pagemap, entries, count * sizeof *entries, (off_t)(first * sizeof *entries));
    if (got < (ssize_t)sizeof *entries)
        return false;
    count = (size_t)got / sizeof *entries;
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && is_of_kind(entries[end], kind))
            end++;
        if (!pass_on(tour, (first + start) * page_bytes, (first + end) * page_bytes))
            return false;
    }
    tour->left.start = (first + count) * page_bytes;
    return true;
}

bool nmt_pages_visit(struct nmt_pages *pages, struct nmt_range range, enum nmt_page_kind kind,
                     bool (*visit)(void *context, struct nmt_range run), void *context)
{
    const uint64_t categories = kind == NMT_PAGE_WITH_DATA           ? SCAN_PRESENT | SCAN_SWAPPED
                                : kind <= NMT_PAGE_RESIDENT_UNSHARED ? SCAN_PRESENT
                                                                     : 0;
    for (struct tour tour = {range, visit, context}; tour.left.start < tour.left.end;)
        if (!(categories != 0 && !pages->cannot_scan ? scan_for(pages, &tour, categories)
                                                     : read_entries(pages, &tour, kind)))
            return false;
    return true;
}

static bool add_bytes(void *sum, struct nmt_range run)
{
    *(uint64_t *)sum += run.end - run.start;
    return true;
}

uint64_t nmt_pages_bytes(struct nmt_pages *pages, struct nmt_range range, enum nmt_page_kind kind)
{
    uint64_t bytes = 0;
    nmt_pages_visit(pages, range, kind, add_bytes, &bytes);
    return bytes;
}

struct copy {
    int memory;
    uintptr_t address;
    char *out;
    size_t copied_bytes;
};

static bool copy_run(void *context, struct nmt_range run)
{
    struct copy *copy = context;
    const size_t bytes = run.end - run.start;
    copy->copied_bytes += bytes;
    return pread(copy->memory, copy->out + (run.start - copy->address), bytes, (off_t)run.start) ==
           (ssize_t)bytes;
}

static bool refuse_run(void *unused, struct nmt_range run)
{
    (void)unused, (void)run;
    return false;
}

bool nmt_pages_read(struct nmt_pages *pages, uintptr_t address, void *out, size_t bytes)
{
    const struct nmt_range range = {address, address + bytes};
    struct copy copy = {pages->memory, address, memset(out, 0, bytes), 0};
    return pages->memory >= 0 && range.start <= range.end &&
           nmt_pages_visit(pages, range, pages->swaps_in ? NMT_PAGE_WITH_DATA : NMT_PAGE_RESIDENT,
                           copy_run, &copy) &&
           (copy.copied_bytes == bytes || pages->swaps_in ||
            nmt_pages_visit(pages, range, NMT_PAGE_SWAPPED, refuse_run, NULL));
}
