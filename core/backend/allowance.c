#include "backend/allowance.h"

#include "shard.h"

enum {
    LEAST_CREDIT_BYTES = 1 << 10,
    MOST_CREDIT_BYTES = 1 << 30,
    CREDITS_PER_DISTANCE = 4, /* all shards together are lent at most this part of the way */
    MOST_YIELDS = 1000,
};

struct range {
    int64_t least, most;
};

/* By A2, in this order. */
static struct range bytes_in_use(struct nmt_allowance *allowance)
{
    uint64_t recalled = atomic_load(&allowance->recalled_bytes);
    int64_t taken = atomic_load(&allowance->taken_bytes);
    uint64_t credit = atomic_load(&allowance->lent_bytes) - recalled;
    return (struct range){(int64_t)((uint64_t)taken - credit), taken};
}

static void close_purse(struct nmt_allowance *allowance, nmt_purse *purse)
{
    uint64_t word = purse != NULL && atomic_load(purse) != 0 ? atomic_exchange(purse, 0) : 0;
    if (word == 0)
        return;
    atomic_fetch_sub(&allowance->taken_bytes, (uint32_t)word);
    atomic_fetch_add(&allowance->recalled_bytes, word >> 32);
}

static int64_t credit_to_lend(struct nmt_allowance *allowance, struct range use)
{
    int64_t soft = atomic_load(&allowance->soft_bytes), most = NMT_MAX(use.most, 0);
    int64_t to_soft = most <= soft ? soft - most : NMT_MAX(use.least, 0) - soft;
    int64_t to_hard = atomic_load(&allowance->hard_bytes) - most;
    int64_t distance = NMT_MIN(to_soft, to_hard);
    int64_t shares = (int64_t)CREDITS_PER_DISTANCE * nmt_shard_count();
    return distance < shares * LEAST_CREDIT_BYTES ? 0
                                                  : NMT_MIN(distance / shares, MOST_CREDIT_BYTES);
}

/* Half full, so that it serves allocations and frees alike. */
static void open_purse(struct nmt_allowance *allowance, nmt_purse *purse)
{
    if (purse == NULL || atomic_load(&allowance->doubters) != 0)
        return;
    struct range use = bytes_in_use(allowance);
    int64_t credit = credit_to_lend(allowance, use);
    if (credit == 0)
        return;
    uint64_t capacity = 2 * (uint64_t)credit;
    atomic_fetch_add(&allowance->lent_bytes, capacity);
    if (!atomic_compare_exchange_strong(&allowance->taken_bytes, &use.most, use.most + credit)) {
        atomic_fetch_add(&allowance->recalled_bytes, capacity);
        return;
    }
    atomic_store(purse, capacity << 32 | (uint64_t)credit);
    /* Whoever lowered the limit meanwhile has either seen this purse, or is seen here. */
    if (use.most + credit > atomic_load(&allowance->hard_bytes))
        close_purse(allowance, purse);
}

void nmt_allowance_recall(struct nmt_allowance *allowance)
{
    for (uint32_t number = nmt_shard_count(); number > 0; number--) {
        struct nmt_account *account = nmt_account_numbered(number, allowance->category);
        if (account != NULL)
            close_purse(allowance, &account->purse);
    }
}

static bool is_in_doubt(struct range use, int64_t mark)
{
    return use.least <= mark && mark < use.most;
}

bool nmt_allowance_exceeds(struct nmt_allowance *allowance, int64_t mark)
{
    struct range use = bytes_in_use(allowance);
    if (!is_in_doubt(use, mark))
        return use.most > mark;
    atomic_fetch_add(&allowance->doubters, 1);
    for (int yields = 0; yields < MOST_YIELDS; yields++) {
        nmt_allowance_recall(allowance);
        use = bytes_in_use(allowance);
        if (!is_in_doubt(use, mark))
            break;
        nmt_os_yield();
    }
    atomic_fetch_sub(&allowance->doubters, 1);
    return use.most > mark;
}

bool nmt_allowance_take(struct nmt_allowance *allowance, nmt_purse *purse, int64_t bytes)
{
    close_purse(allowance, purse);
    for (;;) {
        int64_t mark = atomic_load(&allowance->hard_bytes) - bytes;
        int64_t taken = atomic_load(&allowance->taken_bytes);
        if (taken > mark) {
            if (nmt_allowance_exceeds(allowance, mark))
                return false;
        } else if (atomic_compare_exchange_weak(&allowance->taken_bytes, &taken, taken + bytes)) {
            open_purse(allowance, purse);
            return true;
        }
    }
}

void nmt_allowance_add(struct nmt_allowance *allowance, nmt_purse *purse, int64_t bytes)
{
    close_purse(allowance, purse);
    atomic_fetch_add(&allowance->taken_bytes, bytes);
    open_purse(allowance, purse);
}
