#include "sites_maps.h"

#include "api/lifecycle.h"
#include "ledger/hash_map.h"

#include <stdlib.h>
#include <urcu/flavor.h>
#include <urcu/rculfhash.h>

static void *map_create(uint32_t most_entries)
{
    (void)most_entries;
    return nmt_start() ? calloc(1, sizeof(struct nmt_hash_map)) : NULL;
}

static uint32_t map_insert(void *map, uint64_t key, uint32_t value)
{
    return nmt_hash_map_insert(map, key, value);
}

static uint32_t map_find(void *map, uint64_t key)
{
    return nmt_hash_map_find(map, key);
}

const struct site_map hash_map = {map_create, map_insert, map_find};

/* cds_lfht as it would have to run inside a hook. Resizing a table beyond 8,192 buckets starts
 * threads, so there are sixteen, each resized by the insert that takes its count to a power of two.
 * Nothing is removed, so its RCU flavour need do nothing. */
enum { TABLE_BITS = 4, FIRST_BUCKETS = 16, MOST_BUCKETS = 8192 };

struct lfht_entry {
    struct cds_lfht_node node;
    uint64_t key;
    uint32_t value;
};

struct lfht {
    struct cds_lfht *tables[1 << TABLE_BITS];
    _Atomic uint32_t counts[1 << TABLE_BITS];
    _Atomic uint32_t used;
    struct lfht_entry entries[];
};

static void do_nothing(void)
{
}

static int never(void)
{
    return 0;
}

static const struct rcu_flavor_struct no_reclamation = {
    .read_lock = do_nothing,
    .read_unlock = do_nothing,
    .read_ongoing = never,
    .update_synchronize_rcu = do_nothing,
    .thread_offline = do_nothing,
    .thread_online = do_nothing,
};

static void *lfht_create(uint32_t most_entries)
{
    struct lfht *map = calloc(1, sizeof *map + most_entries * sizeof *map->entries);
    for (unsigned i = 0; map != NULL && i < 1 << TABLE_BITS; i++)
        map->tables[i] = cds_lfht_new_flavor(FIRST_BUCKETS, MOST_BUCKETS, 2UL * MOST_BUCKETS, 0,
                                             &no_reclamation, NULL);
    return map;
}

static int has_key(struct cds_lfht_node *node, const void *key)
{
    return ((struct lfht_entry *)node)->key == *(const uint64_t *)key;
}

static uint32_t lfht_insert(void *map, uint64_t key, uint32_t value)
{
    struct lfht *lfht = map;
    unsigned table = key >> (64 - TABLE_BITS);
    struct lfht_entry *entry = &lfht->entries[lfht->used++];
    *entry = (struct lfht_entry){.key = key, .value = value};
    struct cds_lfht_node *winner =
        cds_lfht_add_unique(lfht->tables[table], key, has_key, &key, &entry->node);
    uint32_t count = ++lfht->counts[table];
    if (count >= FIRST_BUCKETS && count < MOST_BUCKETS && (count & (count - 1)) == 0)
        cds_lfht_resize(lfht->tables[table], 2UL * count);
    return ((struct lfht_entry *)winner)->value;
}

static uint32_t lfht_find(void *map, uint64_t key)
{
    struct lfht *lfht = map;
    struct cds_lfht_iter found;
    cds_lfht_lookup(lfht->tables[key >> (64 - TABLE_BITS)], key, has_key, &key, &found);
    return found.node != NULL ? ((struct lfht_entry *)found.node)->value : 0;
}

const struct site_map lfht_map = {lfht_create, lfht_insert, lfht_find};
