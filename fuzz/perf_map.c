/* A perf map of arbitrary contents. */
#include "report/symbols/perf_map.h"
#include "base/compiler.h"
#include "target.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nmt_place places[] = {{.address = 0},
                                 {.address = 0x10},
                                 {.address = 0x11},
                                 {.address = 0xfff},
                                 {.address = UINT64_MAX}};
    FILE *map = size > 0 ? fmemopen((void *)data, size, "r") : NULL;
    if (map == NULL)
        return 0;
    struct nmt_findings findings = {0};
    nmt_perf_map_find(map, places, NMT_COUNT_OF(places), &findings);
    fclose(map);

    /* A name is part of one line of the file. */
    for (size_t i = 0; i < NMT_COUNT_OF(places); i++) {
        const char *name = places[i].symbol;
        if (name != NULL && (strchr(name, '\n') || !memmem(data, size, name, strlen(name))))
            abort();
    }
    free(findings.frames.at);
    nmt_texts_free(&findings.texts);
    return 0;
}
