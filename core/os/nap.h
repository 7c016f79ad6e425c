/* A short sleep, with the guarantees of os.h. */
#ifndef NMT_OS_NAP_H
#define NMT_OS_NAP_H

/* Leaves the CPU idle, which a yield does not, so that it can take over a thread that waits for
 * another CPU. nanoseconds is less than a second; a signal may cut it short. */
void nmt_os_nap(long nanoseconds);

#endif
