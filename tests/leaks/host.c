/* A program that works while it is scanned, and that exits with 0 only if it noticed nothing. For
 * each byte of input it prints its counts of steps, of interrupted waits and of signals. A u
 * also unmaps its file. */
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { SLOTS = 64, LARGE_BYTES = 256 << 20 };

struct bag {
    size_t count;
    size_t *items[];
};

static struct bag *_Atomic private_slots[SLOTS], *_Atomic *shared_slots;
static atomic_ulong steps, signals_taken;
static atomic_bool is_ending;
static char *volatile large_block;
static int blocked_pipe[2];
static void *locked_page;

static void start(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, routine, argument) == 0);
    pthread_detach(thread);
}

/* Each item has one pointer, in a bag that realloc() keeps moving. */
static struct bag *change(struct bag *bag, unsigned random)
{
    size_t count = bag != NULL ? bag->count : 0;
    const size_t wanted = random % 300;
    for (; count > wanted; count--) {
        REQUIRE(*bag->items[count - 1] == count - 1);
        free(bag->items[count - 1]);
    }
    bag = realloc(bag, sizeof *bag + wanted * sizeof *bag->items + random % 100000);
    for (; count < wanted; count++)
        *(bag->items[count] = malloc(sizeof count + random % 40)) = count;
    bag->count = count;
    return bag;
}

/* A thread hands its bag to its successor as the argument, and ends. */
static void *juggle(void *bag)
{
    unsigned seed = (unsigned)atomic_load(&steps);
    for (int i = 0; i < 20; i++, steps++) {
        const unsigned random = (unsigned)rand_r(&seed);
        bag = atomic_exchange(&(random & 64 ? private_slots : shared_slots)[random % SLOTS],
                              change(bag, random >> 7));
    }
    if (!is_ending)
        start(juggle, bag);
    return NULL;
}

/* Spends most of its time inside realloc(), which has the only pointer to one block. */
static void *move_large_block(void *unused)
{
    enum { BYTES = 60 << 10 };
    void **owner = malloc(BYTES);
    owner[100] = malloc(1);
    while (!is_ending) {
        void *obstacle = malloc(BYTES);
        owner = realloc(realloc(owner, 2 * BYTES), BYTES);
        free(obstacle);
    }
    return unused;
}

SCENE busy(void)
{
    shared_slots = mmap(NULL, SLOTS * sizeof *shared_slots, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    start(juggle, NULL);
    start(juggle, NULL);
    start(move_large_block, NULL);
}

/* So that a scan takes a while. */
SCENE large(void)
{
    large_block = memset(malloc(LARGE_BYTES), 1, LARGE_BYTES);
}

SCENE untouched(void)
{
    large_block = malloc(LARGE_BYTES);
    for (int i = 0; i < 2; i++) {
        char *mapped = mmap(NULL, LARGE_BYTES, PROT_READ | PROT_WRITE,
                            (i == 0 ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS, -1, 0);
        mapped[LARGE_BYTES / 2] = 1;
    }
}

SCENE filtered(void)
{
    struct sock_filter kills_on_clone[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, kills_on_clone}) ==
            0);
}

/* The mapping alone keeps the lock. */
SCENE locking(void)
{
    const int file = open("locked", O_RDWR | O_CREAT, 0600);
    REQUIRE(flock(file, LOCK_EX) == 0);
    REQUIRE((locked_page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, file, 0)) != MAP_FAILED);
    close(file);
}

SCENE asynchronous(void)
{
    REQUIRE(syscall(SYS_io_setup, 1, &(unsigned long){0}) == 0);
}

SCENE direct(void)
{
    REQUIRE(open("/proc/self/exe", O_RDONLY | O_DIRECT) >= 0);
}

static void *write_much(void *unused)
{
    static char bytes[2 << 20]; /* a pipe holds 16 pages */
    return write(blocked_pipe[1], bytes, sizeof bytes) < 0 ? NULL : unused;
}

SCENE writing(void)
{
    REQUIRE(pipe(blocked_pipe) == 0);
    start(write_much, NULL);
    REQUIRE(read(blocked_pipe[0], &(char){0}, 1) == 1);
}

static void count_signal(int number)
{
    REQUIRE(number != SIGCHLD);
    signals_taken++;
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"busy", busy},
                                          {"large", large},
                                          {"untouched", untouched},
                                          {"filtered", filtered},
                                          {"writing", writing},
                                          {"locking", locking},
                                          {"asynchronous", asynchronous},
                                          {"direct", direct},
                                          {0}};
    (void)argc;
    signal(SIGCHLD, count_signal);
    signal(SIGRTMIN, count_signal);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* so that an orphan of nmt's would come here too */
    play(scenes, argv + 1);
    const int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
    announce();
    for (unsigned long interruptions = 0;;) {
        if (epoll_wait(poller, &event, 1, -1) < 0) {
            interruptions++;
            continue;
        }
        REQUIRE(wait(NULL) < 0 && errno == ECHILD);
        char order;
        if (read(STDIN_FILENO, &order, 1) <= 0)
            break;
        if (order == 'u')
            munmap(locked_page, 1);
        dprintf(STDOUT_FILENO, "%lu %lu %lu\n", steps, interruptions, signals_taken);
    }
    is_ending = true;
    return 0;
}
