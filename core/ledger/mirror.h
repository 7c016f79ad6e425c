/* Gives the tables their mirror in the ledger file, and grows it with them. */
#ifndef NMT_LEDGER_MIRROR_H
#define NMT_LEDGER_MIRROR_H

#include "ledger/table.h"

/* Creates the file and fills it, while other threads go on writing. One caller at a time, and only
 * while there is no mirror. folder may be NULL; tidy is as for nmt_os_ledger_create(). */
bool nmt_mirror_open(const char *folder, void (*tidy)(int));

/* In a child, before anything else: lets go of the parent's file. If it cannot, it never writes to
 * it, and gets none of its own. */
void nmt_mirror_abandon(void);

/* Makes it safe to write to the mirror of a table's first end_bytes, and tells readers of them. If
 * the file cannot grow they go unpublished. has_spare: the table's spare room is mapped. */
bool nmt_mirror_cover(unsigned table, uint32_t end_bytes, bool has_spare);

/* Copies records that are being written, without tearing any aligned word. */
void nmt_copy_changing(void *to, const void *from, size_t bytes);

#endif
