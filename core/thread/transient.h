/* Transients: the short-lived categories of nmt_category_open().
 *
 * A transient's block is charged to its nearest named ancestor like any other, so accounts and
 * sites know nothing of transients. It is counted once more in the record of each transient above
 * it. So a close moves no figure: the parent has had them all along.
 *
 * A record is reused only when nobody holds it. It is held by being open, by its children, by its
 * regions, by an operation under way, and by each shard that used it last. */
#ifndef NMT_THREAD_TRANSIENT_H
#define NMT_THREAD_TRANSIENT_H

#include "thread/category.h"
#include "thread/shard.h"

NMT_INLINE bool nmt_is_transient(const struct nmt_category_record *category)
{
    return category->number >= NMT_MAX_CATEGORIES;
}

#define NMT_EACH_TRANSIENT_LEVEL(level, record)                                                    \
    for (struct nmt_category_record *level = (record); nmt_is_transient(level);                    \
         (level) = (level)->above)

/* Whether any has ever been opened. */
static inline bool nmt_transients_exist(void)
{
    return nmt_table_used_bytes(NMT_TABLE_TRANSIENTS) != 0;
}

struct nmt_category_record *nmt_transient_find(nmt_category handle);
struct nmt_category_record *nmt_transient_hold(nmt_category handle);

/* The record of any handle or alias; NULL if there is none. nmt has started. A transient's may
 * become another's at any moment. */
NMT_INLINE struct nmt_category_record *nmt_category_find(nmt_category category)
{
    const nmt_category handle = category & ~NMT_ALIAS;
    if (handle >= NMT_MAX_CATEGORIES)
        return nmt_transient_find(handle);
    return nmt_category_is_named(handle) ? nmt_category_record(handle) : NULL;
}

/* The same, held. */
NMT_INLINE struct nmt_category_record *nmt_category_hold(nmt_category category)
{
    const nmt_category handle = category & ~NMT_ALIAS;
    return handle >= NMT_MAX_CATEGORIES ? nmt_transient_hold(handle) : nmt_category_find(handle);
}

/* False if a transient's record is not in use. It cannot fail for one that is held. */
bool nmt_category_try_hold(struct nmt_category_record *category);
void nmt_transient_release(struct nmt_category_record *transient);

/* category may be NULL. */
NMT_INLINE void nmt_category_release(struct nmt_category_record *category)
{
    if (category != NULL && nmt_is_transient(category))
        nmt_transient_release(category);
}

/* Passes a hold to the shard, which keeps it until it gets another. */
void nmt_shard_keep(struct nmt_shard *shard, struct nmt_category_record *transient);

/* Whether the shard holds the transient with this handle, which is not NMT_ALL. */
NMT_INLINE bool nmt_shard_holds(const struct nmt_shard *shard, nmt_category category)
{
    return NMT_LIKELY(shard->transient != NULL &&
                      nmt_load_plain(&shard->transient->handle) == category);
}

/* nmt_category_hold(), with no release to follow. It is good until the next such call. */
NMT_INLINE struct nmt_category_record *nmt_shard_hold(struct nmt_shard *shard,
                                                      nmt_category category)
{
    if (category != NMT_ALL && nmt_shard_holds(shard, category))
        return shard->transient;
    struct nmt_category_record *record = nmt_category_hold(category);
    if (record != NULL && nmt_is_transient(record))
        nmt_shard_keep(shard, record);
    return record;
}

/* The nearest named category, or NMT_NO_CATEGORY if the handle is unknown. */
nmt_category nmt_category_named(nmt_category category);

/* Of a record that is held; or of its nearest open ancestor. */
nmt_category nmt_category_handle(const struct nmt_category_record *category);

/* parent is held, and open under that handle. Sets *out, which is held by being open. NMT_EINVAL if
 * the parent has just been closed; NMT_ENOMEM if there is no room. */
nmt_status nmt_transient_open(struct nmt_category_record *parent, nmt_category parent_handle,
                              const char *name, struct nmt_category_record **out);

/* For one that the caller holds. If the first succeeds, the second follows; in between the handle
 * is void, and the parent cannot be closed. */
nmt_status nmt_transient_close_begin(struct nmt_category_record *transient, nmt_category handle);
void nmt_transient_close_end(struct nmt_category_record *transient);

void nmt_transient_count_slow(struct nmt_shard *shard, struct nmt_category_record *level,
                              uint64_t bytes, bool is_free);

/* Counts a block in or out of one record. Its taken_bytes include the block, and so are never less
 * than the live bytes. */
NMT_INLINE void nmt_transient_count_level(struct nmt_shard *shard,
                                          struct nmt_category_record *level, uint64_t bytes,
                                          bool is_free)
{
    if (NMT_LIKELY(
            nmt_load_plain(&level->writer) == shard->number &&
            nmt_load_plain(&level->peak_mark) >= shard->peak_mark &&
            !(is_free && nmt_load_plain(&level->taken_bytes) > nmt_load_plain(&level->peak_bytes))))
        nmt_tally_add(&level->own, bytes, is_free, nmt_load(&nmt_mirror_distance));
    else
        nmt_transient_count_slow(shard, level, bytes, is_free);
}

/* The same for a held record and the transients above it. */
NMT_INLINE void nmt_transient_count(struct nmt_shard *shard, struct nmt_category_record *transient,
                                    uint64_t bytes, bool is_free)
{
    NMT_EACH_TRANSIENT_LEVEL (level, transient)
        nmt_transient_count_level(shard, level, bytes, is_free);
}

#endif
