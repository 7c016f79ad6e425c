#include "budget/share.h"

#include "ledger/sums.h"

#define EACH_CHARGED_LEVEL(level, share)                                                           \
    for (struct nmt_category_record *level = (share)->category;                                    \
         (level) != NULL && (level)->depth >= (share)->least_depth; (level) = (level)->above)

static bool counts_in(const struct nmt_share *share, const struct nmt_category_record *level)
{
    return share->category != NULL && level->depth >= share->least_depth &&
           nmt_category_is_within(share->category, level);
}

static uint64_t bytes_in(const struct nmt_share *share, const struct nmt_category_record *level)
{
    return counts_in(share, level) ? share->bytes : 0;
}

bool nmt_share_admit(const struct nmt_share *share, const struct nmt_share *replaced)
{
    EACH_CHARGED_LEVEL (level, share) {
        if (nmt_budget_take(level, nmt_live(share->bytes, bytes_in(replaced, level))))
            continue;
        struct nmt_share taken = {share->category, share->bytes, level->depth + 1u};
        nmt_share_conclude(&taken, replaced, true, false);
        return false;
    }
    return true;
}

void nmt_share_conclude(const struct nmt_share *share, const struct nmt_share *replaced,
                        bool was_admitted, bool is_counted)
{
    EACH_CHARGED_LEVEL (level, share) {
        const uint64_t before = bytes_in(replaced, level);
        const uint64_t rest = (is_counted ? share->bytes - before : 0) -
                              (was_admitted ? nmt_live(share->bytes, before) : 0);
        if (rest != 0)
            nmt_budget_add(level, (int64_t)rest);
    }
    EACH_CHARGED_LEVEL (level, replaced) {
        if (is_counted && !counts_in(share, level))
            nmt_budget_add(level, -(int64_t)replaced->bytes);
    }
}

void nmt_share_give_back(const struct nmt_share *share)
{
    EACH_CHARGED_LEVEL (level, share)
        nmt_budget_add(level, -(int64_t)share->bytes);
}
