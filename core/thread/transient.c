#include "thread/transient.h"

#include "base/free_list.h"
#include "ledger/own_memory.h"
#include "thread/stub.h"

#include <string.h>

/* Handles are handed out in turn, and each open one has the slot that its low bits name. Less than
 * half of the slots are ever taken, so a billion opens pass before a handle comes again. */
enum { SLOTS = 2 * NMT_CATEGORY_NUMBERS, HANDLES_PER_BATCH = 128, STALE_HANDLES = 1 << 22 };
enum { STRIPES = 16, SHORT_PATH_BYTES = 64 };

static _Atomic uint32_t *_Atomic slots; /* the number of a record, or 0 */
static _Alignas(NMT_CACHE_LINE_BYTES) _Atomic uint64_t next_batch;

/* Threads keep to different stripes, so that they write to no line in common. */
static struct stripe {
    _Alignas(2 * NMT_CACHE_LINE_BYTES) nmt_free_list unused_records;
    _Atomic uint64_t next_handle;
} stripes[STRIPES];

static struct stripe *stripe_at(unsigned distance)
{
    return &stripes[((nmt_self.shard != NULL ? nmt_self.shard->number : 0) + distance) % STRIPES];
}

struct nmt_category_record *nmt_transient_find(nmt_category handle)
{
    _Atomic uint32_t *table = atomic_load(&slots);
    const uint32_t number = table != NULL ? atomic_load(&table[handle % SLOTS]) : 0;
    struct nmt_category_record *record = number != 0 ? nmt_category_record(number) : NULL;
    /* Pairs with the store in nmt_transient_open(). */
    return record != NULL && atomic_load(&record->handle) == handle ? record : NULL;
}

bool nmt_category_try_hold(struct nmt_category_record *category)
{
    if (!nmt_is_transient(category))
        return true;
    uint32_t holds = atomic_load(&category->holds);
    while (holds != 0 && !atomic_compare_exchange_weak(&category->holds, &holds, holds + 1)) {
    }
    return holds != 0;
}

struct nmt_category_record *nmt_transient_hold(nmt_category handle)
{
    struct nmt_category_record *record = nmt_transient_find(handle);
    if (record == NULL || !nmt_category_try_hold(record))
        return NULL;
    if (atomic_load(&record->handle) == handle)
        return record;
    nmt_transient_release(record);
    return NULL;
}

static _Atomic uint32_t *unused_link(uint32_t number)
{
    return &nmt_category_record(number)->next_unused;
}

void nmt_transient_release(struct nmt_category_record *transient)
{
    /* Sequentially consistent, so the last to let go sees all that the others have counted. */
    while (nmt_is_transient(transient) && atomic_fetch_sub(&transient->holds, 1) == 1) {
        struct nmt_category_record *parent = transient->above;
        const struct nmt_sum sum = nmt_transient_sum(transient);
        nmt_stub_detach(transient, (uint32_t)(sum.allocated_blocks - sum.freed_blocks) +
                                       nmt_load(&transient->stub_users));
        nmt_free_list_push(&stripe_at(0)->unused_records, transient->number, unused_link);
        transient = parent;
    }
}

void nmt_shard_keep(struct nmt_shard *shard, struct nmt_category_record *transient)
{
    struct nmt_category_record *last = shard->transient;
    shard->transient = transient;
    nmt_signal_fence(); /* a fork child may lose a hold, but never has one too few */
    nmt_category_release(last);
}

nmt_category nmt_category_named(nmt_category category)
{
    struct nmt_category_record *record = nmt_category_hold(category);
    const nmt_category named = record != NULL ? record->named : NMT_NO_CATEGORY;
    nmt_category_release(record);
    return named;
}

nmt_category nmt_category_handle(const struct nmt_category_record *category)
{
    for (;; category = category->above) {
        const nmt_category handle = atomic_load(&category->handle);
        if (handle != 0 || category->above == NULL)
            return handle;
    }
}

/* Where two threads race, the loser's memory is never touched. */
static bool has_slots(void)
{
    if (atomic_load(&slots) == NULL)
        atomic_compare_exchange_strong(&slots, &(_Atomic uint32_t *){NULL},
                                       nmt_own_memory(SLOTS * sizeof *slots));
    return atomic_load(&slots) != NULL;
}

