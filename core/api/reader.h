/* What libnmt-report needs of the tracker beyond the public API. It calls these through
 * nmt_private(). */
#ifndef NMT_API_READER_H
#define NMT_API_READER_H

#include <nmt/base.h>

/* Copies part of a table, which reads as zeros past its end. Starts nmt if need be; false if it
 * cannot. */
bool nmt_ledger_read(unsigned table, uint32_t offset, void *out, size_t bytes);

/* While on, this thread's new blocks are not counted, and its frees of unknown ones are no loss. A
 * report's memory is not the program's. Calls nest. */
void nmt_ignore(bool on);

#endif
