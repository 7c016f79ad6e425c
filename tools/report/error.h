/* Why something failed, as one line for the user. */
#ifndef NMT_REPORT_ERROR_H
#define NMT_REPORT_ERROR_H

#include <stdbool.h>

struct nmt_error {
    char text[1024]; /* starts in lower case, with no full stop; may quote untrusted text */
};

/* Sets the text, for which %m is errno's. Returns false. */
bool nmt_fail(struct nmt_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
