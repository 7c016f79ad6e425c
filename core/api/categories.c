/* Opening and closing a transient, in each layer that knows it. */
#include "api/budgets.h"
#include "ledger/notes.h"
#include "region/region.h"
#include "region/totals.h"
#include "thread/transient.h"

nmt_category nmt_category_open(nmt_category parent, const char *name)
{
    struct nmt_category_record *above =
        name != NULL && nmt_start() ? nmt_category_hold(parent) : NULL;
    struct nmt_category_record *transient = NULL;
    const nmt_status status = above != NULL
                                  ? nmt_transient_open(above, parent & ~NMT_ALIAS, name, &transient)
                                  : NMT_EINVAL;
    nmt_category_release(above);
    if (status == NMT_EINVAL) {
        nmt_bad_call();
        return NMT_NO_CATEGORY;
    }
    if (status != NMT_OK) {
        nmt_note_loss(NMT_LOSS_DROPPED_CATEGORIES);
        return parent | NMT_ALIAS;
    }
    nmt_budget_renew(transient);
    nmt_totals_clear_peak(transient->number);
    return nmt_load(&transient->handle);
}

nmt_status nmt_category_close(nmt_category category)
{
    if ((category & NMT_ALIAS) != 0 && nmt_start() && nmt_category_find(category) != NULL)
        return NMT_OK;
    struct nmt_category_record *transient = nmt_start() ? nmt_category_hold(category) : NULL;
    const nmt_status status = transient != NULL && nmt_is_transient(transient)
                                  ? nmt_transient_close_begin(transient, category)
                                  : NMT_EINVAL;
    if (status == NMT_OK) {
        nmt_budget_close(transient);
        nmt_regions_pass_to_parent(transient);
        nmt_transient_close_end(transient);
    } else {
        nmt_bad_call();
    }
    nmt_category_release(transient);
    return status;
}

const char *nmt_category_path(nmt_category category)
{
    if (category == NMT_ALL)
        return "";
    const struct nmt_category_record *record = nmt_start() ? nmt_category_find(category) : NULL;
    return record != NULL ? nmt_table_at(NMT_TABLE_TEXT, nmt_load(&record->path)) : NULL;
}
