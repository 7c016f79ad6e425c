/* Starts the figures afresh. */
#ifndef NMT_API_RESET_H
#define NMT_API_RESET_H

#include <stdbool.h>

/* From zero, unless a thread is ending just now; one that ends meanwhile waits. Tracking must be
 * off, with no operation left over from when it was on. */
bool nmt_reset_if_idle(void);

/* From what is live, while no other thread runs and there is no mirror. */
void nmt_reset_for_child(void);

#endif
