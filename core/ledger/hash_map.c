/* I1: a slot's key is set once, and then its value. Either may instead be sealed, which sends those
 *     who come to it on to the next table. All who look for a key pass the same slots in the same
 *     order, so they meet at one slot, and the first value to be stored there wins.
 * I2: a table that fills gets a successor. Inserts then move it over a part at a time, sealing what
 *     is empty and copying the rest. Nobody waits for a part: until all are done, it stays in use.
 * I3: a table out of use is wiped, so an answer counts only if the oldest table is still the same.
 */
#include "ledger/hash_map.h"

#include "ledger/notes.h"
#include "ledger/own_memory.h"
#include "ledger/table.h"

enum {
    BUCKET_SLOTS = 5,
    FIRST_BITS = 6,
    PART_BUCKETS = 32,
    SEALED_KEY = 1,
    LEAST_WIPED_BYTES = 128 << 10,
};

#define SEALED_VALUE UINT32_MAX

struct bucket {
    _Alignas(NMT_CACHE_LINE_BYTES) _Atomic uint64_t keys[BUCKET_SLOTS];
    _Atomic uint32_t values[BUCKET_SLOTS];
};

struct nmt_hash_table {
    struct bucket *buckets;
    unsigned bits;
    struct nmt_hash_table *_Atomic next;
    _Alignas(NMT_CACHE_LINE_BYTES) _Atomic size_t keys, taken_parts, moved_parts;
};

static size_t bucket_count(const struct nmt_hash_table *table)
{
    return (size_t)1 << table->bits;
}

static struct bucket *bucket_of(const struct nmt_hash_table *table, uint64_t key, size_t step)
{
    return &table->buckets[((key >> (64 - table->bits)) + step) & (bucket_count(table) - 1)];
}

static uint64_t usable_key(uint64_t key)
{
    return key > SEALED_KEY ? key : ~key;
}

/* Where two threads race to add a table, the loser's is lost, but was never touched. */
static struct nmt_hash_table *add_table(struct nmt_hash_table *_Atomic *link, unsigned bits)
{
    struct nmt_hash_table *table = atomic_load(link), *none = NULL;
    struct bucket *buckets = table == NULL ? nmt_own_memory(sizeof *buckets << bits) : NULL;
    if (buckets != NULL && (table = nmt_own_memory(sizeof *table)) != NULL) {
        table->buckets = buckets;
        table->bits = bits;
        atomic_compare_exchange_strong(link, &none, table);
    }
    return atomic_load(link);
}

/* Returns the value, or 0, or SEALED_VALUE. */
NMT_INLINE uint32_t find_in(const struct nmt_hash_table *table, uint64_t key)
{
    for (size_t step = 0; step < bucket_count(table); step++) {
        struct bucket *bucket = bucket_of(table, key, step);
        /* Slots fill in order, so if the last is taken, the others will not change any more. */
        uint64_t last = atomic_load_explicit(&bucket->keys[BUCKET_SLOTS - 1], memory_order_acquire);
        size_t found = last == key ? BUCKET_SLOTS - 1 : BUCKET_SLOTS;
        /* No early exit: which slot it is cannot be predicted. */
#pragma GCC unroll 4
        for (size_t i = 0; i < BUCKET_SLOTS - 1; i++)
            found -= (nmt_load(&bucket->keys[i]) == key) * (BUCKET_SLOTS - i);
        /* Acquire, pairs with the CAS on the value. */
        if (NMT_LIKELY(found < BUCKET_SLOTS))
            return atomic_load_explicit(&bucket->values[found], memory_order_acquire);
        if (last <= SEALED_KEY)
            return atomic_load(&table->next) != NULL ? SEALED_VALUE : 0;
    }
    return SEALED_VALUE;
}

uint32_t nmt_hash_map_find(struct nmt_hash_map *map, uint64_t key)
{
    const struct nmt_hash_table *oldest;
    uint32_t value;
    do {
        const struct nmt_hash_table *table = oldest = atomic_load(&map->oldest);
        for (value = SEALED_VALUE; value == SEALED_VALUE && table != NULL;
             table = atomic_load(&table->next))
            value = find_in(table, usable_key(key));
        nmt_acquire_fence();
    } while (NMT_UNLIKELY(nmt_load(&map->oldest) != oldest));
    return value != SEALED_VALUE ? value : 0;
}

