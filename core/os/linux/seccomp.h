/* The seccomp filters that the host has installed, as far as nmt has been told of them.
 *
 * A filter may kill on a call that it does not know. But it is a small program, so nmt runs it on
 * each of its own calls first. A filter may bind only some threads. nmt obeys it on all, except
 * that a thread which is known to have none may still map memory. */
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
    bool is_for_all;
};

/* Before the host installs a filter, and nmt_seccomp_undo() if that fails. Any address will do.
 * Unless it is for all threads, it is for the calling one, which has thread-local storage. */
struct nmt_seccomp_change nmt_seccomp_add(const struct sock_fprog *filter, bool is_for_all);
void nmt_seccomp_undo(struct nmt_seccomp_change change);

/* A new thread has the filters of the one that made it, and is told whether that had any. */
bool nmt_seccomp_spares_thread(void);
void nmt_seccomp_start_thread(bool is_spared);

/* Whether every filter would simply let the call through. */
bool nmt_seccomp_allows(const struct seccomp_data *call);

#endif
