#include "report/live/shared.h"

#include "report/files.h"
#include "report/live/mappings.h"

/* A private mapping that can be written may have pages of its own. */
static bool is_shared(const struct nmt_mapping *mapping)
{
    return nmt_mapping_allows(mapping, 's') ||
           (mapping->inode != 0 && !nmt_mapping_allows(mapping, 'w'));
}

/* A System V segment shows its id as the inode, which anonymous shared memory may have too. */
static uint64_t object_of(const struct nmt_mapping *mapping)
{
    const uint64_t kind = nmt_has_prefix(mapping->name, "/SYSV") ? nmt_hash_text(mapping->name) : 0;
    return nmt_hash_word(nmt_hash_word(kind, mapping->device), mapping->inode);
}

static bool is_programs(const struct nmt_region_row *region)
{
    return region->space == 0 && region->use == NMT_REGION_PROGRAM;
}

void nmt_find_shared_ranges(struct nmt_snapshot *snapshot, pid_t live_thread)
{
    const struct nmt_region_row *regions = snapshot->regions.at;
    size_t next = 0;
    while (next < snapshot->regions.count && !is_programs(&regions[next]))
        next++;
    if (next == snapshot->regions.count)
        return;
    struct nmt_mappings mappings;
    nmt_mappings_read(&mappings, live_thread, NMT_MAPPINGS_LISTED);
    NMT_EACH (mapping, mappings.all) {
        while (next < snapshot->regions.count &&
               (!is_programs(&regions[next]) ||
                regions[next].base + regions[next].bytes <= mapping->start))
            next++;
        if (next < snapshot->regions.count && regions[next].base < mapping->end &&
            is_shared(mapping))
            nmt_snapshot_push(snapshot, shared_ranges,
                              (struct nmt_shared_range){mapping->start,
                                                        mapping->end - mapping->start,
                                                        object_of(mapping), mapping->file_offset});
    }
    nmt_mappings_free(&mappings);
}