static struct nmt_category_record *take_record(void)
{
    const uint32_t bytes = sizeof(struct nmt_category_record);
    const uint32_t most = NMT_CATEGORY_NUMBERS - NMT_MAX_CATEGORIES;
    uint32_t number = 0;
    for (unsigned i = 0; number == 0 && i < STRIPES; i++)
        number = nmt_free_list_pop(&stripe_at(i)->unused_records, unused_link);
    if (number != 0)
        return nmt_category_record(number);
    if (!has_slots() || nmt_table_used_bytes(NMT_TABLE_TRANSIENTS) / bytes >= most ||
        (number = nmt_table_append(NMT_TABLE_TRANSIENTS, bytes, bytes) / bytes) >= most)
        return NULL;
    struct nmt_category_record *record = nmt_category_record(NMT_MAX_CATEGORIES + number);
    record->number = NMT_MAX_CATEGORIES + number;
    return record;
}

/* A record keeps its text for its next life, and so gets at most a short one and a long one. */
static bool write_path(struct nmt_category_record *record, const char *start, const char *name)
{
    const size_t parent_length = strlen(start);
    const size_t at = NMT_MIN(parent_length + (parent_length > 0), NMT_MAX_PATH_BYTES);
    size_t length = strnlen(name, NMT_MAX_PATH_BYTES - at);
    while (length > 0 && (name[length] & 0xc0) == 0x80) /* cut no UTF-8 character in two */
        length--;
    if (at + length >= record->path_capacity) {
        const uint16_t capacity =
            at + length < SHORT_PATH_BYTES ? SHORT_PATH_BYTES : NMT_MAX_PATH_BYTES + 1;
        const uint32_t text = nmt_table_append(NMT_TABLE_TEXT, capacity, NMT_CACHE_LINE_BYTES);
        if (text == NMT_TABLE_FULL)
            return false;
        nmt_store(&record->path, text);
        record->path_capacity = capacity;
    }
    char *path = nmt_table_at(NMT_TABLE_TEXT, nmt_load(&record->path));
    memcpy(path, start, parent_length);
    path[parent_length] = '/';
    for (size_t i = 0; i < length; i++)
        path[at + i] = (char)(name[i] != '/' ? name[i] : '_');
    path[at + length] = '\0';
    record->name_start = (uint8_t)at;
    nmt_mirror_bytes(path, at + length + 1);
    return true;
}

static void clear_figures(struct nmt_category_record *record)
{
    _Atomic int64_t *const figures[] = {&record->peak_bytes,  &record->arenas,
                                        &record->arena_bytes, &record->arena_peak_bytes,
                                        &record->taken_bytes, &record->inner_bytes};
    for (size_t i = 0; i < NMT_COUNT_OF(figures); i++)
        nmt_store(figures[i], 0);
    nmt_store(&record->refusals, 0);
    nmt_store(&record->bytes_at_fork, 0);
    nmt_store(&record->blocks_at_fork, 0);
    nmt_store(&record->stub_users, 0);
    nmt_store(&record->writer, 0);
    nmt_store(&record->peak_mark, nmt_load(&nmt_header()->peak_mark));
    record->own = record->shared = (struct nmt_tally){0};
}

/* A batch that has lain unused for long is dropped, or its handles would come again too soon. */
static uint64_t next_in_turn(struct stripe *stripe)
{
    uint64_t next = nmt_load(&stripe->next_handle);
    while (next % HANDLES_PER_BATCH != 0 && nmt_load(&next_batch) - next < STALE_HANDLES) {
        if (atomic_compare_exchange_weak(&stripe->next_handle, &next, next + 1))
            return next;
    }
    next = nmt_add(&next_batch, HANDLES_PER_BATCH);
    nmt_store(&stripe->next_handle, next + 1);
    return next;
}

static nmt_category take_handle(uint32_t number)
{
    _Atomic uint32_t *table = atomic_load(&slots);
    for (;;) {
        const nmt_category handle = (nmt_category)next_in_turn(stripe_at(0)) & ~NMT_ALIAS;
        if (handle >= NMT_MAX_CATEGORIES && (handle | NMT_ALIAS) < NMT_SAME_OWNER &&
            atomic_compare_exchange_strong(&table[handle % SLOTS], &(uint32_t){0}, number))
            return handle;
    }
}

