/* For libnmt-report, whose memory is not the program's. */
#ifndef NMT_BACKEND_IGNORE_H
#define NMT_BACKEND_IGNORE_H

#include <nmt/base.h>

/* While on, this thread's new blocks are not counted, and its frees of unknown ones are no loss.
 * Calls nest. */
NMT_API void nmt_ignore(bool on);

#endif
