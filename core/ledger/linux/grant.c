#include "ledger/linux/grant.h"

#include "os/linux/syscall.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC)

enum { MOST_WAIT_SECONDS = 10 };

struct rights {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(NMT_GRANT_FILES * sizeof(int))];
};

bool nmt_message_send(long socket, const void *body, size_t bytes, const int *files, size_t count)
{
    struct rights rights = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)body, bytes}, .msg_iovlen = 1};
    if (count > 0) {
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(count * sizeof *files);
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof *files),
                                   .cmsg_level = SOL_SOCKET,
                                   .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), files, count * sizeof *files);
    }
    return NMT_SYSCALL(SYS_sendmsg, socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == (long)bytes;
}

bool nmt_message_receive(long socket, void *body, size_t bytes, int files[NMT_GRANT_FILES])
{
    struct rights rights = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){body, bytes},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             /* Not the padding, into which one more would fit. */
                             .msg_controllen = CMSG_LEN(NMT_GRANT_FILES * sizeof *files)};
    const long length =
        NMT_SYSCALL(SYS_recvmsg, socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_TRUNC);
    for (size_t i = 0; i < NMT_GRANT_FILES; i++)
        files[i] = -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header != NULL && header->cmsg_type == SCM_RIGHTS)
        memcpy(files, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
    return length == (long)bytes;
}

/* Makes a socket, and binds or connects it to the run's address. */
static long open_socket(long call, const char *run)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t length = NMT_MIN(strlen(run), sizeof address.sun_path - sizeof "nmt-");
    const char *end = mempcpy(stpcpy(address.sun_path + 1, "nmt-"), run, length);
    const long socket = NMT_SYSCALL(SYS_socket, AF_UNIX, SOCKET_TYPE | SOCK_NONBLOCK, 0);
    if (socket < 0 || NMT_SYSCALL(call, socket, &address, end - (const char *)&address) == 0)
        return NMT_MAX(socket, -1);
    NMT_SYSCALL(SYS_close, socket);
    return -1;
}

long nmt_run_listen(const char *run)
{
    const long socket = open_socket(SYS_bind, run);
    if (socket < 0 || NMT_SYSCALL(SYS_listen, socket, SOMAXCONN) == 0)
        return socket;
    NMT_SYSCALL(SYS_close, socket);
    return -1;
}

/* Once the run has ended, anyone can take its address. */
long nmt_run_connect(const char *run)
{
    struct ucred peer = {0};
    const long socket = open_socket(SYS_connect, run);
    if (socket < 0 || (NMT_SYSCALL(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer,
                                   &(socklen_t){sizeof peer}) == 0 &&
                       (peer.uid == 0 || peer.uid == NMT_SYSCALL(SYS_geteuid))))
        return socket;
    NMT_SYSCALL(SYS_close, socket);
    return -1;
}

static bool receive_grant(long socket, struct nmt_grant *grant, int files[NMT_GRANT_FILES])
{
    if (nmt_message_receive(socket, grant, sizeof *grant, files) &&
        grant->ledger_version == NMT_LEDGER_VERSION && files[NMT_GRANT_FILES - 1] >= 0)
        return true;
    for (size_t i = 0; i < NMT_GRANT_FILES; i++)
        NMT_SYSCALL(SYS_close, files[i]);
    return false;
}

/* Returns the connection once it has the answer, or none is to be expected. */
static long ask_run(const char *run, enum nmt_run_request request)
{
    const long socket = nmt_run_connect(run);
    struct pollfd answer = {(int)socket, POLLIN, 0};
    struct timespec left = {MOST_WAIT_SECONDS, 0}; /* the kernel counts it down */
    if (socket >= 0 && nmt_message_send(socket, &(char){(char)request}, 1, NULL, 0))
        while (NMT_SYSCALL(SYS_ppoll, &answer, 1, &left, NULL, 0) == -EINTR) {
        }
    return socket;
}

long nmt_plans_from_run(const char *run)
{
    int files[NMT_GRANT_FILES];
    const long socket = ask_run(run, NMT_ASKS_FOR_PLANS);
    if (socket < 0)
        return -1;
    nmt_message_receive(socket, &(char){0}, 1, files);
    NMT_SYSCALL(SYS_close, socket);
    return files[0];
}

bool nmt_grant_from_run(const char *run, struct nmt_grant *grant, int files[NMT_GRANT_FILES])
{
    const long socket = ask_run(run, NMT_ASKS_FOR_GRANT);
    if (socket < 0)
        return false;
    const bool is_granted = receive_grant(socket, grant, files);
    NMT_SYSCALL(SYS_close, socket);
    return is_granted;
}

bool nmt_grant_from_tracer(struct nmt_grant *grant, int files[NMT_GRANT_FILES])
{
    int ends[2] = {-1, -1};
    if (NMT_SYSCALL(SYS_socketpair, AF_UNIX, SOCKET_TYPE, 0, ends) != 0)
        return false;
    const bool is_granted = receive_grant(ends[0], grant, files);
    NMT_SYSCALL(SYS_close, ends[0]);
    NMT_SYSCALL(SYS_close, ends[1]);
    return is_granted;
}
