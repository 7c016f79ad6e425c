/* A program to attach to. It serves one-letter commands from standard input and echoes each when
 * done. Its argument says how it spends the time between them; it ends with an error if anything
 * disturbs that. */
#include "../cases/case.h"

#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>

#ifndef RTLD_DEEPBIND /* musl */
#define RTLD_DEEPBIND 0
#endif

enum { WORKERS = 3, KEPT_BLOCKS = 10, KEPT_BYTES = 100, TRANSFER_BYTES = 1 << 20 };

static _Atomic unsigned round_number, workers_done;
static unsigned worker_count;

/* Frees the blocks of the round before, which an earlier attachment or none has seen. */
static SITE void site_kept(void)
{
    static __thread void *blocks[KEPT_BLOCKS];
    for (int i = 0; i < KEPT_BLOCKS; i++) {
        free(blocks[i]);
        blocks[i] = i % 2 ? malloc(KEPT_BYTES) : calloc(1, KEPT_BYTES);
        KEEP(blocks[i]);
    }
}

static SITE void site_churn(unsigned *seed)
{
    static __thread unsigned char *blocks[64];
    *seed = *seed * 1103515245 + 12345;
    unsigned slot = *seed >> 26;
    CHECK(blocks[slot] == NULL || blocks[slot][0] == slot);
    free(blocks[slot]);
    blocks[slot] = malloc(1 + (*seed >> 8) % 3000);
    blocks[slot][0] = (unsigned char)slot;
}

static SITE void site_mapped(void)
{
    static void *mapping;
    CHECK(mapping == NULL || munmap(mapping, PAGE) == 0);
    mapping = mmap(NULL, PAGE, RW, ANON, -1, 0);
}

static void *work(void *unused)
{
    for (unsigned seed = 1, seen = 0;; site_churn(&seed)) {
        if (seen != round_number) {
            seen++;
            site_kept();
            workers_done++;
        }
    }
    return unused;
}

static void allocate(void)
{
    workers_done = 0;
    round_number++;
    site_kept();
    site_mapped();
    while (workers_done < worker_count)
        usleep(100);
}

static int has_command(void)
{
    int ready = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0);
    CHECK(ready >= 0);
    return ready;
}

static void idle_in_read(void)
{
}

static void idle_allocating(void)
{
    for (pthread_t thread; worker_count < WORKERS; worker_count++)
        CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    for (unsigned seed = 7; !has_command();)
        for (int i = 0; i < 1000; i++)
            site_churn(&seed);
}

/* Holds values in scratch registers, the carry flag and the red zone for a while. */
static SITE __attribute__((target("avx"))) int keeps_registers(void)
{
    typedef double vector __attribute__((vector_size(32)));
    register vector first __asm__("ymm0") = {1, 2, 3, 4}, last __asm__("ymm15") = {5, 6, 7, 8};
    register long scratch __asm__("r11") = 11;
    volatile long in_red_zone = 12;
    long turns = 100000, in_rax = 13;
    char carry;
    __asm__ volatile("stc; 1: dec %[turns]; jnz 1b; setc %[carry]"
                     : "+x"(first), "+x"(last), "+r"(scratch),
                       "+a"(in_rax), [turns] "+c"(turns), [carry] "=r"(carry));
    return first[0] == 1 && first[3] == 4 && last[3] == 8 && scratch == 11 && in_red_zone == 12 &&
           in_rax == 13 && carry;
}

static void idle_computing(void)
{
    static char alternate[1 << 16];
    stack_t stack = {.ss_sp = alternate, .ss_size = sizeof alternate};
    sigset_t blocked;
    CHECK(sigaltstack(&stack, NULL) == 0);
    errno = EDOM;
    while (!has_command())
        for (int i = 0; i < 20; i++)
            CHECK(keeps_registers());
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == alternate);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGTERM));
    CHECK(errno == EDOM);
}

static void idle_in_memset(void)
{
    static char large[32 << 20];
    while (!has_command())
        for (int i = 0; i < 4; i++)
            KEEP(memset(large, i, sizeof large));
}

/* Unless the tracer steps in, a stop makes this call fail with EINTR. */
static void idle_in_epoll(void)
{
    int set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    sigset_t during, after;
    sigfillset(&during);
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
    CHECK(epoll_pwait(set, &event, 1, -1, &during) == 1);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &after) == 0 && !sigismember(&after, SIGTERM));
    close(set);
}

/* The kernel resumes this one through restart_syscall(), with what is left of the time. */
static void idle_in_sleep(void)
{
    while (!has_command())
        CHECK(nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL) == 0);
}

static void wait_for_command(int signal_number)
{
    (void)signal_number;
    CHECK(poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1) == 1);
}

static void idle_in_handler(void)
{
    signal(SIGUSR1, wait_for_command);
    raise(SIGUSR1);
}

static int wait_in_callback(struct dl_phdr_info *module, size_t bytes, void *unused)
{
    (void)module, (void)bytes, (void)unused;
    wait_for_command(0);
    return 1;
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

/* The second thread would be safe to borrow, but for the lock that the first one holds. */
static void idle_in_loader(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
    dl_iterate_phdr(wait_in_callback, NULL);
}

static void idle_in_write(void)
{
    static char zeros[TRANSFER_BYTES];
    CHECK(write(STDERR_FILENO, zeros, sizeof zeros) == sizeof zeros);
}

/* Kills on a call that the kernel does not have, as an allowlist does. */
static void idle_filtered(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 500, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) == 0);
}

static atomic_bool is_stalled, may_go_on;

static void stall_if_inside_nmt(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    Dl_info found;
    void *address = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (dladdr(address, &found) == 0 || !strstr(found.dli_fname, "libnmt"))
        return;
    for (is_stalled = true; !may_go_on;)
        usleep(1000);
}

static void stall_a_worker(void)
{
    pthread_t thread;
    struct sigaction action = {.sa_sigaction = stall_if_inside_nmt, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGUSR2, &action, NULL) == 0 && pthread_create(&thread, NULL, work, NULL) == 0);
    for (worker_count++; !is_stalled; usleep(1000))
        pthread_kill(thread, SIGUSR2);
}

static void use_plugin(const char *path, int flags)
{
    void *plugin = dlopen(path, flags);
    CHECK(plugin != NULL);
    ((void (*)(void))dlsym(plugin, "site_plugin"))();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*idle)(void);
    } modes[] = {
        {"read", idle_in_read},        {"memset", idle_in_memset}, {"allocating", idle_allocating},
        {"computing", idle_computing}, {"epoll", idle_in_epoll},   {"sleep", idle_in_sleep},
        {"handler", idle_in_handler},  {"loader", idle_in_loader}, {"write", idle_in_write},
        {"filtered", idle_filtered},
    };
    size_t mode = 0;
    while (strcmp(modes[mode].name, argv[1]) != 0)
        mode++;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* nmt is our sibling, which Yama would refuse */
    void *(*volatile taken)(size_t) = malloc;  /* a non-PIE build now exports its PLT entry */
    KEEP(taken);

    for (char command = '.'; command != 'q';) {
        CHECK(write(STDOUT_FILENO, &command, 1) == 1);
        modes[mode].idle();
        CHECK(read(STDIN_FILENO, &command, 1) == 1);
        if (command == 'a')
            allocate();
        if (command == 's')
            stall_a_worker();
        if (command == 'g')
            may_go_on = true;
        if (command == 'p' || command == 'd')
            use_plugin(argv[argc - 1], RTLD_LAZY | (command == 'd' ? RTLD_DEEPBIND : 0));
    }
}
