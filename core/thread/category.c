#include "thread/category.h"

#include "base/hash.h"
#include "ledger/hash_map.h"
#include "ledger/mirror.h"
#include "ledger/notes.h"
#include "thread/process.h"

#include <string.h>

static struct nmt_hash_map by_path;
_Atomic uint32_t nmt_category_paths[NMT_MAX_CATEGORIES];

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
    record->handle = record->number = record->named = (uint16_t)number;
    record->parent = parent;
    record->above = nmt_category_record(parent);
    record->depth = record->above->depth + 1;
    nmt_mirror_bytes(&record->parent, sizeof parent);
    /* Before anyone can count in it. If it then loses its place, it stays an empty child. */
    _Atomic uint16_t *first = &nmt_category_record(parent)->first_child;
    record->next_sibling = atomic_load(first);
    while (!atomic_compare_exchange_weak(first, &record->next_sibling, (uint16_t)number)) {
    }
    atomic_store(&nmt_category_paths[number], text);
    return number;
}

/* Everyone who finds a category does this, so nobody waits for the thread that made it. */
static void put_in_use(nmt_category category)
{
    _Atomic uint32_t *path = &nmt_category_record(category)->path;
    uint32_t text = nmt_load(&nmt_category_paths[category]);
    if (nmt_load(path) != text)
        nmt_mirror_store(path, text);
}

void nmt_categories_start(void)
{
    const uint32_t record_bytes = sizeof(struct nmt_category_record);
    if (nmt_table_used_bytes(NMT_TABLE_CATEGORIES) == 0)
        nmt_table_append(NMT_TABLE_CATEGORIES, record_bytes, record_bytes);
    atomic_store(&nmt_category_paths[NMT_ALL], nmt_text_add("", 0));
    put_in_use(NMT_ALL);
}

static nmt_category intern(nmt_category parent, const char *path, size_t length)
{
    uint64_t key = nmt_hash_bytes(0, path, length);
    for (;; key = nmt_mix(key + 1)) {
        nmt_category category = nmt_hash_map_find(&by_path, key);
        if (category == 0) {
            category = add_record(parent, path, length);
            if (category == NMT_NO_CATEGORY ||
                (category = nmt_hash_map_insert(&by_path, key, category)) == 0)
                return NMT_NO_CATEGORY;
        }
        const char *found = nmt_table_at(NMT_TABLE_TEXT, nmt_load(&nmt_category_paths[category]));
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
    while (*(path += strspn(path, " \t\r\n/")) != '\0') {
        size_t raw_length = strcspn(path, "/"), length = raw_length;
        while (strchr(blanks, path[length - 1]) != NULL)
            length--;
        if (clean_length > 0)
            clean[clean_length++] = '/';
        memcpy(clean + clean_length, path, length);
        clean_length += length;
        const nmt_category child = intern(category, clean, clean_length);
        if (child == NMT_NO_CATEGORY)
            return NMT_ALIAS | category;
        category = child;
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
    else if (category & NMT_ALIAS)
        nmt_note_loss(NMT_LOSS_DROPPED_CATEGORIES);
    return category;
}

nmt_category nmt_category_next_within(nmt_category category, nmt_category top)
{
    nmt_category next = atomic_load(&nmt_category_record(category)->first_child);
    for (; next == NMT_ALL && category != top; category = nmt_category_parent(category))
        next = nmt_category_record(category)->next_sibling;
    return next;
}
