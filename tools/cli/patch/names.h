/* Finds an embedded allocator's entry points among a module's symbols. */
#ifndef NMT_CLI_PATCH_NAMES_H
#define NMT_CLI_PATCH_NAMES_H

#include "patch/code.h"

#define NO_FAMILY (-1) /* of a standard name, such as malloc */

struct found_entry {
    const struct code_symbol *symbol;
    const struct nmt_entry_point *point;
    int family;
    bool is_operator; /* and has no other name */
};

struct found_names {
    NMT_ARRAY(struct found_entry) entries; /* one for each address */
    /* What only an entry point should call: slow paths, and the compiler's copies of entries. */
    NMT_ARRAY(const struct code_symbol *) insides;
    unsigned families;         /* a bit for each that has an entry under a name of its own */
    unsigned families_in_full; /* and for each that has its rarest way to free */
    bool has_malloc;
};

/* genuine has a bit for each family that the module is known to hold. */
void names_find(const struct code *code, unsigned genuine, struct found_names *found);
void names_free(struct found_names *found);

/* Whether the name lies in the namespace of one of the families. */
bool names_is_allocators(const char *name, unsigned families);

#endif
