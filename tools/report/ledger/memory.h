/* Reads a live process's tables from its memory, which takes the permission to trace it. The
 * process is neither stopped nor signalled. */
#ifndef NMT_REPORT_LEDGER_MEMORY_H
#define NMT_REPORT_LEDGER_MEMORY_H

#include "report/ledger/read.h"
#include "report/proc.h"

struct nmt_memory_reader {
    int fd;
    struct nmt_ledger_header header; /* as it was when the reader was opened */
    bool is_inherited; /* the tables are as a parent left them: nmt has not started in the child */
};

/* maps is of the same thread. False if the process has no tables, or is not tracked although it has
 * them; errno is then ENOENT. */
bool nmt_memory_reader_open(struct nmt_memory_reader *reader, pid_t live_thread,
                            const struct nmt_tracker_maps *maps);
void nmt_memory_reader_close(struct nmt_memory_reader *reader);

uint64_t nmt_generation_address(uint64_t header_address);

struct nmt_ledger_source nmt_memory_source(struct nmt_memory_reader *reader);

/* Opens a reader, and reads the process through it. */
struct nmt_snapshot *nmt_memory_snapshot(pid_t pid, pid_t live_thread, struct nmt_symbols *symbols,
                                         struct nmt_known_stacks *known, struct nmt_error *error);

#endif
