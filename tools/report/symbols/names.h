/* Turns a linker's symbol into the name that a programmer wrote. */
#ifndef NMT_REPORT_SYMBOLS_NAMES_H
#define NMT_REPORT_SYMBOLS_NAMES_H

#include <stdbool.h>

/* C++ and Rust names come out qualified, without return type or parameters. Versions and the
 * suffixes of compiler-made clones go. Free the result; it is NULL if there is no memory. */
char *nmt_bare_name(const char *symbol);

bool nmt_is_mangled(const char *symbol);

#endif
