/* The seccomp filters that the host has installed, as far as nmt has been told of them.
 *
 * A filter may kill on a call that it does not know. But it is a small program, so nmt runs it on
 * each of its own calls first. A filter may bind only some threads; nmt obeys it on all. */
#ifndef NMT_OS_LINUX_SECCOMP_H
#define NMT_OS_LINUX_SECCOMP_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>

/* Filters outlive exec, so the shim hands them to the next program in this variable. */
#define NMT_SECCOMP_VARIABLE "NMT_SECCOMP"

/* The filters, as that variable's entry in an environment; NULL if there are none. */
const char *nmt_seccomp_filters(void);

/* Takes on the filters in the environment. Comes before nmt's first system call. */
void nmt_seccomp_inherit(void);

struct nmt_seccomp_change {
    const char *before, *after;
};

/* Before the host installs a filter, and nmt_seccomp_undo() if that fails. Any address will do. */
struct nmt_seccomp_change nmt_seccomp_add(const struct sock_fprog *filter);
void nmt_seccomp_undo(struct nmt_seccomp_change change);

/* Whether every filter would simply let the call through. */
bool nmt_seccomp_allows(const struct seccomp_data *call);

#endif
