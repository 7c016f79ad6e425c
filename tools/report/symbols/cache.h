/* Remembers what DWARF said, between runs of nmt. Merely unpacking the C library's takes longer
 * than all the rest of a small report. Any failure is a miss. */
#ifndef NMT_REPORT_SYMBOLS_CACHE_H
#define NMT_REPORT_SYMBOLS_CACHE_H

#include "report/symbols/places.h"

/* Without this there is no cache: a library must not leave files behind for its host. */
void nmt_symbol_cache_enable(void);
/* For a program that has read a file while it was damaged. It is async-signal-safe. */
void nmt_symbol_cache_stop_storing(void);

/* key names a build and its debug information. Returns whether every place was known. */
bool nmt_symbol_cache_find(const char *key, struct nmt_place *places, size_t count,
                           struct nmt_findings *findings);
void nmt_symbol_cache_store(const char *key, const struct nmt_place *places, size_t count,
                            const struct nmt_findings *findings);

#endif
