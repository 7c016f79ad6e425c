/* Safe points in a program of musl, whose frames libdw cannot unwind. None need be: musl holds no
 * lock that dlopen() takes while it calls back, and dlopen() uses no allocator but musl's own. */
#ifndef NMT_CLI_ATTACH_MUSL_H
#define NMT_CLI_ATTACH_MUSL_H

#include "attach/borrow.h"
#include "attach/image.h"

/* Whether a frame of nmt's may lie beyond musl's: under a call that is at work, or a signal. */
bool musl_may_hide_nmt(const struct image *image, const struct nmt_borrowed *thread);

/* As safe_point_obstacle(). */
const char *musl_obstacle(const struct image *image, const struct nmt_borrowed *thread);

#endif
