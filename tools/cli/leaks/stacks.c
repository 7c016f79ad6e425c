/* Old frames are full of stale pointers, which would hide leaks. But a stack may also hold a
 * fiber's stack or one for signals, with live frames below it. So a part of a stack is left out
 * only if unwinding proves that the thread is on its own stack, and glibc's record gives the
 * bounds. */
#include "leaks/scanning.h"

#include "report/files.h"

#include <unistd.h>

enum {
    MOST_FRAMES = 1 << 14,
    MOST_ALLOCATOR_FRAMES = 24, /* inside a hook */
    MOST_HOOK_BYTES = 16 << 10, /* that those take on the stack */
    HOOK_FRAME_BYTES = 512,     /* on Arm, a frame lies above its return address */
    THREAD_RECORD_BYTES = 4096, /* at most: glibc's struct pthread */
    MOST_TOP_BYTES = 64 << 10,  /* from that to the end of the stack */
    LENDER_ROOM_BYTES = 32 << 10,
    MOST_LENDERS_TRIED = 16,
};

/* libdw tells no frame's registers before 0.188, but it has to read them through us. */
struct unwinding {
    struct leak_scan *scan;
    const struct leak_thread *thread;
    struct leak_registers registers; /* that libdw begins with */
    bool begins_again, is_in_vdso;
    uint64_t last_read_end; /* the highest, on the way to the present frame */
    leak_words values;      /* all that were read */

    size_t depth;
    enum module_role last_roles[3]; /* the outermost first */
    bool is_whole, has_signal_frame;
    uint64_t hook_end; /* of the outermost frame in nmt, or 0 */
    /* The innermost frame outside nmt, libc and the loader: where it starts, and the values that
     * led there. */
    uint64_t program_start;
    size_t program_values;
    bool has_program_frame;
};

static pid_t no_next_thread(Dwfl *dwfl, void *scan, void **thread)
{
    (void)dwfl, (void)scan, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *context, void **thread)
{
    (void)dwfl, (void)tid;
    *thread = ((struct leak_scan *)context)->unwinding;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    (void)dwfl;
    struct leak_scan *scan = context;
    struct unwinding *unwinding = scan->unwinding;
    if (address % sizeof *word != 0 || leak_memory_mapping(&scan->memory, address) == NULL)
        return false;
    *word = leak_memory_word(&scan->memory, address);
    unwinding->last_read_end = NMT_MAX(unwinding->last_read_end, address + sizeof *word);
    leak_scan_push(scan, &unwinding->values, *word);
    *word = leak_without_signature(*word);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const struct leak_registers *registers = &((struct unwinding *)context)->registers;
    dwfl_thread_state_register_pc(thread, registers->pc);
    Dwarf_Word values[NMT_COUNT_OF(registers->general)];
    for (unsigned i = 0; i < registers->general_count; i++)
        values[i] = leak_without_signature(registers->general[i]);
    return dwfl_thread_state_registers(thread, 0, registers->general_count, values);
}

/* The vDSO calls nothing outside it, so code that returns to there is a signal handler. */
static bool crosses_signal_frame(struct unwinding *unwinding, uint64_t pc, bool was_interrupted,
                                 uint64_t start)
{
    struct leak_scan *scan = unwinding->scan;
    const struct nmt_mapping *mapping = leak_memory_mapping(&scan->memory, pc);
    const bool was_in_vdso = unwinding->is_in_vdso;
    unwinding->is_in_vdso = mapping != NULL && strcmp(mapping->name, "[vdso]") == 0;
    if (!unwinding->is_in_vdso || was_in_vdso || was_interrupted ||
        !leak_registers_before_signal(&scan->memory, start, &unwinding->registers))
        return false;
    for (unsigned i = 0; i < unwinding->registers.general_count; i++)
        leak_scan_push(scan, &unwinding->values, unwinding->registers.general[i]);
    return unwinding->begins_again = true;
}

/* To tell whether a frame was interrupted, libdw unwinds to the next. */
static int note_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinding *unwinding = context;
    const uint64_t start = unwinding->last_read_end;
    const size_t values = unwinding->values.count;
    Dwarf_Addr pc;
    bool was_interrupted;
    unwinding->last_read_end = 0;
    if (unwinding->depth == MOST_FRAMES || !dwfl_frame_pc(frame, &pc, &was_interrupted))
        return DWARF_CB_ABORT;
    const enum module_role role = leak_modules_role(&unwinding->scan->modules, pc - 1);
    unwinding->has_signal_frame |= was_interrupted && unwinding->depth > 0;
    if (!unwinding->has_program_frame) {
        unwinding->program_start = start;
        unwinding->program_values = values;
        unwinding->has_program_frame =
            unwinding->has_signal_frame ||
            (role != MODULE_NMT && role != MODULE_LIBC && role != MODULE_LOADER);
    }
    if (unwinding->last_roles[0] == MODULE_NMT)
        unwinding->hook_end = start;
    memmove(unwinding->last_roles + 1, unwinding->last_roles, 2 * sizeof role);
    unwinding->last_roles[0] = role;
    unwinding->depth++;
    return crosses_signal_frame(unwinding, pc, was_interrupted, start) ? DWARF_CB_ABORT
                                                                       : DWARF_CB_OK;
}