/* False if the parent has been closed. */
static bool add_child(struct nmt_category_record *parent, nmt_category handle)
{
    if (!nmt_is_transient(parent))
        return true;
    uint64_t family = atomic_load(&parent->family);
    while (family >> 32 == handle &&
           !atomic_compare_exchange_weak(&parent->family, &family, family + 1)) {
    }
    return family >> 32 == handle;
}

nmt_status nmt_transient_open(struct nmt_category_record *parent, nmt_category parent_handle,
                              const char *name, struct nmt_category_record **out)
{
    struct nmt_category_record *record =
        parent->depth < NMT_MAX_CATEGORY_DEPTH ? take_record() : NULL;
    if (record == NULL)
        return NMT_ENOMEM;
    nmt_release_fence(); /* a reader who sees any of the new life sees that the last has ended */
    record->above = parent;
    record->parent = parent->number;
    record->named = parent->named;
    record->depth = parent->depth + 1;
    nmt_status status =
        !write_path(record, nmt_table_at(NMT_TABLE_TEXT, nmt_load(&parent->path)), name) ||
                !nmt_stub_attach(record)
            ? NMT_ENOMEM
        : add_child(parent, parent_handle) ? NMT_OK
                                           : NMT_EINVAL;
    if (status != NMT_OK) {
        nmt_free_list_push(&stripe_at(0)->unused_records, record->number, unused_link);
        return status;
    }
    nmt_category_try_hold(parent);
    clear_figures(record);
    if (nmt_load(&nmt_mirror_distance) != 0)
        nmt_copy_changing(NMT_MIRROR(record), record, sizeof *record);
    const nmt_category handle = take_handle(record->number);
    nmt_store(&record->family, (uint64_t)handle << 32);
    /* Release, pairs with nmt_category_try_hold(). */
    atomic_store_explicit(&record->holds, 1, memory_order_release);
    nmt_mirror_store(&record->handle, handle);
    *out = record;
    return NMT_OK;
}

nmt_status nmt_transient_close_begin(struct nmt_category_record *transient, nmt_category handle)
{
    uint64_t family = (uint64_t)handle << 32;
    if (!atomic_compare_exchange_strong(&transient->family, &family, 0))
        return family >> 32 == handle ? NMT_EBUSY : NMT_EINVAL;
    nmt_mirror_store(&transient->handle, 0);
    atomic_store_explicit(&atomic_load(&slots)[handle % SLOTS], 0, memory_order_release);
    return NMT_OK;
}

void nmt_transient_close_end(struct nmt_category_record *transient)
{
    if (nmt_is_transient(transient->above))
        atomic_fetch_sub(&transient->above->family, 1);
    nmt_transient_release(transient);
}

/* The live bytes peak only right before a free, or now, which readers see for themselves. Most
 * transients are used by one thread: the first gets a tally that needs no locked instruction. */
void nmt_transient_count_slow(struct nmt_shard *shard, struct nmt_category_record *level,
                              uint64_t bytes, bool is_free)
{
    const struct nmt_sum sum = nmt_transient_sum(level);
    const int64_t live = (int64_t)(sum.allocated_bytes - sum.freed_bytes);
    if (nmt_load(&level->peak_mark) < shard->peak_mark) {
        nmt_mirror_store(&level->own.at_peak_bytes, live);
        nmt_mirror_store(&level->peak_mark, shard->peak_mark);
    }
    if (is_free && live > nmt_load(&level->peak_bytes)) {
        nmt_raise(&level->peak_bytes, live);
        nmt_mirror_shared(&level->peak_bytes);
    }
    const uint32_t writer = nmt_load(&level->writer);
    if (writer == shard->number ||
        (writer == 0 &&
         atomic_compare_exchange_strong(&level->writer, &(uint32_t){0}, shard->number)))
        nmt_tally_add(&level->own, bytes, is_free, nmt_load(&nmt_mirror_distance));
    else
        nmt_tally_add_shared(&level->shared, bytes, is_free);
}
