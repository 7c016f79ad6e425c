#include "work.h"

#include "heap/heap.h"

#include <errno.h>
#include <pthread.h>

enum { LEVELS = 20, BLOCKS = 48, REGIONS = 40, REGION_BYTES = 1 << 16 };

static _Thread_local void *volatile next_block;

static void *hand_out(size_t bytes)
{
    (void)bytes;
    return next_block;
}

static void take_back(void *block)
{
    (void)block;
}

FRAME void add_block(nmt_category category, uintptr_t address, size_t bytes)
{
    void *interrupted = next_block;
    nmt_allocator.malloc = hand_out;
    nmt_allocator.free = take_back;
    next_block = (void *)address;
    REQUIRE(nmt_malloc(category, bytes) == (void *)address);
    next_block = interrupted;
}

static void count(struct totals *expected, int64_t bytes, bool is_freed)
{
    expected->total_bytes += bytes;
    expected->total_blocks++;
    expected->live_bytes += is_freed ? 0 : bytes;
    expected->live_blocks += !is_freed;
}

static void charge(struct totals *expected, nmt_category category, unsigned stacks)
{
    static uint64_t path;
    for (unsigned i = 0; i < stacks; i++) {
        nmt_ticket ticket = charge_along(path++, LEVELS, category, 10);
        REQUIRE(ticket != NMT_NO_TICKET);
        if (i % 2 == 0)
            nmt_discharge(ticket, 10);
        count(expected, 10, i % 2 == 0);
    }
}

static void add_blocks(struct totals *expected, nmt_category category, uintptr_t base)
{
    static const size_t sizes[] = {8, 100, 1000, 100000};
    for (size_t i = 0; i < BLOCKS; i++) {
        uintptr_t address = base + (i << 20);
        size_t bytes = sizes[i % NMT_COUNT_OF(sizes)];
        add_block(category, address, bytes);
        bool is_indexed = nmt_block_bytes((void *)address) == bytes;
        REQUIRE(is_indexed || nmt_header()->losses[NMT_LOSS_UNINDEXED_BLOCKS] > 0);
        if (i % 3 == 0)
            nmt_free((void *)address);
        count(expected, (int64_t)bytes, i % 3 == 0 && is_indexed);
    }
}

static bool is_recorded(nmt_status status)
{
    REQUIRE(status == NMT_OK || nmt_header()->losses[NMT_LOSS_REGION_FAILURES] > 0);
    return status == NMT_OK;
}

static void add_regions(struct totals *expected, nmt_category category, uintptr_t base)
{
    for (size_t i = 0; i < REGIONS; i++) {
        const void *start = (void *)(base + i * 2 * REGION_BYTES);
        if (!is_recorded(nmt_region_reserve(category, start, REGION_BYTES)))
            continue;
        expected->reserved_bytes += REGION_BYTES;
        if (is_recorded(nmt_region_commit(start, 100)))
            expected->committed_bytes += 100;
    }
}

void work(struct totals *expected, unsigned stacks)
{
    static unsigned rounds;
    const char path[] = {'w', '/', (char)('a' + rounds++ % 26), '\0'};
    errno = EDOM;
    nmt_category category = nmt_category_get(path);
    if (nmt_start()) {
        category = category != NMT_NO_CATEGORY ? category : NMT_ALL;
        charge(expected, category, stacks);
        add_blocks(expected, category, (uintptr_t)rounds << 32);
        add_regions(expected, category, (uintptr_t)rounds << 32 | 1u << 31);
    }
    REQUIRE(errno == EDOM);
}

struct job {
    struct totals *expected;
    unsigned stacks;
};

static void *run_job(void *argument)
{
    const struct job *job = argument;
    work(job->expected, job->stacks);
    return NULL;
}

void work_on_thread(struct totals *expected, unsigned stacks)
{
    static _Alignas(4096) char stack[256 << 10];
    pthread_attr_t attributes;
    pthread_t thread;
    struct job job = {expected, stacks};
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    REQUIRE(pthread_create(&thread, &attributes, run_job, &job) == 0);
    pthread_join(thread, NULL);
}

int64_t live_bytes_of_sites(void)
{
    struct nmt_sum sum = {0};
    NMT_EACH_RECORD (struct nmt_site_record, site, NMT_TABLE_SITES)
        nmt_sum_site(&sum, site);
    NMT_EACH_RECORD (struct nmt_cell, cell, NMT_TABLE_CELLS)
        nmt_sum_tally(&sum, &cell->tally, false);
    return (int64_t)(sum.allocated_bytes - sum.freed_bytes);
}

enum { SITES_FALL_SHORT = NMT_LEDGER_STACKLESS | NMT_LEDGER_SAMPLED };

void require_own_totals(const struct totals *expected)
{
    REQUIRE(are_equal(own_totals(), *expected));
    if (nmt_start() && (nmt_header()->flags & SITES_FALL_SHORT) == 0)
        REQUIRE(live_bytes_of_sites() == expected->live_bytes);
}

struct ledger require_ledger(pid_t pid, const struct totals *expected, nmt_level level)
{
    struct ledger ledger = read_ledger(pid, level);
    if (!ledger.is_there || (ledger.flags & NMT_LEDGER_TRUNCATED) != 0)
        return ledger;
    REQUIRE(are_equal(ledger.totals, *expected));
    if (level == NMT_LEVEL_DETAIL && (ledger.flags & SITES_FALL_SHORT) == 0)
        REQUIRE(ledger.bytes_with_stacks == expected->live_bytes);
    return ledger;
}
