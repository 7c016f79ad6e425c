#include "run/broker.h"

#include "granting.h"
#include "ledger/linux/grant.h"
#include "ledger/linux/quota.h"
#include "os/linux/constants.h"
#include "report/proc.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Clients beyond this wait in their listener's queue. */
enum { MOST_SOCKETS = 128 };

/* A listener would keep its network namespace alive, so it goes when the process that made it ends.
 */
struct socket {
    struct pollfd input, maker; /* the second is a pidfd or an eventfd; -1 for a client */
};

struct service {
    struct cli_granter granter;
    int plans;
    struct socket sockets[MOST_SOCKETS]; /* the first is the run's own listener */
    size_t count;
};

static void add(struct service *service, int socket, int maker)
{
    service->sockets[service->count++] = (struct socket){{socket, POLLIN, 0}, {maker, POLLIN, 0}};
}

static void drop(struct service *service, struct socket *socket)
{
    close(socket->input.fd);
    if (socket->maker.fd >= 0)
        close(socket->maker.fd);
    *socket = service->sockets[--service->count];
}

/* For a listener, the process that made it one. */
static struct ucred peer_of(int socket)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

/* Anyone can connect to an abstract socket. */
static bool belongs_to_run(struct ucred peer)
{
    pid_t ancestor = peer.uid == geteuid() ? getpid() : peer.pid;
    while (ancestor > 0 && ancestor != getpid())
        ancestor = nmt_proc_parent(ancestor);
    return ancestor > 0;
}

static void accept_client(struct service *service, int listener)
{
    const int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        usleep(1000); /* no descriptor is free, and the listener stays ready */
    else if (belongs_to_run(peer_of(client)))
        add(service, client, -1);
    else
        close(client);
}

static void serve_client(struct service *service, struct socket *client)
{
    int files[NMT_GRANT_FILES], maker = -1;
    char request;
    const bool has_asked = nmt_message_receive(client->input.fd, &request, 1, files);
    /* gVisor names the asker as every socket's peer. A client that is refused uses the folder. */
    const pid_t peer = peer_of(client->input.fd).pid;
    if (has_asked && request == NMT_ASKS_FOR_GRANT && peer != getpid())
        cli_grant_ledger(&service->granter, client->input.fd, peer);
    else if (has_asked && request == NMT_ASKS_FOR_PLANS)
        nmt_message_send(client->input.fd, "", 1, &service->plans, service->plans >= 0);
    else if (has_asked && files[0] >= 0 && service->count < MOST_SOCKETS - 1)
        maker = (int)syscall(SYS_pidfd_open, peer_of(files[0]).pid, 0);
    drop(service, client);
    if (maker >= 0)
        add(service, files[0], maker);
    for (size_t i = maker >= 0; i < NMT_GRANT_FILES; i++)
        if (files[i] >= 0)
            close(files[i]);
}

static void *serve(void *context)
{
    const struct cli_broker *broker = context;
    struct service service = {
        .granter = {broker->folder, NMT_MOST_ALLOWANCE_BYTES, broker->listener, -1},
        .plans = broker->plans};
    add(&service, broker->listener, broker->closing);
    /* From the array, since _FORTIFY_SOURCE holds a pointer to a member to that member's size. */
    while (poll((struct pollfd *)service.sockets, 2 * service.count, -1) >= 0 &&
           service.sockets[0].maker.revents == 0) {
        /* Backwards, since the last takes the place of one that goes. */
        for (size_t i = service.count; i-- > 0;) {
            struct socket *socket = &service.sockets[i];
            const bool is_listener = socket->maker.fd >= 0;
            if (socket->maker.revents != 0)
                drop(&service, socket);
            else if (socket->input.revents != 0 && !is_listener)
                serve_client(&service, socket);
            else if (socket->input.revents != 0 && service.count < MOST_SOCKETS)
                accept_client(&service, socket->input.fd);
        }
    }
    shutdown(broker->listener, SHUT_RDWR); /* if poll() failed, nobody must wait for us */
    while (service.count > 1)
        drop(&service, &service.sockets[1]);
    cli_granter_close(&service.granter);
    return NULL;
}

void cli_broker_open(struct cli_broker *broker, const char *folder, int plans)
{
    *broker = (struct cli_broker){folder, plans, .listener = (int)nmt_run_listen(basename(folder)),
                                  .closing = -1};
}

void cli_broker_start(struct cli_broker *broker)
{
    broker->closing = broker->listener >= 0 ? eventfd(0, EFD_CLOEXEC) : -1;
    broker->has_thread =
        broker->closing >= 0 && pthread_create(&broker->thread, NULL, serve, broker) == 0;
    if (!broker->has_thread)
        cli_broker_close(broker);
}

void cli_broker_close(struct cli_broker *broker)
{
    if (broker->listener < 0)
        return;
    shutdown(broker->listener, SHUT_RDWR);
    if (broker->has_thread) {
        eventfd_write(broker->closing, 1);
        pthread_join(broker->thread, NULL);
    }
    if (broker->closing >= 0)
        close(broker->closing);
    close(broker->listener);
    broker->listener = -1;
}
