#ifndef NMT_PRELOAD_SYSCALLS_H
#define NMT_PRELOAD_SYSCALLS_H

/* Right before exec or _exit(): forgets the seccomp filters of a vfork child, if there is one. nmt
 * must make no further call in it. */
void nmt_guest_leaves(void);

#endif
