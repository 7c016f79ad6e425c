#include "os/module_table.h"

#include "base/compiler.h"

/* A writer takes any copy that is free, so one that is stopped, or vanished in a fork, holds up
 * nobody. With none free a lookup still has its answer, from the list. */
enum { COPIES = 4, FIRST_CAPACITY = 128 };

struct row {
    _Atomic uintptr_t start, end;
    const void *_Atomic handle;
};

/* Never unmapped, since a reader may still be in it. The rows go from high addresses to low, the
 * order in which modules are mostly loaded. */
struct rows {
    size_t capacity;
    struct row at[];
};

/* A sequence lock whose readers do not wait. */
static struct copy {
    _Atomic uint64_t sequence; /* odd while it is written */
    _Atomic uint64_t version;
    _Atomic size_t count; /* 0 unless the copy is whole */
    struct rows *_Atomic rows;
} copies[COPIES];

/* False if the copy cannot tell. */
static bool search(struct copy *copy, uint64_t version, uintptr_t address, const void **handle)
{
    /* Pairs with the release in finish(). */
    const uint64_t sequence = atomic_load_explicit(&copy->sequence, memory_order_acquire);
    /* Pairs with the release in grow(). */
    struct rows *rows = atomic_load_explicit(&copy->rows, memory_order_acquire);
    size_t count = nmt_load(&copy->count);
    if (sequence % 2 != 0 || nmt_load(&copy->version) != version || rows == NULL || count == 0 ||
        count > rows->capacity)
        return false;

    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (nmt_load(&rows->at[middle].start) > address)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_inside = low < count && address < nmt_load(&rows->at[low].end);
    *handle = is_inside ? nmt_load(&rows->at[low].handle) : NULL;
    nmt_acquire_fence(); /* pairs with the fence in claim() */
    return nmt_load(&copy->sequence) == sequence;
}

static struct copy *claim(void)
{
    for (struct copy *copy = copies; copy < copies + COPIES; copy++) {
        uint64_t sequence = nmt_load(&copy->sequence) & ~(uint64_t)1;
        if (atomic_compare_exchange_strong(&copy->sequence, &sequence, sequence + 1)) {
            nmt_release_fence();
            return copy;
        }
    }
    return NULL;
}

static void finish(struct copy *copy, uint64_t version, size_t count)
{
    nmt_store(&copy->version, version);
    nmt_store(&copy->count, count);
    atomic_fetch_add_explicit(&copy->sequence, 1, memory_order_release);
}

static void set_row(struct row *row, struct nmt_range range, const void *handle)
{
    nmt_store(&row->start, range.start);
    nmt_store(&row->end, range.end);
    nmt_store(&row->handle, handle);
}

static void move_row(struct row *to, struct row *from)
{
    set_row(to, (struct nmt_range){nmt_load(&from->start), nmt_load(&from->end)},
            nmt_load(&from->handle));
}

/* The copy holds count rows, and has no room for more. */
static struct rows *grow(struct copy *copy, size_t count)
{
    const size_t capacity = NMT_MAX(2 * count, FIRST_CAPACITY);
    struct rows *rows = nmt_os_map(sizeof *rows + capacity * sizeof *rows->at);
    if (rows == NULL)
        return NULL;
    rows->capacity = capacity;
    for (size_t i = 0; i < count; i++)
        move_row(&rows->at[i], &nmt_load(&copy->rows)->at[i]);
    atomic_store_explicit(&copy->rows, rows, memory_order_release);
    return rows;
}

/* One pass over the list, which both answers a lookup and fills a copy. */
struct pass {
    uintptr_t address;
    const void *handle;
    struct copy *copy; /* NULL if none was free, or it could not grow */
    size_t count;
};

static void add(void *context, struct nmt_range range, const void *handle)
{
    struct pass *pass = context;
    if (nmt_range_holds(range, pass->address))
        pass->handle = handle;
    if (pass->copy == NULL)
        return;
    struct rows *rows = nmt_load(&pass->copy->rows);
    if (rows == NULL || pass->count == rows->capacity)
        rows = grow(pass->copy, pass->count);
    if (rows == NULL) {
        finish(pass->copy, 0, 0);
        pass->copy = NULL;
        return;
    }
    struct row *row = &rows->at[pass->count++];
    for (; row > rows->at && nmt_load(&row[-1].start) < range.start; row--)
        move_row(row, row - 1);
    set_row(row, range, handle);
}

static NMT_COLD const void *find_in_list(const struct nmt_module_list *list, uintptr_t address)
{
    for (;;) {
        const uint64_t version = list->version();
        struct pass pass = {.address = address, .copy = claim()};
        const bool is_whole = list->visit(add, &pass);
        if (pass.copy != NULL)
            finish(pass.copy, version, is_whole && list->version() == version ? pass.count : 0);
        if (is_whole || pass.handle != NULL)
            return pass.handle;
    }
}

const void *nmt_module_table_find(const struct nmt_module_list *list, uintptr_t address)
{
    const uint64_t version = list->version();
    const void *handle;
    for (struct copy *copy = copies; copy < copies + COPIES; copy++)
        if (search(copy, version, address, &handle))
            return handle;
    return find_in_list(list, address);
}
