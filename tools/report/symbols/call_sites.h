/* Reads machine code in an ELF file to tell where calls and tail calls lead. For reports only: it
 * allocates. Addresses are virtual addresses in the file. */
#ifndef NMT_REPORT_SYMBOLS_CALL_SITES_H
#define NMT_REPORT_SYMBOLS_CALL_SITES_H

#include "report/symbols/search.h"

#include <stdbool.h>
#include <stdint.h>

/* An address in the same file, or the name of an import, or neither if it is not known. */
struct nmt_destination {
    uint64_t address;
    const char *import;
};

struct nmt_call_site {
    /* The start of the function that holds the call. 0 if that is unknown, or is no ordinary
     * function: a PLT stub, the lazy-binding trampoline or the signal trampoline. */
    uint64_t function;
    struct nmt_destination callee;
};

struct nmt_tail_calls {
    enum { NMT_NO_JUMP, NMT_ONE_JUMP, NMT_SOME_JUMPS } count; /* some: several, or not looked for */
    uint64_t first_end; /* the address after the first one's jump */
    struct nmt_destination first;
    bool all_alike; /* they have one, known destination */
};

struct nmt_symbol_name {
    const char *text;
    uint32_t gnu_hash; /* as elf_gnu_hash() gives it */
};

/* In place of an export's address: only the loader knows which of several it is. */
#define NMT_AMBIGUOUS_EXPORT UINT64_MAX

struct nmt_code_file;

struct nmt_call_decoder {
    /* NULL for a file of another CPU or without unwind tables. elf must outlive the result. */
    struct nmt_code_file *(*open)(Elf *elf);
    void (*close)(struct nmt_code_file *file);
    struct nmt_call_site (*call_site)(struct nmt_code_file *file, uint64_t return_address);
    /* Of a function that is known to have been called. */
    struct nmt_tail_calls (*tail_calls)(struct nmt_code_file *file, uint64_t function);
    struct nmt_symbol_name (*name_of)(const char *text);
    /* The address of the function that the file exports under name; 0 if it has none. */
    uint64_t (*find_export)(struct nmt_code_file *file, struct nmt_symbol_name name);
};

/* NULL on a CPU that has none. */
extern const struct nmt_call_decoder *const nmt_call_decoder;

#endif
