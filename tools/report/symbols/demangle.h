/* C++ and Rust symbols as text, by binutils' demangler. */
#ifndef NMT_REPORT_SYMBOLS_DEMANGLE_H
#define NMT_REPORT_SYMBOLS_DEMANGLE_H

/* Free the results. They are NULL for a symbol of another kind, and for one that is absurdly long.
 */
char *nmt_demangle_cxx(const char *symbol);
char *nmt_demangle_rust(const char *symbol);

#endif
