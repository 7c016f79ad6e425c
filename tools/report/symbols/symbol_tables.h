/* Names from ELF symbol tables. */
#ifndef NMT_REPORT_SYMBOLS_SYMBOL_TABLES_H
#define NMT_REPORT_SYMBOLS_SYMBOL_TABLES_H

#include "report/symbols/elf_files.h"

/* Sets the symbol of each place that lies within a function's stated extent, and its twins. */
void nmt_elf_find_symbols(const struct nmt_elf_files *files, struct nmt_place *places,
                          size_t count);

#endif
