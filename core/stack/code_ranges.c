/* A range is filed under the granule that holds its start, in the finest tier whose granules are at
 * least as long as the range. So an address can only lie in a range of its own granule or the one
 * before, in each tier, and a granule has few ranges.
 *
 * A granule's list only grows. An entry is one word, which a removed range leaves to the next, so
 * nothing is ever reclaimed and code that is replaced for ever takes no more room. */
#include "stack/code_ranges.h"

#include "base/hash.h"
#include "ledger/table.h"

enum { FINEST_BITS = 9, BITS_PER_TIER = 3 };

struct entry {
    _Atomic uint64_t range; /* the routine, above the start's offset in the granule; 0 if unused */
    _Atomic uint32_t next;
};

static struct nmt_hash_map routines; /* by value and size */

uint32_t nmt_routine_for(uint32_t value, uint32_t bytes)
{
    uint64_t key = nmt_mix((uint64_t)value << 32 | bytes);
    uint32_t routine = nmt_hash_map_find(&routines, key);
    if (routine != 0)
        return routine;
    routine = nmt_table_append(NMT_TABLE_PRIVATE, sizeof(struct nmt_routine), sizeof(uint32_t));
    if (routine == NMT_TABLE_FULL)
        return 0;
    *(struct nmt_routine *)nmt_table_at(NMT_TABLE_PRIVATE, routine) =
        (struct nmt_routine){bytes, value};
    return nmt_hash_map_insert(&routines, key, routine);
}

const struct nmt_routine *nmt_routine_at(uint32_t routine)
{
    return nmt_table_at(NMT_TABLE_PRIVATE, routine);
}

static struct entry *entry_at(uint32_t offset)
{
    return offset != 0 ? nmt_table_at(NMT_TABLE_PRIVATE, offset) : NULL;
}

static uintptr_t granule_bytes(unsigned tier)
{
    return (uintptr_t)1 << (FINEST_BITS + BITS_PER_TIER * tier);
}

static uint64_t key_of(unsigned tier, uintptr_t granule)
{
    return nmt_mix(granule + tier + 1);
}

struct found {
    struct entry *entry;
    uint64_t range;
    uintptr_t start;
};

static uint32_t routine_of(uint64_t range)
{
    return (uint32_t)(range >> 32);
}

static bool find_in_granule(struct nmt_ranges *set, unsigned tier, uintptr_t granule,
                            uintptr_t first, uintptr_t last, struct found *found)
{
    struct entry *entry = entry_at(nmt_hash_map_find(&set->granules, key_of(tier, granule)));
    for (; entry != NULL; entry = entry_at(atomic_load(&entry->next))) {
        /* Pairs with the CAS in file_under(): whoever sees a range sees its routine. */
        uint64_t range = atomic_load(&entry->range);
        *found = (struct found){entry, range, granule + (uint32_t)range};
        if (range != 0 && found->start <= last &&
            found->start + nmt_routine_at(routine_of(range))->bytes > first)
            return true;
    }
    return false;
}

static void remove_found(struct found *found)
{
    atomic_compare_exchange_strong(&found->entry->range, &found->range, 0);
}

/* Finds a range that overlaps first..last, or with removes, removes them all. */
static bool search(struct nmt_ranges *set, uintptr_t first, uintptr_t last, bool removes,
                   struct found *found)
{
    for (unsigned tiers = atomic_load(&set->used_tiers); tiers != 0; tiers &= tiers - 1) {
        unsigned tier = (unsigned)__builtin_ctz(tiers);
        uintptr_t step = granule_bytes(tier);
        uintptr_t granule = last & -step, end = (first & -step) - 2 * step;
        for (; granule != end; granule -= step) {
            while (find_in_granule(set, tier, granule, first, last, found)) {
                if (!removes)
                    return true;
                remove_found(found);
            }
        }
    }
    return false;
}

static uint32_t new_entry(void)
{
    uint32_t offset = nmt_table_append(NMT_TABLE_PRIVATE, sizeof(struct entry), sizeof(uint64_t));
    return offset != NMT_TABLE_FULL ? offset : 0;
}

/* Where two threads race to add an entry, the loser's is lost. */
static bool file_under(struct nmt_ranges *set, uint64_t key, uint64_t range)
{
    uint32_t offset = nmt_hash_map_find(&set->granules, key);
    if (offset == 0 && (offset = new_entry()) != 0)
        offset = nmt_hash_map_insert(&set->granules, key, offset);
    for (struct entry *entry; (entry = entry_at(offset)) != NULL;
         offset = atomic_load(&entry->next)) {
        if (atomic_compare_exchange_strong(&entry->range, &(uint64_t){0}, range))
            return true;
        if (atomic_load(&entry->next) == 0)
            atomic_compare_exchange_strong(&entry->next, &(uint32_t){0}, new_entry());
    }
    return false;
}

bool nmt_ranges_add(struct nmt_ranges *set, uintptr_t start, uint32_t routine)
{
    uint32_t bytes = nmt_routine_at(routine)->bytes;
    search(set, start, start + bytes - 1, true, &(struct found){0});
    unsigned tier = 0;
    while (granule_bytes(tier) < bytes)
        tier++;
    if ((atomic_load(&set->used_tiers) >> tier & 1) == 0)
        atomic_fetch_or(&set->used_tiers, 1u << tier);
    uintptr_t granule = start & -granule_bytes(tier);
    return file_under(set, key_of(tier, granule), (uint64_t)routine << 32 | (start - granule));
}

uint32_t nmt_ranges_find_start(struct nmt_ranges *set, uintptr_t start)
{
    struct found found;
    return search(set, start, start, false, &found) && found.start == start
               ? routine_of(found.range)
               : 0;
}

void nmt_ranges_remove(struct nmt_ranges *set, uintptr_t start)
{
    search(set, start, start, true, &(struct found){0});
}

const struct nmt_routine *nmt_ranges_find(struct nmt_ranges *set, uintptr_t address,
                                          uintptr_t *start)
{
    struct found found;
    if (!search(set, address, address, false, &found))
        return NULL;
    *start = found.start;
    return nmt_routine_at(routine_of(found.range));
}
