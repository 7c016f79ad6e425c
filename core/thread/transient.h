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

/* The record of any handle or alias, held; NULL if there is none. nmt has started. */
struct nmt_category_record *nmt_category_hold(nmt_category category);
/* The same without a hold, so a transient's record may become another's at any moment. */
struct nmt_category_record *nmt_category_find(nmt_category category);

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

/* nmt_category_hold(), with no release to follow. It is good until the next such call. */
NMT_INLINE struct nmt_category_record *nmt_shard_hold(struct nmt_shard *shard,
                                                      nmt_category category)
{
    struct nmt_category_record *record = shard->transient;
    if (record != NULL && NMT_LIKELY(nmt_load(&record->handle) == category) && category != NMT_ALL)
        return record;
    if ((record = nmt_category_hold(category)) != NULL && nmt_is_transient(record))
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

/* Counts a block in or out of a held record and the transients above it. */
void nmt_transient_count(struct nmt_shard *shard, struct nmt_category_record *transient,
                         uint64_t bytes, bool is_free);

#endif
