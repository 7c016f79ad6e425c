/* Gives ledgers and plans to the processes of a run that cannot reach them: see
 * ledger/linux/grant.h. They wait for the answer, so it has a thread of its own. */
#ifndef NMT_CLI_RUN_BROKER_H
#define NMT_CLI_RUN_BROKER_H

#include <pthread.h>
#include <stdbool.h>

struct cli_broker {
    const char *folder;
    int plans;    /* from cli_offer_plans() */
    int listener; /* -1 if there is none, and nothing is granted */
    int closing;  /* an eventfd, since under gVisor a listener's shutdown wakes nobody */
    pthread_t thread;
    bool has_thread;
};

/* Before the program starts. Requests queue up from here on. */
void cli_broker_open(struct cli_broker *broker, const char *folder, int plans);
/* With all signals blocked, and after the last fork. */
void cli_broker_start(struct cli_broker *broker);
void cli_broker_close(struct cli_broker *broker);

#endif
