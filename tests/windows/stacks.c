/* nmt's stacks, against those of Windows' own unwinder. */
#include "base/hash.h"
#include "support.h"

#include <intrin.h>
#include <malloc.h>
#include <stdlib.h>

enum { MOST_FRAMES = 400 };

typedef void callback(void);
typedef void caller(callback *function);
caller call_saving_fp_in_first_home, call_saving_fp_in_last_home, call_from_chained_part;
caller call_as_window_procedure, call_as_handler;

static unsigned comparisons, differences;
static size_t depth;
static nmt_ticket ticket;

static FRAME size_t unwind(void **frames)
{
    CONTEXT context;
    RtlCaptureContext(&context);
    size_t count = 0;
    for (int skipped = 0; count < MOST_FRAMES && context.Rip != 0; skipped++) {
        if (skipped >= 2)
            frames[count++] = (void *)context.Rip;
        DWORD64 base, frame;
        RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(context.Rip, &base, NULL);
        if (function != NULL) {
            RtlVirtualUnwind(0, base, context.Rip, function, &context, &(void *){NULL}, &frame,
                             NULL);
        } else {
            context.Rip = *(DWORD64 *)context.Rsp;
            context.Rsp += sizeof context.Rip;
        }
    }
    return count;
}

/* Leaves the depth and the ticket of its stack. An interrupted frame's address is one higher. */
static FRAME void compare(void)
{
    static void *ours[MOST_FRAMES], *theirs[MOST_FRAMES];
    depth = nmt_stack_capture(ours, MOST_FRAMES, 1);
    bool is_same = unwind(theirs) == depth;
    for (size_t i = 0; i < depth; i++)
        is_same &= (uintptr_t)ours[i] - (uintptr_t)theirs[i] <= 1;
    comparisons++;
    if (!is_same && differences++ == 0)
        for (size_t i = 0; i <= depth; i++)
            print_error("%p %p\n", ours[i], theirs[i]);
    ticket = nmt_charge(NMT_ALL, 1);
    nmt_discharge(ticket, 1);
}

static int begin(void **state)
{
    (void)state;
    comparisons = differences = 0;
    return nmt_level_set(NMT_LEVEL_DETAIL);
}

static void check(unsigned least_comparisons)
{
    assert_int_equal(differences, 0);
    assert_true(comparisons >= least_comparisons);
}

static FRAME void call_with_alloca(callback *function)
{
    volatile char *room = alloca(16 + comparisons % 3 * 4096);
    room[0] = 0;
    function();
    KEEP_FRAME();
}

static FRAME void call_with_large_frame(callback *function)
{
    volatile char room[40000];
    room[0] = 0;
    function();
    room[1] = room[0];
}

static FRAME void call_realigned(callback *function)
{
    _Alignas(256) volatile double room[4] = {(double)comparisons};
    const double kept_in_a_register = room[0] * 3;
    function();
    room[1] = kept_in_a_register;
}

static callback *sorted;

static int call_sorted(const void *a, const void *b)
{
    (void)a, (void)b;
    sorted();
    return 0;
}

static FRAME void call_from_libc(callback *function)
{
    sorted = function;
    (void)bsearch("", "", 1, 1, call_sorted);
    KEEP_FRAME();
}

static uint64_t path;

/* Each digit of the path picks a kind of frame. */
static FRAME void follow_path(void)
{
    static caller *const callers[] = {NULL,
                                      call_with_alloca,
                                      call_with_large_frame,
                                      call_realigned,
                                      call_from_libc,
                                      call_saving_fp_in_first_home,
                                      call_saving_fp_in_last_home,
                                      call_from_chained_part};
    const unsigned kind = path % 8;
    path /= 8;
    if (kind == 0)
        compare();
    else
        callers[kind](follow_path);
    KEEP_FRAME();
}

/* Often enough for the stack cache to take them in. */
static void test_all_kinds_of_frames(void **state)
{
    (void)state;
    enum { PATHS = 8 * 8 * 8, LAPS = 300 };
    static nmt_ticket tickets[PATHS];
#pragma nounroll
    for (int lap = 0; lap < LAPS; lap++) {
        for (uint64_t number = 0; number < PATHS; number++) {
            path = number;
            follow_path();
            assert_true(lap == 0 || tickets[number] == ticket);
            tickets[number] = ticket;
        }
    }
    for (unsigned a = 0; a < PATHS; a++)
        for (unsigned b = 0; b < a; b++)
            assert_true(tickets[a] != tickets[b] || a % 8 == 0 || a / 8 % 8 == 0);
    for (uint64_t seed = 0; seed < 2000; seed++) {
        path = nmt_mix(seed) >> 16;
        follow_path();
    }
    check(PATHS * LAPS);
}

