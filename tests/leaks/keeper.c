/* Keeps each block by one pointer, in a place or a form that a scan could miss. */
#include "program.h"

#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

enum { PAGE = 64 << 10, STACK_BYTES = 128 << 10 };

static void *volatile variable;
static sem_t is_in_place;

static void *block(void)
{
    return calloc(1, 1234);
}

static void **map(size_t bytes, int flags)
{
    void **words = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    REQUIRE(words != MAP_FAILED);
    return words;
}

static _Noreturn void stay(void)
{
    wipe_stack();
    sem_post(&is_in_place);
    for (;;)
        pause();
}

static void on_thread(void *(*routine)(void *), const pthread_attr_t *attributes)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, attributes, routine, NULL) == 0);
    sem_wait(&is_in_place);
}

SCENE in_variable(void)
{
    variable = block();
}

SCENE interior(void)
{
    variable = (char *)block() + 1001;
}

SCENE far_interior(void)
{
    variable = &((char *)calloc(1, 50 << 20))[40 << 20];
}

SCENE past_end(void)
{
    variable = &((char *)calloc(1, 1024))[1024];
}

SCENE empty(void)
{
    variable = malloc(0); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
}

SCENE tagged(void)
{
    variable = (void *)((uintptr_t)block() | UINT64_C(0xfffc) << 48 | 3);
}

SCENE unaligned(void)
{
    char *packed = variable = calloc(1, 40);
    memcpy(packed + 5, &(void *){block()}, sizeof(void *));
}

SCENE in_slack(void)
{
    void **owner = variable = calloc(1, 65);
    owner[malloc_usable_size(owner) / sizeof *owner - 1] = block();
}

SCENE in_tls(void)
{
    static __thread void *volatile own __attribute__((used));
    own = block();
}

SCENE in_key(void)
{
    pthread_key_t key;
    for (int i = 0; i < 100; i++) /* past those that lie in the thread's record */
        pthread_key_create(&key, NULL);
    pthread_setspecific(key, block());
}

SCENE in_mapping(void)
{
    map(UINT64_C(64) << 30, MAP_PRIVATE | MAP_NORESERVE)[1 << 30] = block();
}

SCENE in_protected(void)
{
    void **words = map(PAGE, MAP_PRIVATE);
    words[7] = block();
    REQUIRE(mprotect(words, PAGE, PROT_NONE) == 0);
}

SCENE in_shared(void)
{
    map(PAGE, MAP_SHARED)[7] = block();
}

SCENE in_protected_shared(void)
{
    void **words = map(PAGE, MAP_SHARED);
    words[7] = block();
    REQUIRE(mprotect(words, PAGE, PROT_READ) == 0);
}

SCENE in_large_shared(void)
{
    void **words = memset(map(32 << 20, MAP_SHARED), 0, 32 << 20);
    words[1 << 20] = block();
}

static void keep_with_advice(int advice)
{
    void **words = map(PAGE, MAP_PRIVATE);
    words[7] = block();
    REQUIRE(madvise(words, PAGE, advice) == 0);
}

SCENE not_forked(void)
{
    keep_with_advice(MADV_DONTFORK);
}

SCENE wiped(void)
{
    keep_with_advice(MADV_WIPEONFORK);
}

SCENE in_block_not_forked(void)
{
    void **words = variable = aligned_alloc(PAGE, PAGE);
    words[7] = block();
    REQUIRE(madvise(words, PAGE, MADV_DONTFORK) == 0);
}

SCENE in_break(void)
{
    *(void **)sbrk(PAGE) = block();
}

SCENE in_epoll(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    REQUIRE(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0],
                      &(struct epoll_event){EPOLLIN, {.ptr = block()}}) == 0);
}

SCENE in_timer(void)
{
    static timer_t timer; /* a block of its own before glibc 2.34 */
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2};
    event.sigev_value.sival_ptr = block();
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
}

SCENE as_signal_stack(void)
{
    REQUIRE(sigaltstack(&(stack_t){malloc(STACK_BYTES), 0, STACK_BYTES}, NULL) == 0);
}

static void *hold_in_frame(void *unused)
{
    void *volatile local __attribute__((unused)) = block();
    stay();
    return unused;
}

SCENE on_stack(void)
{
    on_thread(hold_in_frame, NULL);
}

SCENE on_allocated_stack(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, aligned_alloc(PAGE, 4 * STACK_BYTES), 4 * STACK_BYTES);
    on_thread(hold_in_frame, &attributes);
}

static void *end_with_block(void *unused)
{
    (void)unused;
    sem_post(&is_in_place);
    return block();
}

SCENE as_result(void)
{
    on_thread(end_with_block, NULL);
    usleep(20000);
}

/* In these two the thread runs on a stack that lies inside its own, above a frame that is live. */

static void stay_in_handler(int signal)
{
    (void)signal;
    stay();
}

static __attribute__((noinline)) void hold_below(ucontext_t *fiber)
{
    static ucontext_t left;
    void *volatile local __attribute__((unused)) = block();
    wipe_stack();
    if (fiber != NULL)
        swapcontext(&left, fiber);
    raise(SIGUSR1);
    REQUIRE(local == NULL);
}

static void *run_handler_above(void *unused)
{
    char stack[STACK_BYTES];
    REQUIRE(sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    hold_below(NULL);
    return unused;
}

static void *run_fiber_above(void *unused)
{
    char stack[STACK_BYTES];
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){stack, 0, sizeof stack};
    makecontext(&fiber, stay, 0);
    hold_below(&fiber);
    return unused;
}

