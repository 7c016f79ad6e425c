#include "category.h"

#include "index.h"
#include "ledger/account_math.h"
#include "os/hash.h"
#include "region/region.h"
#include "shard.h"

#include <string.h>

static struct nmt_index by_path;
/* The text of each path. A record gets it only once it has won its place in the index. */
static _Atomic uint32_t paths[NMT_MAX_CATEGORIES];

static uint32_t add_record(nmt_category parent, const char *path, size_t length)
{
    const uint32_t record_bytes = sizeof(struct nmt_category_record);
    if (nmt_table_used_bytes(NMT_TABLE_CATEGORIES) >= NMT_MAX_CATEGORIES * record_bytes)
        return NMT_NO_CATEGORY;
    uint32_t text = nmt_text_add(path, length);
    if (text == 0)
        return NMT_NO_CATEGORY;
    uint32_t number =
        nmt_table_append(NMT_TABLE_CATEGORIES, record_bytes, record_bytes) / record_bytes;
    if (number >= NMT_MAX_CATEGORIES)
        return NMT_NO_CATEGORY;
    struct nmt_category_record *record = nmt_category_record(number);
    record->parent = parent;
    nmt_publish_bytes(&record->parent, sizeof parent);
    atomic_store(&paths[number], text);
    return number;
}

/* Everyone who finds a category does this, so nobody waits for the thread that made it. */
static void put_in_use(nmt_category category)
{
    _Atomic uint32_t *path = &nmt_category_record(category)->path;
    uint32_t text = nmt_load(&paths[category]);
    if (nmt_load(path) != text)
        nmt_publish_store(path, text);
}

void nmt_categories_start(void)
{
    const uint32_t record_bytes = sizeof(struct nmt_category_record);
    if (nmt_table_used_bytes(NMT_TABLE_CATEGORIES) == 0)
        nmt_table_append(NMT_TABLE_CATEGORIES, record_bytes, record_bytes);
    atomic_store(&paths[NMT_ALL], nmt_text_add("", 0));
    put_in_use(NMT_ALL);
}

static nmt_category intern(nmt_category parent, const char *path, size_t length)
{
    uint64_t key = nmt_hash_bytes(0, path, length);
    for (;; key = nmt_mix(key + 1)) {
        nmt_category category = nmt_index_find(&by_path, key);
        if (category == 0) {
            category = add_record(parent, path, length);
            if (category == NMT_NO_CATEGORY ||
                (category = nmt_index_insert(&by_path, key, category)) == 0)
                return NMT_NO_CATEGORY;
        }
        const char *found = nmt_table_at(NMT_TABLE_TEXT, nmt_load(&paths[category]));
        if (strncmp(found, path, length) == 0 && found[length] == '\0') {
            put_in_use(category);
            return category;
        }
    }
}

static nmt_category find_or_make(const char *path)
{
    static const char blanks[] = " \t\r\n";
    char clean[NMT_MAX_PATH_BYTES];
    size_t clean_length = 0;
    nmt_category category = NMT_ALL;
    while (category != NMT_NO_CATEGORY && *(path += strspn(path, " \t\r\n/")) != '\0') {
        size_t raw_length = strcspn(path, "/"), length = raw_length;
        while (strchr(blanks, path[length - 1]) != NULL)
            length--;
        if (clean_length > 0)
            clean[clean_length++] = '/';
        memcpy(clean + clean_length, path, length);
        clean_length += length;
        category = intern(category, clean, clean_length);
        path += raw_length;
    }
    return category;
}

nmt_category nmt_category_make(const char *path)
{
    bool is_valid = path != NULL && strnlen(path, NMT_MAX_PATH_BYTES + 1) <= NMT_MAX_PATH_BYTES;
    return is_valid ? find_or_make(path) : NMT_NO_CATEGORY;
}

nmt_category nmt_category_get(const char *path)
{
    if (!nmt_start())
        return NMT_NO_CATEGORY;
    nmt_category category = nmt_category_make(path);
    if (category == NMT_NO_CATEGORY)
        nmt_note_loss(NMT_LOSS_BAD_CALLS);
    return category;
}

bool nmt_category_is_known(nmt_category category)
{
    return category == NMT_ALL ||
           (category < NMT_MAX_CATEGORIES && atomic_load(&paths[category]) != 0);
}

const char *nmt_category_path(nmt_category category)
{
    if (category == NMT_ALL)
        return "";
    return nmt_category_is_known(category)
               ? nmt_table_at(NMT_TABLE_TEXT, nmt_load(&paths[category]))
               : NULL;
}

static struct nmt_sum sum_accounts(nmt_category category)
{
    struct nmt_sum sum = {0};
    if (category == NMT_ALL)
        nmt_sum_tally(&sum, &nmt_header()->unassigned, false);
    for (uint32_t number = nmt_shard_count(); number > 0; number--) {
        const struct nmt_account *account = nmt_account_numbered(number, category);
        if (account != NULL)
            nmt_sum_account(&sum, account, 0);
    }
    return sum;
}

nmt_stats nmt_category_read(nmt_category category)
{
    const struct nmt_category_record *record = nmt_category_record(category);
    struct nmt_sum sum = sum_accounts(category);
    /* A sum is no instant: it can miss a free, and see the allocation that this made room for. If
     * a second one shows that threads were at work, the ceiling is nearer the truth. */
    uint64_t ceiling = (uint64_t)atomic_load(&record->ceiling_bytes);
    if (ceiling != 0 && nmt_live(sum.allocated_bytes, sum.freed_bytes) > ceiling &&
        sum_accounts(category).freed_bytes != sum.freed_bytes)
        sum.freed_bytes = sum.allocated_bytes - ceiling;

    int64_t arena_bytes = atomic_load(&record->arena_bytes);
    int64_t arena_peak_bytes = atomic_load(&record->arena_peak_bytes);
    nmt_stats stats = {
        .live_bytes = nmt_live(sum.allocated_bytes, sum.freed_bytes),
        .live_blocks = nmt_live(sum.allocated_blocks, sum.freed_blocks),
        .peak_bytes = nmt_peak_bytes(record, &sum),
        .total_bytes = sum.allocated_bytes,
        .total_blocks = sum.allocated_blocks,
        .arenas = (uint64_t)atomic_load(&record->arenas),
        .arena_bytes = (uint64_t)arena_bytes,
        .arena_peak_bytes = (uint64_t)NMT_MAX(arena_peak_bytes, arena_bytes),
    };
    nmt_regions_add_stats(category, &stats);
    return stats;
}

nmt_status nmt_category_stats(nmt_category category, nmt_stats *out)
{
    if (out == NULL || !nmt_category_is_known(category))
        return NMT_EINVAL;
    if (!nmt_start())
        return NMT_ENOMEM;
    *out = nmt_category_read(category);
    return NMT_OK;
}