static LONG WINAPI skip_the_fault(EXCEPTION_POINTERS *exception)
{
    compare();
    exception->ContextRecord->Rip += 2;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static FRAME void fault_in_a_leaf(void)
{
    __asm__ volatile("nop; nop; nop; nop; nop; nop; nop; nop; ud2");
}

static FRAME void fault_in_a_frame(void)
{
    compare();
    __asm__ volatile("ud2");
    compare();
    KEEP_FRAME();
}

static void test_a_handler_of_exceptions(void **state)
{
    (void)state;
    void *handler = AddVectoredExceptionHandler(TRUE, skip_the_fault);
    call_with_alloca(fault_in_a_frame);
    call_with_alloca(fault_in_a_leaf);
    RemoveVectoredExceptionHandler(handler);
    check(4);
}

/* With alloca(), the step out of this frame needs the rbp that was interrupted. */
static FRAME void call_through(caller *dispatcher)
{
    volatile char *room = alloca(16 + comparisons % 3 * 64);
    room[0] = 0;
    dispatcher(compare);
    room[1] = room[0];
}

static void test_calls_from_the_kernel(void **state)
{
    (void)state;
    for (int i = 0; i < 1000; i++)
        call_through(i % 4 < 2 ? call_as_window_procedure : call_as_handler);
    check(1000);
}

static void *scheduler;

static void WINAPI run_fiber(void *seed)
{
    for (;; SwitchToFiber(scheduler)) {
        path = nmt_mix((uintptr_t)seed) >> 55;
        follow_path();
    }
}

/* Stacks of different sizes come and go at the same addresses. */
static DWORD WINAPI schedule(void *unused)
{
    (void)unused;
    scheduler = ConvertThreadToFiber(NULL);
    void *fibers[4] = {NULL};
    for (uintptr_t turn = 0; turn < 4000; turn++) {
        void **fiber = &fibers[nmt_mix(turn) % 4];
        if (*fiber != NULL && turn % 10 == 0) {
            DeleteFiber(*fiber);
            *fiber = NULL;
        }
        if (*fiber == NULL)
            *fiber = CreateFiberEx(0, (1 + turn % 3) << 20, 0, run_fiber, (void *)turn);
        SwitchToFiber(*fiber);
    }
    return 0;
}

static void test_fibers(void **state)
{
    (void)state;
    const uint64_t before = stats_of(NMT_ALL).total_blocks;
    join(start_thread(schedule, 0));
    check(4000);
    assert_int_equal(stats_of(NMT_ALL).total_blocks - before, 4000);
}

static caller *load(const wchar_t *name, HMODULE *module)
{
    *module = LoadLibraryW(name);
    return (caller *)(void *)GetProcAddress(*module, "call");
}

static void test_dlls_that_come_and_go(void **state)
{
    (void)state;
    nmt_ticket tickets[2] = {0};
    caller *calls[2];
#pragma nounroll
    for (volatile int load_number = 0; load_number < 20; load_number++) {
        const int which = load_number % 2;
        HMODULE module;
        calls[which] = load(which ? L"plugin-96" : L"plugin-16", &module);
#pragma nounroll
        for (int i = 0; i < 1000; i++)
            calls[which](compare);
        assert_true(tickets[which] == 0 || tickets[which] == ticket);
        tickets[which] = ticket;
        assert_true(FreeLibrary(module));
    }
    assert_ptr_equal(calls[0], calls[1]);
    assert_int_not_equal(tickets[0], tickets[1]);
    check(20000);
}

static DWORD WINAPI load_slowly(void *unused)
{
    (void)unused;
    FreeLibrary(LoadLibraryW(L"plugin-16"));
    return 0;
}

static void charge_in_new_code(void)
{
    ticket = nmt_charge(NMT_ALL, 1);
    KEEP_FRAME();
}

static void test_no_walk_waits_for_the_loader(void **state)
{
    (void)state;
    HMODULE module;
    caller *call = load(L"plugin-96", &module);
    HANDLE holds_lock = CreateEventW(NULL, TRUE, FALSE, L"nmt-test-holds-lock");
    HANDLE may_go_on = CreateEventW(NULL, TRUE, FALSE, L"nmt-test-may-go-on");
    HANDLE loader = start_thread(load_slowly, 0);
    assert_int_equal(WaitForSingleObject(holds_lock, PATIENCE_MS), WAIT_OBJECT_0);
    ticket = NMT_NO_TICKET;
    call(charge_in_new_code);
    assert_int_equal(WaitForSingleObject(loader, 0), WAIT_TIMEOUT);
    SetEvent(may_go_on);
    join(loader);
    CloseHandle(may_go_on);
    assert_int_not_equal(ticket, NMT_NO_TICKET);
}

/* The frames above are overwritten with addresses of code and of the stack, and then put back. */
static FRAME void walk_over_garbage(void)
{
    static uintptr_t saved[4096];
    volatile uintptr_t *start = _AddressOfReturnAddress();
    const uintptr_t *top = ((NT_TIB *)NtCurrentTeb())->StackBase;
    const size_t count = (size_t)(top - start);
    const uintptr_t bases[] = {(uintptr_t)compare, (uintptr_t)RtlVirtualUnwind, (uintptr_t)start,
                               (uintptr_t)call_saving_fp_in_last_home, (uintptr_t)top - 64};
    for (size_t i = 0; i < count; i++)
        saved[i] = start[i];
    for (uint64_t seed = 0; seed < 20000; seed++) {
        for (size_t i = 0; i < count; i++) {
            const uint64_t random = nmt_mix(seed << 16 | i);
            start[i] = bases[random % 5] + (random >> 8) % (random & 128 ? 64 : 16384);
        }
        static void *frames[MOST_FRAMES];
        comparisons += nmt_stack_capture(frames, MOST_FRAMES, 0) > 2;
        nmt_discharge(nmt_charge(NMT_ALL, 1), 1);
    }
    for (size_t i = 0; i < count; i++)
        start[i] = saved[i];
}

static DWORD WINAPI begin_garbage(void *unused)
{
    (void)unused;
    call_saving_fp_in_last_home(walk_over_garbage);
    return 0;
}

static void test_garbage_causes_no_fault(void **state)
{
    (void)state;
    join(start_thread(begin_garbage, 0));
    check(1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_all_kinds_of_frames, begin),
        cmocka_unit_test_setup(test_a_handler_of_exceptions, begin),
        cmocka_unit_test_setup(test_calls_from_the_kernel, begin),
        cmocka_unit_test_setup(test_fibers, begin),
        cmocka_unit_test_setup(test_dlls_that_come_and_go, begin),
        cmocka_unit_test_setup(test_no_walk_waits_for_the_loader, begin),
        cmocka_unit_test_setup(test_garbage_causes_no_fault, begin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
