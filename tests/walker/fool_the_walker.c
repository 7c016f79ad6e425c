/* Stacks that look like the one before them but are not, and other frames that are hard to walk.
 * PLUGIN builds two libraries, of which the second lazily imports a function of the first. */
#include "../cases/case.h"

#ifdef PLUGIN
void in_first(void), in_second(void);
#if PLUGIN == 1
void in_first(void)
{
    leak(1);
}
#else
void in_second(void)
{
    in_first(); /* the loader allocates here, to note the dependency */
    KEEP(0);
}
#endif
#else
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>

static uint64_t seed = 1;
static sigjmp_buf *landing;
static ucontext_t first_context, second_context;
static _Atomic int signals_taken;

static unsigned pick(unsigned count)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(seed >> 33) % count;
}

static SITE void allocate(void)
{
    void *block = malloc(1);
    KEEP(block);
    free(block);
}

static void descend(unsigned depth);

/* Frames that are never written, so the return addresses of earlier stacks stay in them. */
#define PLAIN(name, bytes)                                                                         \
    static SITE void name(unsigned depth)                                                          \
    {                                                                                              \
        char room[bytes];                                                                          \
        KEEP(room);                                                                                \
        descend(depth);                                                                            \
        KEEP(room);                                                                                \
    }
PLAIN(small, 8)
PLAIN(twin, 8)
PLAIN(medium, 40)
PLAIN(large, 200)

/* Reaches its callee at one of a few heights, wherever it starts. */
static SITE void with_alloca(unsigned depth)
{
    char *room = alloca(1 + (uintptr_t)__builtin_frame_address(0) % 256 + 256 * pick(2));
    KEEP(room);
    descend(depth);
    KEEP(room);
}

static SITE void realigned(unsigned depth)
{
    _Alignas(64) char aligned[64];
    char *room = alloca(1 + 16 * pick(4));
    KEEP(aligned);
    KEEP(room);
    descend(depth);
    KEEP(aligned);
}

static SITE void catching(unsigned depth)
{
    sigjmp_buf here, *outer = landing;
    landing = &here;
    if (sigsetjmp(here, 0) == 0)
        descend(depth);
    landing = outer;
    allocate();
}

static SITE void descend(unsigned depth)
{
    static void (*const kinds[])(unsigned) = {small,       twin,      medium,  large,
                                              with_alloca, realigned, catching};
    if (depth == 0) {
        allocate();
        if (landing != NULL && pick(4) == 0)
            siglongjmp(*landing, 1);
        return;
    }
    for (unsigned turns = depth < 6 ? 1 + pick(2) : 1; turns > 0; turns--)
        kinds[pick(7)](depth - 1);
    KEEP(0);
}

static void take_turns(void)
{
    for (;;) {
        descend(pick(8));
        swapcontext(&second_context, &first_context);
    }
}

static void on_signal(int number)
{
    (void)number;
    allocate();
    signals_taken++;
}

/* Signals land on any instruction of these, and of the PLT entry. */
static SITE void interruptible(unsigned bytes)
{
    char room[1 + bytes % 64];
    KEEP(room);
    KEEP(labs(atol("1")) + rand_r(&bytes));
}

static void take_signals(int flags)
{
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags},
                    NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
    for (signals_taken = 0; signals_taken < 500;)
        interruptible(pick(64));
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
}

int main(void)
{
    static char other_stack[1 << 18], signal_stack[1 << 16];
    seed += strtoull(getenv("NMT_TEST_SEED") ?: "0", NULL, 10);
    getcontext(&second_context);
    second_context.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    makecontext(&second_context, take_turns, 0);
    for (int i = 0; i < 1000; i++) {
        descend(i % 50 == 0 ? pick(400) : pick(12));
        if (pick(4) == 0)
            swapcontext(&first_context, &second_context);
    }

    /* Few stacks, each often enough to be cached, some through frames of varying size. */
    for (int i = 0; i < 20000; i++)
        descend(1 + pick(2));

    interruptible(0); /* binds its imports */
    CHECK(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL) ==
          0);
    take_signals(0);
    take_signals(SA_ONSTACK);

#ifndef __aarch64__ /* there libgcc goes astray: see aarch64/lazy_binding_test.c */
    open_plugin(1, RTLD_LAZY | RTLD_GLOBAL);
    ((void (*)(void))dlsym(open_plugin(2, RTLD_LAZY), "in_second"))();
#endif
}
#endif
