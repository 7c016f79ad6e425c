/* A process in a container or sandbox may not reach the ledgers' folder. The `nmt run` or
 * `nmt attach` outside then makes its ledger, and passes it over a Unix socket: a grant.
 *
 * The process gets that file and an allowance (quota.h), and never the folder. All of this has the
 * guarantees of os.h. */
#ifndef NMT_LEDGER_LINUX_GRANT_H
#define NMT_LEDGER_LINUX_GRANT_H

#include "ledger/layout.h"

#include <sys/socket.h>

/* The process as it is seen from outside, since it may have no /proc. */
struct nmt_grant {
    uint32_t ledger_version;
    uint64_t size_bytes, pid_namespace, start_ticks;
    struct nmt_sighting sighting;
};

/* A grant comes with the file, opened twice: a lock on the second would pass to children. */
enum { NMT_GRANT_LOCKED, NMT_GRANT_MAPPED, NMT_GRANT_ALLOWANCE, NMT_GRANT_FILES };

/* One message with up to NMT_GRANT_FILES descriptors. Neither call waits. Receiving stores -1 for
 * those that did not come, and fails unless the message has the given size. */
bool nmt_message_send(long socket, const void *body, size_t bytes, const int *files, size_t count);
bool nmt_message_receive(long socket, void *body, size_t bytes, int files[NMT_GRANT_FILES]);

/* An `nmt run` listens on an abstract socket, which no change of root or mounts can hide. A client
 * sends one of these, as a byte. */
enum nmt_run_request {
    NMT_ASKS_FOR_GRANT,
    NMT_ASKS_FOR_PLANS,  /* for embedded allocators; the answer is a byte with their file */
    NMT_OFFERS_LISTENER, /* with a socket, for another network namespace */
};

/* run is the name of the run's folder. These return -1 on failure. */
long nmt_run_listen(const char *run);
long nmt_run_connect(const char *run);
long nmt_plans_from_run(const char *run);

bool nmt_grant_from_run(const char *run, struct nmt_grant *grant, int files[NMT_GRANT_FILES]);
/* Makes a pair of sockets. `nmt attach` sees that call return, and sends the grant at once. */
bool nmt_grant_from_tracer(struct nmt_grant *grant, int files[NMT_GRANT_FILES]);

#endif
