/* An x86-64 ELF file as a decoder sees it: bytes, functions and import slots, by virtual address.
 * Nothing in the file is trusted. */
#ifndef NMT_REPORT_SYMBOLS_X86_64_CODE_FILE_H
#define NMT_REPORT_SYMBOLS_X86_64_CODE_FILE_H

#include "arch/common/cfi.h"
#include "report/symbols/call_sites.h"

#include <stddef.h>

struct nmt_code_bytes {
    const uint8_t *at;
    size_t count;
};

struct nmt_function {
    uint64_t start, end; /* 0 if there is none */
    bool is_signal_frame;
};

struct nmt_code_file *nmt_code_file_open(Elf *elf);
void nmt_code_file_close(struct nmt_code_file *file);

/* From address to the end of its segment. */
struct nmt_code_bytes nmt_code_file_bytes(const struct nmt_code_file *file, uint64_t address);

/* These two come from the unwind tables, which a stripped file still has. */
struct nmt_function nmt_code_file_function(const struct nmt_code_file *file, uint64_t address);
struct nmt_rule nmt_code_file_rule(const struct nmt_code_file *file, uint64_t address);

/* The function whose address the loader stores in the GOT slot, or NULL. */
const char *nmt_code_file_import(const struct nmt_code_file *file, uint64_t slot);
uint64_t nmt_code_file_export(struct nmt_code_file *file, struct nmt_symbol_name name);
bool nmt_code_file_in_plt(const struct nmt_code_file *file, uint64_t address);

#endif