SCENE below_signal_stack(void)
{
    on_thread(run_handler_above, NULL);
}

SCENE below_fiber(void)
{
    on_thread(run_fiber_above, NULL);
}

static volatile uintptr_t masked_block;

/* A byte at a time, so that no register has it when the signal saves them all. */
static void plant_block(volatile char *place)
{
    for (size_t i = 0; i < sizeof masked_block; i++)
        place[i] = (char)~((volatile char *)&masked_block)[i];
}

/* realloc() faults half way through its copy, and stays there. The pointer has yet to be copied. */
static void *resize(void *unused)
{
    enum { BYTES = 100 << 10 };
    const uintptr_t page = (uintptr_t)getpagesize();
    static void *volatile spacer; /* keeps the arena's header out of the page that is hidden */
    spacer = malloc(PAGE);
    REQUIRE(spacer != NULL);
    char *old = calloc(1, BYTES);
    variable = malloc(BYTES); /* so that the first cannot grow where it is */
    plant_block(old + BYTES / 2);
    wipe_stack();
    signal(SIGSEGV, stay_in_handler);
    REQUIRE(mprotect((void *)((uintptr_t)(old + BYTES / 2) & -page), page, PROT_NONE) == 0);
    REQUIRE(realloc(old, BYTES + BYTES / 4) == unused);
    return unused;
}

SCENE in_realloc(void)
{
    masked_block = ~(uintptr_t)block();
    on_thread(resize, NULL);
}

/* The child has the stacks of its parent's threads, and calls nothing that would start nmt. */
SCENE in_child(void)
{
    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    stay();
}

#ifdef __x86_64__
/* Each moves a pointer from its mask to one place, and spins or waits with no other copy. */
#define MASKED_BLOCK() ((uintptr_t)block() ^ UINTPTR_MAX)
#define PAUSE_FOREVER  "xor %%edi, %%edi\n1: mov $34, %%eax\nsyscall\njmp 1b"
#define HOLD_BY(name, code)                                                                        \
    static void *name##_thread(void *unused)                                                       \
    {                                                                                              \
        volatile uintptr_t masked = MASKED_BLOCK();                                                \
        wipe_stack();                                                                              \
        sem_post(&is_in_place);                                                                    \
        __asm__ volatile("not %%rdi\n" code "\n" PAUSE_FOREVER ::"D"(masked));                     \
        return unused;                                                                             \
    }                                                                                              \
    SCENE name(void)                                                                               \
    {                                                                                              \
        on_thread(name##_thread, NULL);                                                            \
        usleep(50000);                                                                             \
    }
HOLD_BY(in_register, "mov %%rdi, %%r14")
HOLD_BY(in_vector, "movq %%rdi, %%xmm9")
HOLD_BY(in_red_zone, "mov %%rdi, -120(%%rsp)")

/* glibc mangles the frame pointer, which is an ordinary register to most code. */
SCENE in_jmp_buf(void)
{
    static jmp_buf saved;
    void *held = block();
    void *buffer = saved;
    __asm__ volatile("mov %%rsp, %%rbx\nsub $256, %%rsp\nand $-16, %%rsp\nxchg %%rbp, %%r12\n"
                     "mov %%rax, %%rbp\ncall _setjmp@PLT\nmov %%r12, %%rbp\nmov %%rbx, %%rsp"
                     : "+a"(held), "+D"(buffer)
                     :
                     : "rbx", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "r12", "memory");
}

/* A plain pointer that is also the mangled form of an address in the heap, under a guard to suit.
 * So the process cannot exit: its handlers were mangled with the old one. */
SCENE like_mangled(void)
{
    static volatile uintptr_t pointer;
    variable = block();
    pointer = (uintptr_t)block();
    const uintptr_t guard = (pointer >> 17 | pointer << 47) ^ (uintptr_t)variable;
    __asm__ volatile("mov %0, %%fs:0x30" ::"r"(guard));
}
#endif

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"variable", in_variable},
        {"interior", interior},
        {"far-interior", far_interior},
        {"past-end", past_end},
        {"empty", empty},
        {"tagged", tagged},
        {"unaligned", unaligned},
        {"slack", in_slack},
        {"tls", in_tls},
        {"key", in_key},
        {"mapping", in_mapping},
        {"protected", in_protected},
        {"shared", in_shared},
        {"protected-shared", in_protected_shared},
        {"large-shared", in_large_shared},
        {"not-forked", not_forked},
        {"wiped", wiped},
        {"block-not-forked", in_block_not_forked},
        {"break", in_break},
        {"epoll", in_epoll},
        {"timer", in_timer},
        {"signal-stack", as_signal_stack},
        {"stack", on_stack},
        {"allocated-stack", on_allocated_stack},
        {"result", as_result},
        {"below-signal-stack", below_signal_stack},
        {"below-fiber", below_fiber},
        {"realloc", in_realloc},
        {"fork", in_child},
#ifdef __x86_64__
        {"register", in_register},
        {"vector", in_vector},
        {"red-zone", in_red_zone},
        {"jmp-buf", in_jmp_buf},
        {"like-mangled", like_mangled},
#endif
        {0},
    };
    for (const struct scene *scene = scenes; argc == 1 && scene->name != NULL; scene++)
        puts(scene->name);
    if (argc == 1)
        return 0;
    sem_init(&is_in_place, 0, 0);
    play(scenes, argv + 1);
    announce();
    await_end_of_input();
    return 0;
}