/* Free its values. */
static struct unwinding unwind(struct leak_scan *scan, const struct leak_thread *thread)
{
    struct unwinding unwinding = {scan, thread, thread->registers,
                                  .last_read_end = thread->registers.stack_pointer};
    scan->unwinding = &unwinding;
    do {
        unwinding.begins_again = false;
        unwinding.is_whole = dwfl_getthread_frames(scan->modules.image.dwfl, thread->tid,
                                                   note_frame, &unwinding) == 0;
    } while (unwinding.begins_again);
    scan->unwinding = NULL;
    return unwinding;
}

bool leak_stacks_prepare(struct leak_scan *scan)
{
    static const Dwfl_Thread_Callbacks callbacks = {no_next_thread, get_thread, read_word,
                                                    .set_initial_registers = set_registers};
    return dwfl_attach_state(scan->modules.image.dwfl, NULL, scan->request.pid, &callbacks, scan);
}

/* A thread begins with two frames in libc, after _start if it is the main one. A fiber has one,
 * and so has the main thread before glibc 2.34. */
static bool is_on_own_stack(const struct leak_scan *scan, const struct unwinding *unwinding)
{
    const enum module_role *roles = unwinding->last_roles;
    const bool is_main = roles[0] == MODULE_PROGRAM;
    roles += is_main;
    return unwinding->is_whole && !unwinding->has_signal_frame && roles[0] == MODULE_LIBC &&
           (roles[1] == MODULE_LIBC || (is_main && scan->modules.image.has_split_libc));
}

/* glibc's record of a thread lies at the top of its stack, and has the stack's base and size side
 * by side. Looks for those downwards from an address, and returns where they are, or 0. */
static uint64_t find_bounds(struct leak_scan *scan, uint64_t from, uint64_t bytes,
                            struct nmt_range *stack)
{
    const uint64_t page_bytes = (uint64_t)getpagesize();
    uint64_t size = 0;
    for (uint64_t at = (from & -sizeof size) - sizeof size; at >= from - bytes; at -= sizeof size) {
        const uint64_t base = leak_memory_word(&scan->memory, at), end = base + size;
        if (base != 0 && (base | size) % page_bytes == 0 && base < at && at < end &&
            end - at <= MOST_TOP_BYTES) {
            *stack = (struct nmt_range){base, end};
            return at;
        }
        size = base;
    }
    return 0;
}

/* The stack that the kernel or glibc gave to the thread, if it is on that; or else empty. */
static struct nmt_range own_stack(struct leak_scan *scan, const struct leak_registers *registers)
{
    const struct nmt_mapping *mapping =
        leak_memory_mapping(&scan->memory, registers->stack_pointer);
    if (mapping != NULL && strcmp(mapping->name, "[stack]") == 0)
        return (struct nmt_range){mapping->start, mapping->end};
    struct nmt_range stack = {0};
    if (registers->thread_pointer > THREAD_RECORD_BYTES)
        find_bounds(scan, registers->thread_pointer + THREAD_RECORD_BYTES,
                    UINT64_C(2) * THREAD_RECORD_BYTES, &stack);
    return nmt_range_holds(stack, registers->stack_pointer) ? stack : (struct nmt_range){0};
}

struct leak_thread *leak_stacks_choose_lender(struct leak_scan *scan)
{
    size_t tried = 0;
    NMT_EACH (thread, scan->threads.all) {
        const struct nmt_range stack = own_stack(scan, &thread->registers);
        if (!thread->is_interrupted || stack.end == 0 ||
            thread->registers.stack_pointer - stack.start < LENDER_ROOM_BYTES)
            continue;
        const struct unwinding unwinding = unwind(scan, thread);
        free(unwinding.values.at);
        if (is_on_own_stack(scan, &unwinding))
            return thread;
        if (++tried == MOST_LENDERS_TRIED)
            break;
    }
    return NULL;
}

/* During realloc() a block is in no table, though its pointers count. Its address is then among the
 * registers or in the frames from the hook inwards. If unwinding gave up early, there may have been
 * a hook. */
