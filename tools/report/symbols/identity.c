#include "report/symbols/search.h"

#include "base/compiler.h"

#include <stdio.h>
#include <string.h>

struct nmt_search_settings nmt_search_settings;

bool nmt_is_same_build(const struct nmt_file_identity *a, const struct nmt_file_identity *b)
{
    return strcmp(a->build_id, b->build_id) == 0 && strcmp(a->path, b->path) == 0 &&
           a->file_bytes == b->file_bytes && a->modified_unix_ns == b->modified_unix_ns;
}

void nmt_build_id_text(char text[2 * NMT_BUILD_ID_BYTES + 1], const uint8_t *id, size_t bytes)
{
    text[0] = '\0';
    for (size_t i = 0; i < NMT_MIN(bytes, NMT_BUILD_ID_BYTES); i++)
        snprintf(text + 2 * i, 3, "%02x", id[i]);
}
