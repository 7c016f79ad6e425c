/* The two candidates for the site table behind one interface, since their headers are C only.
 * Neither is ever freed, as in the tracker. */
#ifndef NMT_BENCH_SITES_MAPS_H
#define NMT_BENCH_SITES_MAPS_H

#include <stdint.h>

struct site_map {
    void *(*create)(uint32_t most_entries);
    uint32_t (*insert)(void *map, uint64_t key, uint32_t value); /* the key's value */
    uint32_t (*find)(void *map, uint64_t key);                   /* or 0 */
};

extern const struct site_map hash_map, lfht_map;

#endif
