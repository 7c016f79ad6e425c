/* A slot holds 0, or the offset of a node, or that of an entry plus IS_ENTRY. It only ever changes
 * from 0 to an entry, and from an entry to a node that holds that entry. */
#include "index.h"

#include "ledger/table.h"

enum {
    NODE_BITS = 3,
    IS_ENTRY = 1
};

struct entry {
    uint64_t key;
    uint32_t value;
};

struct node {
    _Atomic uint32_t slots[1 << NODE_BITS];
};

/* A slot on a key's path, and the number of the key's bits that led there. */
struct place {
    _Atomic uint32_t *slot;
    unsigned used_bits;
};

static const struct entry *entry_of(uint32_t link)
{
    return nmt_table_at(NMT_TABLE_PRIVATE, link - IS_ENTRY);
}

static _Atomic uint32_t *slot_in(uint32_t node, uint64_t key, unsigned used_bits)
{
    struct node *slots = nmt_table_at(NMT_TABLE_PRIVATE, node);
    return &slots->slots[key << used_bits >> (64 - NODE_BITS)];
}

static struct place root_of(struct nmt_index *index, uint64_t key)
{
    return (struct place){&index->root[key >> (64 - NMT_INDEX_ROOT_BITS)], NMT_INDEX_ROOT_BITS};
}

/* Follows nodes down to a slot that holds none, and returns what it does hold. */
NMT_INLINE uint32_t descend(struct place *place, uint64_t key)
{
    for (;;) {
        /* Acquire, pairs with the CASes in nmt_index_insert(). */
        uint32_t link = atomic_load_explicit(place->slot, memory_order_acquire);
        if (link == 0 || (link & IS_ENTRY) != 0)
            return link;
        place->slot = slot_in(link, key, place->used_bits);
        place->used_bits += NODE_BITS;
    }
}

uint32_t nmt_index_find(struct nmt_index *index, uint64_t key)
{
    struct place place = root_of(index, key);
    uint32_t link = descend(&place, key);
    return link != 0 && entry_of(link)->key == key ? entry_of(link)->value : 0;
}

uint32_t nmt_index_insert(struct nmt_index *index, uint64_t key, uint32_t value)
{
    uint32_t entry = nmt_table_append(NMT_TABLE_PRIVATE, sizeof(struct entry), sizeof(uint64_t));
    if (entry == NMT_TABLE_FULL)
        return nmt_index_find(index, key);
    *(struct entry *)nmt_table_at(NMT_TABLE_PRIVATE, entry) = (struct entry){key, value};

    for (struct place place = root_of(index, key);;) {
        uint32_t link = descend(&place, key);
        if (link == 0) {
            if (atomic_compare_exchange_strong(place.slot, &link, entry + IS_ENTRY))
                return value;
            continue;
        }
        const struct entry *other = entry_of(link);
        if (other->key == key)
            return other->value;
        /* Push the other entry down a level. If another thread does so first, this node is lost. */
        uint32_t node = nmt_table_append(NMT_TABLE_PRIVATE, sizeof(struct node), sizeof(uint64_t));
        if (node == NMT_TABLE_FULL)
            return 0;
        nmt_store(slot_in(node, other->key, place.used_bits), link);
        atomic_compare_exchange_strong(place.slot, &link, node);
    }
}
