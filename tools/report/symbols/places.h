/* Addresses are looked up in sorted batches. Each source of names is then read once from end to
 * end, and needs no index of its own. */
#ifndef NMT_REPORT_SYMBOLS_PLACES_H
#define NMT_REPORT_SYMBOLS_PLACES_H

#include "report/collections.h"

struct nmt_source_frame {
    const char *function, *file; /* "" if unknown */
    uint32_t line;
};

/* An address inside a call instruction, and what is known about it. */
struct nmt_place {
    uint64_t address;
    const char *symbol; /* or NULL */
    /* If the second is set, the first few functions that share the code at twins_address. */
    const char *twins[3];
    uint64_t twins_address;
    uint32_t first_frame, frame_count; /* in nmt_findings.frames, innermost first */
    bool is_cached;
};

struct nmt_findings {
    NMT_ARRAY(struct nmt_source_frame) frames;
    struct nmt_texts texts;
    bool out_of_memory;
};

/* The index of the first place at or above address. */
static inline size_t nmt_first_place(const struct nmt_place *places, size_t count, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (places[middle].address < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* A lasting copy of text, which is NULL if making it ran out of memory. */
static inline const char *nmt_findings_text(struct nmt_findings *findings, const char *text)
{
    const char *stored = text != NULL ? nmt_texts_intern(&findings->texts, text) : NULL;
    findings->out_of_memory |= stored == NULL;
    return stored != NULL ? stored : "";
}

#endif
