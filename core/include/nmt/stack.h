/* nmt's stack walker, for the program's own use. */
#ifndef NMT_STACK_API_H
#define NMT_STACK_API_H

#include <nmt/base.h>

/* Stores up to count return addresses, innermost first, after skipping skip of them. The first of
 * all lies in the function that made this call. Zeroes the rest of frames, and returns the number
 * stored. It sees the innermost 512 frames, and works at every level.
 *
 * It needs no frame pointers and passes signal frames. On x86-64 and AArch64 it never faults on a
 * bad stack; on other CPUs it is the compiler's unwinder. Where a signal interrupted a frame, the
 * address is that of the interrupted instruction plus one, so that one less than any address is the
 * one to look up.
 */
NMT_API size_t nmt_stack_capture(void **frames, size_t count, size_t skip);

#include <nmt/disabled.h>

#endif
