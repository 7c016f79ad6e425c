/* A thread is at a safe point if its whole stack unwinds, and holds no frame that might own a lock
 * or have left a structure half changed that loading a library needs.
 *
 * glibc's allocator cannot be told from the rest of a stripped libc, so every stretch of frames in
 * libc is unsafe unless it is known to be harmless. */
#include "attach/safe_point.h"

#include "attach/musl.h"
#include "base/compiler.h"
#include "os/linux/constants.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

enum {
    MAX_FRAMES = 4096,
    MAX_LOADER_STATE_BYTES = 16384,
};

/* These may wait, or call back into the program, but hold none of libc's own locks meanwhile. */
static const char *const harmless_names[HARMLESS_ENTRIES] = {
    "pthread_mutex_lock", "pthread_barrier_wait", "pthread_once", "qsort", "qsort_r", "syscall",
};

struct stack {
    Dwarf_Addr pcs[MAX_FRAMES]; /* innermost first */
    enum module_role roles[MAX_FRAMES];
    size_t depth;
    bool has_signal_frame, is_whole;
};

struct landmarks landmarks_of(const struct image *image)
{
    struct landmarks landmarks = {.image = image,
                                  .loader_state = image_symbol(image->loader, "_rtld_global")};
    for (size_t i = 0; i < HARMLESS_ENTRIES; i++) {
        Dwfl_Module *module = strstr(harmless_names[i], "pthread") ? image->threads : image->libc;
        landmarks.harmless_entries[i] = image_symbol(module, harmless_names[i]);
    }
    landmarks.string_function_count =
        image_string_functions(image, landmarks.string_functions, MAX_STRING_FUNCTIONS);
    return landmarks;
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
    struct stack *stack = context;
    Dwarf_Addr pc;
    bool was_interrupted;
    if (stack->depth == MAX_FRAMES || !dwfl_frame_pc(frame, &pc, &was_interrupted))
        return DWARF_CB_ABORT;
    pc -= was_interrupted ? 0 : 1;
    stack->has_signal_frame |= was_interrupted && stack->depth > 0;
    stack->pcs[stack->depth] = pc;
    stack->roles[stack->depth++] =
        image_role(dwfl_addrmodule(dwfl_thread_dwfl(dwfl_frame_thread(frame)), pc));
    return DWARF_CB_OK;
}

/* In static storage. */
static const struct stack *unwind(const struct image *image, pid_t tid)
{
    static struct stack stack;
    stack.depth = 0;
    stack.has_signal_frame = false;
    stack.is_whole = dwfl_getthread_frames(image->dwfl, tid, add_frame, &stack) == 0;
    return &stack;
}

bool is_inside_nmt(const struct image *image, const struct nmt_borrowed *thread)
{
    if (image->is_musl && musl_may_hide_nmt(image, thread))
        return true;
    const struct stack *stack = unwind(image, nmt_borrow_tid(thread));
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->roles[i] == MODULE_NMT)
            return true;
    return false;
}

static bool is_in_any(const struct image_symbol *functions, size_t count, Dwarf_Addr pc)
{
    for (size_t i = 0; i < count; i++)
        if (pc - functions[i].address < functions[i].bytes)
            return true;
    return false;
}

/* Allocators never wait but for a lock, or in the sleep of a spin lock. libc waits for its locks
 * with FUTEX_WAIT, and for conditions, semaphores and threads with FUTEX_WAIT_BITSET. */
