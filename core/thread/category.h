/* The tree of named categories, and the records of all categories. */
#ifndef NMT_THREAD_CATEGORY_H
#define NMT_THREAD_CATEGORY_H

#include "ledger/table.h"

#include <nmt/category.h>

void nmt_categories_start(void);

/* A handle with this bit is an alias of the one without it. */
#define NMT_ALIAS (UINT32_C(1) << 31)

/* nmt_category_get(), also for use while nmt starts. */
nmt_category nmt_category_make(const char *path);

/* The next descendant of top after category, parents first; NMT_ALL after the last. */
nmt_category nmt_category_next_within(nmt_category category, nmt_category top);

/* The text of each path. A record gets it only once it has won its place in the map. */
extern NMT_HIDDEN _Atomic uint32_t nmt_category_paths[NMT_MAX_CATEGORIES];

/* Safe on any value, also before nmt has started. */
NMT_INLINE bool nmt_category_is_named(nmt_category category)
{
    return category == NMT_ALL ||
           (category < NMT_MAX_CATEGORIES && atomic_load(&nmt_category_paths[category]) != 0);
}

static inline struct nmt_category_record *nmt_category_record(uint32_t number)
{
    return NMT_LIKELY(number < NMT_MAX_CATEGORIES)
               ? NMT_RECORD(NMT_TABLE_CATEGORIES, struct nmt_category_record, number)
               : NMT_RECORD(NMT_TABLE_TRANSIENTS, struct nmt_category_record,
                            number - NMT_MAX_CATEGORIES);
}

/* From a record, which may be NULL, up to the root. */
#define NMT_EACH_LEVEL(level, record)                                                              \
    for (struct nmt_category_record *level = (record); (level) != NULL; (level) = (level)->above)

/* The root is its own parent. */
static inline nmt_category nmt_category_parent(nmt_category category)
{
    return nmt_category_record(category)->parent;
}

/* Whether a category is ancestor, or one of its descendants. */
static inline bool nmt_category_is_within(const struct nmt_category_record *category,
                                          const struct nmt_category_record *ancestor)
{
    while (category->depth > ancestor->depth)
        category = category->above;
    return category == ancestor;
}

#endif