/* The place of the key's value, claimed if need be. NULL if that is in a later table. */
static _Atomic uint32_t *claim(struct nmt_hash_table *table, uint64_t key)
{
    for (size_t step = 0; step < bucket_count(table); step++) {
        struct bucket *bucket = bucket_of(table, key, step);
        for (size_t i = 0; i < BUCKET_SLOTS; i++) {
            uint64_t held = atomic_load(&bucket->keys[i]);
            if (held == 0 && atomic_compare_exchange_strong(&bucket->keys[i], &held, key))
                held = key;
            if (held == key || held == SEALED_KEY)
                return held == key ? &bucket->values[i] : NULL;
        }
    }
    return NULL;
}

/* Returns the winning value, or 0. *home becomes the table in which this one won, or NULL. */
static uint32_t put(struct nmt_hash_table *table, uint64_t key, uint32_t value,
                    struct nmt_hash_table **home)
{
    for (*home = NULL; table != NULL; table = add_table(&table->next, table->bits + 1)) {
        _Atomic uint32_t *place = claim(table, key);
        uint32_t earlier = 0;
        if (place != NULL && atomic_compare_exchange_strong(place, &earlier, value)) {
            *home = table;
            return value;
        }
        if (place != NULL && earlier != SEALED_VALUE)
            return earlier;
    }
    return 0;
}

static bool move_bucket(struct bucket *bucket, struct nmt_hash_table *next, size_t *copied)
{
    for (size_t i = 0; i < BUCKET_SLOTS; i++) {
        uint64_t key = atomic_load(&bucket->keys[i]);
        /* Nobody passes a sealed key, so the slots after it stay empty. */
        if (key == 0 && atomic_compare_exchange_strong(&bucket->keys[i], &key, SEALED_KEY))
            break;
        uint32_t value = atomic_load(&bucket->values[i]);
        if (value == 0 && atomic_compare_exchange_strong(&bucket->values[i], &value, SEALED_VALUE))
            continue;
        struct nmt_hash_table *home;
        if (put(next, key, value, &home) == 0)
            return false;
        ++*copied;
    }
    return true;
}

static void move_part(struct nmt_hash_table *table, struct nmt_hash_table *next)
{
    size_t first = nmt_add(&table->taken_parts, 1) * PART_BUCKETS, copied = 0;
    if (first >= bucket_count(table))
        return;
    /* A page that is read before it is written faults twice. */
    nmt_os_populate(&next->buckets[2 * first], sizeof(struct bucket) * 2 * PART_BUCKETS);
    for (size_t i = first; i < first + PART_BUCKETS; i++)
        if (!move_bucket(&table->buckets[i], next, &copied))
            return;
    nmt_add(&next->keys, copied);
    atomic_fetch_add(&table->moved_parts, 1);
}

static void help_growth(struct nmt_hash_map *map)
{
    struct nmt_hash_table *oldest = atomic_load(&map->oldest), *table = oldest, *next;
    for (; (next = atomic_load(&table->next)) != NULL; table = next)
        move_part(table, next);

    size_t bytes = sizeof(struct bucket) << oldest->bits;
    if (atomic_load(&oldest->moved_parts) == bucket_count(oldest) / PART_BUCKETS &&
        atomic_compare_exchange_strong(&map->oldest, &oldest, atomic_load(&oldest->next)) &&
        bytes >= LEAST_WIPED_BYTES && nmt_os_map_over(oldest->buckets, bytes))
        nmt_note_own_bytes(-bytes);
}

uint32_t nmt_hash_map_insert(struct nmt_hash_map *map, uint64_t key, uint32_t value)
{
    NMT_ASSERT(value != 0 && value != SEALED_VALUE);
    struct nmt_hash_table *oldest, *home;
    uint32_t winner;
    do {
        oldest = add_table(&map->oldest, FIRST_BITS);
        winner = put(oldest, usable_key(key), value, &home);
    } while (atomic_load(&map->oldest) != oldest);
    if (home == NULL)
        return winner;
    /* One thread adds the successor at 85%; others only at 95%, in case that one is stopped. */
    size_t keys = nmt_add(&home->keys, 1), twentieth = bucket_count(home) * BUCKET_SLOTS / 20;
    if (keys == 17 * twentieth || keys >= 19 * twentieth)
        add_table(&home->next, home->bits + 1);
    help_growth(map);
    return winner;
}