static void note_blocks_in_flight(struct leak_scan *scan, const struct unwinding *unwinding)
{
    const struct leak_thread *thread = unwinding->thread;
    const uint64_t bottom = thread->registers.stack_pointer - leak_red_zone_bytes;
    const enum module_role last = unwinding->last_roles[0];
    uint64_t end = unwinding->hook_end;
    if (end == 0 && !is_on_own_stack(scan, unwinding) && unwinding->depth < MOST_ALLOCATOR_FRAMES &&
        (unwinding->depth <= 2 || last == MODULE_ALLOCATOR || last == MODULE_NMT ||
         (last == MODULE_LIBC && !unwinding->is_whole)))
        end = bottom + MOST_HOOK_BYTES;
    if (end == 0)
        return;
    const uint64_t start = end - bottom <= MOST_HOOK_BYTES ? bottom : end - MOST_HOOK_BYTES;
    for (uint64_t at = start & -sizeof at; at < end + HOOK_FRAME_BYTES; at += sizeof at)
        leak_scan_push(scan, &scan->blocks_in_flight, leak_memory_word(&scan->memory, at));
    for (unsigned i = 0; i < thread->registers.general_count; i++)
        leak_scan_push(scan, &scan->blocks_in_flight, thread->registers.general[i]);
    NMT_EACH (value, thread->vector_words)
        leak_scan_push(scan, &scan->blocks_in_flight, *value);
    for (size_t i = 0; unwinding->has_signal_frame && i < unwinding->values.count; i++)
        leak_scan_push(scan, &scan->blocks_in_flight, unwinding->values.at[i]);
}

/* What exit() and nmt have put on the stack lies over the frames of functions that have returned,
 * and lets their pointers show through. Returns where the frames of the program start. */
static uint64_t skip_exit(struct leak_scan *scan, struct leak_thread *thread,
                          const struct unwinding *unwinding)
{
    thread->vector_words.count = 0;
    for (size_t i = 0; i < unwinding->program_values; i++)
        leak_scan_push(scan, &thread->vector_words, unwinding->values.at[i]);
    return unwinding->program_start;
}

static void survey_thread(struct leak_scan *scan, struct leak_thread *thread)
{
    const uint32_t owner = (uint32_t)(thread - scan->threads.all.at);
    const struct nmt_range stack = own_stack(scan, &thread->registers);
    const struct unwinding unwinding = unwind(scan, thread);
    uint64_t used_from = thread->registers.stack_pointer - leak_red_zone_bytes;
    if (scan->request.is_exiting && unwinding.hook_end != 0 && !unwinding.has_signal_frame &&
        thread->registers.thread_pointer == scan->header.exiting_thread &&
        nmt_range_holds(stack, unwinding.program_start))
        used_from = skip_exit(scan, thread, &unwinding);
    else
        note_blocks_in_flight(scan, &unwinding);
    if (is_on_own_stack(scan, &unwinding) && nmt_range_holds(stack, used_from))
        leak_scan_push(scan, &scan->unused,
                       (struct leak_span){stack.start, used_from, LEAK_UNUSED_MEMORY, owner});
    free(unwinding.values.at);

    /* These two only give names. The thread pointer lies at one end of the static TLS. */
    const uint64_t pointer = thread->registers.thread_pointer;
    const uint64_t tls_start = pointer - NMT_MIN(pointer, scan->modules.tls_bytes);
    if (stack.end != 0)
        leak_scan_push(scan, &scan->stacks,
                       (struct leak_span){stack.start,
                                          nmt_range_holds(stack, tls_start) ? tls_start : stack.end,
                                          LEAK_ROOT_STACK, owner});
    if (pointer != 0)
        leak_scan_push(scan, &scan->stacks,
                       (struct leak_span){tls_start,
                                          nmt_range_holds(stack, pointer)
                                              ? stack.end
                                              : pointer + THREAD_RECORD_BYTES,
                                          LEAK_ROOT_THREAD_LOCAL, owner});
}

void leak_stacks_survey_threads(struct leak_scan *scan)
{
    NMT_EACH (thread, scan->threads.all)
        survey_thread(scan, thread);
}

/* glibc keeps the stacks of ended threads, with their records, which hold their vectors of TLS. On
 * x86-64 a record's first and third words are its address. A child also has the stacks of its
 * parent's threads, whose frames hold blocks that are no leak of its own. */
void leak_stacks_survey_ended(struct leak_scan *scan, struct nmt_range mapped)
{
    if (scan->header.flags & NMT_LEDGER_FORKED)
        return;
    NMT_EACH (thread, scan->threads.all) {
        if (nmt_range_holds(mapped, thread->registers.stack_pointer) ||
            nmt_range_holds(mapped, thread->registers.thread_pointer))
            return;
    }
    struct nmt_range stack;
    const uint64_t bounds =
        find_bounds(scan, mapped.end, NMT_MIN(mapped.end - mapped.start, MOST_TOP_BYTES), &stack);
    if (bounds == 0 || stack.end != mapped.end || stack.start > mapped.start)
        return;
    uint64_t record = bounds;
    while (bounds - record < THREAD_RECORD_BYTES &&
           (leak_memory_word(&scan->memory, record) != record ||
            leak_memory_word(&scan->memory, record + 2 * sizeof record) != record))
        record -= sizeof record;
    leak_scan_push(scan, &scan->unused,
                   (struct leak_span){mapped.start, record, LEAK_UNUSED_MEMORY, 0});
}
