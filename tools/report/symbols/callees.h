/* Which functions a call went through before it reached the next frame inwards. */
#ifndef NMT_REPORT_SYMBOLS_CALLEES_H
#define NMT_REPORT_SYMBOLS_CALLEES_H

#include "report/symbols/symbols.h"

#define NMT_MAX_LOST_FRAMES 4

/* A function that left the stack by a tail call. */
struct nmt_lost_frame {
    uint32_t code;      /* stands in for its return address; 0 if no module of the report has it */
    bool is_at_jump;    /* or else at the function's entry */
    const char *import; /* the symbol that it was called by, if there is no code */
};

struct nmt_callees;

/* Decodes the call before each of naming's returns, which have been named. NULL if this CPU has no
 * decoder or there is no memory. Free it, with the symbols that it gave out, before the next use of
 * symbols. */
struct nmt_callees *nmt_callees_new(struct nmt_symbols *symbols, const struct nmt_naming *naming);
void nmt_callees_free(struct nmt_callees *callees);

/* The frames that are certainly missing between two of the returns, outermost first. inner is NULL
 * for the call that nmt recorded. */
size_t nmt_callees_between(struct nmt_callees *callees, const struct nmt_return *outer,
                           const struct nmt_return *inner,
                           struct nmt_lost_frame lost[NMT_MAX_LOST_FRAMES]);

#endif
