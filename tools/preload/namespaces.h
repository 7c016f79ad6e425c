/* Keeps `nmt run` within reach of a sandbox that has both mounts and a network of its own. None of
 * this needs thread-local storage. */
#ifndef NMT_PRELOAD_NAMESPACES_H
#define NMT_PRELOAD_NAMESPACES_H

/* Before a call of unshare or clone with these flags. Returns a connection to the run, or -1. */
long nmt_namespaces_leave(unsigned long flags);

/* After it, in the caller and in a child. The call's result is 0 in the new namespaces. */
void nmt_namespaces_arrive(long connection, long result);

#endif
