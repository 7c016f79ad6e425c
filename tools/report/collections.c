#include "report/collections.h"

#include "base/compiler.h"

#include <stdlib.h>
#include <string.h>

bool nmt_array_grow(void *at, size_t *capacity, size_t wanted, size_t item_bytes)
{
    size_t count = NMT_MAX(wanted, *capacity * 2 + 8);
    void *items;
    memcpy(&items, at, sizeof items);
    items = reallocarray(items, count, item_bytes);
    if (items == NULL)
        return false;
    memcpy(at, &items, sizeof items);
    *capacity = count;
    return true;
}

uint64_t nmt_hash_text(const char *text)
{
    uint64_t hash = 0, word;
    size_t left = strlen(text);
    for (; left >= sizeof word; text += sizeof word, left -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = nmt_hash_word(hash, word);
    }
    word = 0;
    memcpy(&word, text, left);
    return nmt_hash_word(hash, word);
}

static void place(struct nmt_row_index *index, struct nmt_row_slot slot)
{
    uint32_t at = slot.hash;
    while (index->slots[at & index->mask].row_plus_one != 0)
        at++;
    index->slots[at & index->mask] = slot;
    index->count++;
}

static bool has_room(const struct nmt_row_index *index, size_t count)
{
    return count <= index->mask / 4 * 3;
}

bool nmt_row_index_reserve(struct nmt_row_index *index, size_t count)
{
    if (has_room(index, count))
        return true;
    if (count > UINT32_MAX / 4)
        return false;
    struct nmt_row_index grown = {.mask = 63};
    while (!has_room(&grown, count))
        grown.mask = grown.mask * 2 + 1;
    grown.slots = calloc((size_t)grown.mask + 1, sizeof *grown.slots);
    if (grown.slots == NULL)
        return false;
    for (uint32_t i = 0; index->slots != NULL && i <= index->mask; i++) {
        if (index->slots[i].row_plus_one != 0)
            place(&grown, index->slots[i]);
    }
    free(index->slots);
    *index = grown;
    return true;
}

bool nmt_row_index_add(struct nmt_row_index *index, uint64_t hash, size_t row)
{
    if (!nmt_row_index_reserve(index, index->count + (size_t)1))
        return false;
    place(index, (struct nmt_row_slot){(uint32_t)hash, (uint32_t)row + 1});
    return true;
}

const char *nmt_texts_intern(struct nmt_texts *texts, const char *text)
{
    if (*text == '\0')
        return "";
    uint64_t hash = nmt_hash_text(text);
    NMT_EACH_MATCH (row, &texts->index, hash) {
        if (strcmp(texts->all.at[row], text) == 0)
            return texts->all.at[row];
    }
    char *copy = strdup(text);
    if (copy == NULL || !nmt_array_push(&texts->all, copy)) {
        free(copy);
        return NULL;
    }
    return nmt_row_index_add(&texts->index, hash, texts->all.count - 1) ? copy : NULL;
}

void nmt_texts_free(struct nmt_texts *texts)
{
    NMT_EACH (text, texts->all)
        free(*text);
    free(texts->all.at);
    free(texts->index.slots);
}
