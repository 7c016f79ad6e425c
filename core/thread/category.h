/* The tree of categories. */
#ifndef NMT_THREAD_CATEGORY_H
#define NMT_THREAD_CATEGORY_H

#include "ledger/table.h"

#include <nmt/category.h>

void nmt_categories_start(void);

/* nmt_category_get(), also for use while nmt starts. */
nmt_category nmt_category_make(const char *path);

/* The next descendant of top after category, parents first; NMT_ALL after the last. */
nmt_category nmt_category_next_within(nmt_category category, nmt_category top);

/* Safe on any value, also before nmt has started. */
bool nmt_category_is_known(nmt_category category);

static inline struct nmt_category_record *nmt_category_record(nmt_category category)
{
    return NMT_RECORD(NMT_TABLE_CATEGORIES, struct nmt_category_record, category);
}

/* The root is its own parent. */
static inline nmt_category nmt_category_parent(nmt_category category)
{
    return nmt_category_record(category)->parent;
}

/* Whether a category is ancestor, or one of its descendants. */
static inline bool nmt_category_is_within(nmt_category category, nmt_category ancestor)
{
    while (category > ancestor)
        category = nmt_category_parent(category);
    return category == ancestor;
}

#endif
