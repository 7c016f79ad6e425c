/* A library to preload. At each allocation it takes the stack with nmt's walker, as a site, and
 * with another unwinder, libgcc's or with USE_LIBUNWIND that one, and ends the process if they
 * differ. */
#include <nmt/nmt.h>

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

enum { DEPTH = 128 };

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *block, size_t bytes);

struct stack {
    void *frames[DEPTH + 1];
    size_t count;
};

static bool is_ready;
static _Atomic unsigned long compared;

/* Both take the frames from that of their caller's caller on. */
#ifdef USE_LIBUNWIND
static int (*unw_backtrace)(void **frames, int count);

static __attribute__((noinline)) void unwind(struct stack *stack)
{
    static __thread void *frames[DEPTH + 2] __attribute__((tls_model("initial-exec")));
    int count = unw_backtrace(frames, DEPTH + 2);
    for (stack->count = 0; (int)stack->count + 2 < count; stack->count++)
        stack->frames[stack->count] = frames[stack->count + 2];
}
#else
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct stack *stack = argument;
    int was_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    if (address != 0 && stack->count++ < DEPTH)
        stack->frames[stack->count - 1] = (void *)(address + (was_interrupted != 0));
    return stack->count == DEPTH ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static __attribute__((noinline)) void unwind(struct stack *stack)
{
    stack->count = (size_t)-2;
    _Unwind_Backtrace(add_frame, stack);
    __asm__ volatile("");
}
#endif

static void print(const char *name, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        Dl_info module = {.dli_fname = ""};
        dladdr(stack->frames[i], &module);
        fprintf(stderr, "%s #%zu %s+%#tx\n", name, i, module.dli_fname,
                (char *)stack->frames[i] - (char *)module.dli_fbase);
    }
}

/* On Arm the PLT has no tables, so libgcc stops where a signal has interrupted that. An odd address
 * is that of an interrupted frame. */
static bool ends_in_plt(const struct stack *stack)
{
    char *last = stack->count > 0 ? stack->frames[stack->count - 1] : NULL;
    return (uintptr_t)last % 2 == 1 && _Unwind_FindEnclosingFunction(last) == NULL;
}

static void expect_equal(const char *name, const struct stack *ours, const struct stack *theirs)
{
    if ((ours->count == theirs->count || (ours->count > theirs->count && ends_in_plt(theirs))) &&
        memcmp(ours->frames, theirs->frames, theirs->count * sizeof *ours->frames) == 0)
        return;
    print(name, ours);
    print("other", theirs);
    abort();
}

static __attribute__((noinline)) void compare(void)
{
    static __thread struct {
        bool is_busy;
        struct stack ours, theirs;
    } own __attribute__((tls_model("initial-exec")));
    if (!is_ready || own.is_busy)
        return;
    int saved_errno = errno;
    own.is_busy = true;
    own.ours.count = nmt_stack_capture(own.ours.frames, DEPTH, 1);
    unwind(&own.theirs);
    expect_equal("walker", &own.ours, &own.theirs);

    /* A site may be found in the stack cache, with no walk. NMT_DEPTH leaves room for this frame.
     */
    nmt_ticket ticket = nmt_charge(NMT_ALL, 0);
    own.ours.count = nmt_ticket_stack(ticket, own.ours.frames, DEPTH + 1) - 1;
    memmove(own.ours.frames, own.ours.frames + 1, own.ours.count * sizeof *own.ours.frames);
    expect_equal("site", &own.ours, &own.theirs);
    compared++;
    own.is_busy = false;
    errno = saved_errno;
}

void *malloc(size_t bytes)
{
    compare();
    return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes)
{
    compare();
    return __libc_calloc(count, bytes);
}

void *realloc(void *block, size_t bytes)
{
    compare();
    return __libc_realloc(block, bytes);
}

/* libunwind stays local, since it also defines the functions that throw exceptions. */
__attribute__((constructor)) static void start(void)
{
#ifdef USE_LIBUNWIND
    unw_backtrace =
        (int (*)(void **, int))dlsym(dlopen("libunwind.so.8", RTLD_NOW), "unw_backtrace");
#endif
    is_ready = true;
}

__attribute__((destructor)) static void finish(void)
{
    dprintf(STDERR_FILENO, "compared %lu stacks\n", compared);
}