static bool waits_for_an_event(struct nmt_stopping_point point)
{
    if (point.system_call == SYS_futex)
        return point.was_waiting && (point.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    return point.was_waiting && point.system_call != SYS_clone && point.system_call != SYS_clone3;
}

static bool waits_for_input(struct nmt_stopping_point point)
{
    return waits_for_an_event(point) && point.system_call != SYS_nanosleep &&
           point.system_call != SYS_clock_nanosleep;
}

/* Judges the frames from first up to end, all in libc. */
static bool is_harmless_stretch(const struct landmarks *landmarks, const struct stack *stack,
                                size_t first, size_t end, struct nmt_stopping_point point)
{
    bool is_leaf = end == 1 && (point.system_call >= 0 ||
                                is_in_any(landmarks->string_functions,
                                          landmarks->string_function_count, stack->pcs[0]));
    if (first == 0 && (is_leaf || waits_for_an_event(point)))
        return true;
    /* qsort() and its like call malloc() themselves, so these too must be waiting or calling out.
     */
    return (first > 0 || point.system_call == SYS_futex) &&
           is_in_any(landmarks->harmless_entries, HARMLESS_ENTRIES, stack->pcs[end - 1]);
}

/* How many frames lie above libc's start of the thread. 0 if the stack does not end in that. */
static size_t frames_of_program(const struct image *image, const struct stack *stack)
{
    const bool is_main = stack->depth > 0 && stack->roles[stack->depth - 1] == MODULE_PROGRAM;
    const size_t end = stack->depth - is_main; /* without _start */
    /* __libc_start_main and, since glibc 2.34, its helper; or clone and start_thread. exit() would
     * be one more. */
    const size_t start_frames = is_main && image->has_split_libc ? 1 : 2;
    if (end <= start_frames || stack->roles[end - 1] != MODULE_LIBC ||
        stack->roles[end - start_frames] != MODULE_LIBC)
        return 0;
    return end - start_frames;
}

static const char *obstacle_in_libc(const struct landmarks *landmarks, const struct stack *stack,
                                    size_t depth, struct nmt_stopping_point point)
{
    for (size_t first = 0, end; first < depth; first = end + 1) {
        for (end = first; end < depth && stack->roles[end] == MODULE_LIBC;)
            end++;
        if (end > first && !is_harmless_stretch(landmarks, stack, first, end, point))
            return "was inside libc, where it may hold the allocator's locks";
    }
    return NULL;
}

static const char *obstacle_in_frames(const struct landmarks *landmarks, const struct stack *stack)
{
    static const char *const by_role[] = {
        [MODULE_UNKNOWN] = "was in code that has no unwind tables",
        [MODULE_LOADER] = "was inside the dynamic loader",
        [MODULE_ALLOCATOR] = "was inside the allocator",
        [MODULE_NMT] = "was inside nmt",
    };
    if (stack->has_signal_frame)
        return "was in a signal handler";
    for (size_t i = 0; i < stack->depth; i++)
        if (by_role[stack->roles[i]] != NULL &&
            !(stack->roles[i] == MODULE_NMT && landmarks->allows_nmt_frames))
            return by_role[stack->roles[i]];
    return NULL;
}

/* A constructor or a dl_iterate_phdr() callback on another thread may be waiting for this one.
 * The layout of the loader's state is private, so look for anything like a held recursive mutex. */
static bool is_loader_locked(const struct landmarks *landmarks)
{
    static _Alignas(pthread_mutex_t) char state[MAX_LOADER_STATE_BYTES];
    size_t bytes = NMT_MIN(landmarks->loader_state.bytes, sizeof state);
    if (!image_read(landmarks->image, landmarks->loader_state.address, state, bytes))
        return true;
    for (size_t at = 0; at + sizeof(pthread_mutex_t) <= bytes; at += _Alignof(pthread_mutex_t)) {
        const struct __pthread_mutex_s *mutex = (const void *)(state + at);
        if (mutex->__kind == PTHREAD_MUTEX_RECURSIVE && mutex->__nusers == 1 &&
            mutex->__owner > 0 && mutex->__count > 0 && (mutex->__lock == 1 || mutex->__lock == 2))
            return true;
    }
    return false;
}

static bool may_be_in_own_allocator(const struct landmarks *landmarks, const struct stack *stack)
{
    for (size_t i = 0; i < landmarks->allocator_function_count; i++) {
        const struct nmt_code_range function = landmarks->allocator_functions[i];
        for (size_t frame = 0; frame < stack->depth; frame++)
            if (stack->pcs[frame] >= function.start && stack->pcs[frame] < function.end)
                return true;
    }
    return landmarks->allocator_function_count == 0;
}

const char *safe_point_obstacle(const struct landmarks *landmarks,
                                const struct nmt_borrowed *thread)
{
    const struct nmt_stopping_point point = nmt_borrow_point(thread);
    if (point.in_restartable_sequence)
        return "was in a restartable sequence";
    if (landmarks->image->is_musl)
        return musl_obstacle(landmarks->image, thread)
                   ?: !landmarks->allows_nmt_frames && is_inside_nmt(landmarks->image, thread)
                      ? "was inside nmt"
                      : NULL;
    const struct stack *stack = unwind(landmarks->image, nmt_borrow_tid(thread));
    if (landmarks->image->executable_defines_malloc && !waits_for_input(point) &&
        may_be_in_own_allocator(landmarks, stack))
        return "may have been inside the executable's own allocator";
    const char *obstacle = obstacle_in_frames(landmarks, stack);
    if (obstacle != NULL)
        return obstacle;
    size_t depth = stack->is_whole ? frames_of_program(landmarks->image, stack) : 0;
    if (depth == 0)
        return "had a stack that does not unwind to its start";
    obstacle = obstacle_in_libc(landmarks, stack, depth, point);
    if (obstacle == NULL && is_loader_locked(landmarks))
        return "would have had to wait for the dynamic loader";
    return obstacle;
}
