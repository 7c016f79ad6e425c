#include "support.h"

#include "base/hash.h"
#include "stack/site.h"

#include <pthread.h>
#include <stdlib.h>

static uint64_t seed;

__attribute__((constructor)) static void read_seed(void)
{
    const char *text = getenv("NMT_TEST_SEED");
    seed = nmt_mix(text != NULL ? strtoull(text, NULL, 0) : 1);
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    return nmt_mix(*state ^ seed) % bound;
}

static pthread_barrier_t start;
static void (*thread_body)(unsigned);

static void *run_thread(void *index)
{
    pthread_barrier_wait(&start);
    thread_body((unsigned)(uintptr_t)index);
    return NULL;
}

void run_threads(unsigned count, void (*body)(unsigned index))
{
    pthread_t threads[64];
    assert_in_range(count, 1, NMT_COUNT_OF(threads));
    thread_body = body;
    pthread_barrier_init(&start, NULL, count);
    for (uintptr_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_thread, (void *)i), 0);
    for (unsigned i = 0; i < count; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    pthread_barrier_destroy(&start);
}

nmt_stats stats_of(nmt_category category)
{
    nmt_stats stats;
    assert_int_equal(nmt_category_stats(category, &stats), NMT_OK);
    return stats;
}

static void add_cell(struct nmt_sum *sum, const struct nmt_cell *cell)
{
    nmt_sum_tally(sum, &cell->tally, cell->peak_mark == nmt_header()->peak_mark);
}

struct nmt_sum sum_of_site(nmt_ticket ticket, unsigned *cell_count)
{
    struct nmt_sum sum = {0};
    unsigned cells = 1;
    struct nmt_cell narrow = nmt_site_as_cell(nmt_site_record(ticket));
    add_cell(&sum, &narrow);
    uint32_t used_bytes = nmt_table_used_bytes(NMT_TABLE_CELLS);
    for (uint32_t offset = 0; offset < used_bytes; offset += sizeof(struct nmt_cell)) {
        const struct nmt_cell *cell = nmt_table_at(NMT_TABLE_CELLS, offset);
        if (cell->ticket == ticket) {
            add_cell(&sum, cell);
            cells++;
        }
    }
    if (cell_count != NULL)
        *cell_count = cells;
    return sum;
}

uint64_t losses(enum nmt_loss loss)
{
    assert_true(nmt_start());
    return nmt_header()->losses[loss];
}

FRAME nmt_ticket charge_along(uint64_t path, unsigned levels, nmt_category category, size_t bytes)
{
    nmt_ticket ticket;
    if (levels == 0) {
        ticket = nmt_charge(category, bytes);
        KEEP_FRAME(0);
    } else if (path % 2 == 0) {
        KEEP_FRAME(1);
        ticket = charge_along(path / 2, levels - 1, category, bytes);
        KEEP_FRAME(2);
    } else {
        KEEP_FRAME(3);
        ticket = charge_along(path / 2, levels - 1, category, bytes);
        KEEP_FRAME(4);
    }
    return ticket;
}
