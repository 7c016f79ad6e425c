/* Gives the tables their mirror in the ledger file, and grows it with them. */
#ifndef NMT_LEDGER_MIRROR_H
#define NMT_LEDGER_MIRROR_H

#include "ledger/table.h"

/* Creates the file and fills it, while other threads go on writing. One caller at a time, and only
 * while there is no mirror. folder and size_bytes are as for nmt_file_create(). If the folder has
 * no room the file stays, empty, to show that the process is tracked. */
bool nmt_mirror_open(const char *folder, uint64_t size_bytes);

/* In a child, before anything else: lets go of the parent's file. If it cannot, it never writes to
 * it, and gets none of its own. */
void nmt_mirror_abandon(void);

/* Mirrors a table's first end_bytes from now on, and tells readers of them. If the file cannot grow
 * they go unpublished. */
void nmt_mirror_cover(unsigned table, uint32_t end_bytes);

/* Copies records that are being written, without tearing any aligned word. */
void nmt_copy_changing(void *to, const void *from, size_t bytes);

#endif
