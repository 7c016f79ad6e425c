/* Turns a ledger into a snapshot. The ledger may be changing, half written or damaged. */
#ifndef NMT_REPORT_LEDGER_READ_H
#define NMT_REPORT_LEDGER_READ_H

#include "report/ledger/known_stacks.h"
#include "report/ledger/region_reader.h"
#include "report/symbols/symbols.h"
#include "report/target.h"

struct nmt_ledger_request {
    struct nmt_ledger_source source;
    const char *name; /* for errors */
    bool running;
    bool is_inherited;           /* they are a parent's, in a child that has not touched them */
    pid_t live_pid;              /* of a thread of the process that /proc shows, or 0 */
    struct nmt_symbols *symbols; /* NULL asks for a summary */
    /* Set for a member of a tree, whose snapshot then borrows its stacks from there. */
    struct nmt_known_stacks *known_stacks;
};

struct nmt_snapshot *nmt_ledger_snapshot(const struct nmt_ledger_request *request,
                                         struct nmt_error *error);

/* Calls nmt_symbols_hold() for each module, and reads nothing else. */
void nmt_ledger_hold_modules(const struct nmt_ledger_request *request);

/* Reads the header, and checks its magic and version. */
bool nmt_ledger_read_header(const struct nmt_ledger_request *request,
                            struct nmt_ledger_header *header, struct nmt_error *error);

#endif
