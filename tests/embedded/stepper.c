/* The code lies amid 16 GiB that cannot be accessed, so an operand that is relative to rip faults,
 * and the fault tells its address. The registers point into a page of data. */
#include "stepper.h"

#include "base/hash.h"
#include "patch/move.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <elf.h>

enum { PAGE = 4096, MOST_STEPS = 32, REPEATS = 3, ARITHMETIC_FLAGS = 0x8d5 };

#define GIB (UINT64_C(1) << 30)

struct outcome {
    struct user_regs_struct registers;
    struct user_fpregs_struct vectors;
    long signal; /* SIGTRAP, unless an instruction faulted */
    uintptr_t fault_address;
    uint8_t data[PAGE];
};

static pid_t child;
static uint8_t *function, *places[2], *data;
static struct user_regs_struct first_registers;
static struct iovec first_vectors = {(uint8_t[16384]){0}, 16384};

static void need(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        abort();
    }
}

static uint8_t *share(uint8_t *address, int protection)
{
    need(mmap(address, PAGE, protection, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == address,
         "mmap");
    return address;
}

static void start_child(void)
{
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    uint8_t *space =
        mmap(NULL, 16 * GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    need(space != MAP_FAILED, "mmap");
    function = share(space + 4 * GIB, all) + PAGE / 2;
    places[0] = share(space + 4 * GIB - (1 << 20), all);
    places[1] = share(space + 4 * GIB + (1 << 28), all);
    data = share(space + 10 * GIB, PROT_READ | PROT_WRITE);
    if ((child = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* An address that is cut to 32 bits must fault, and not change a sanitizer's shadow. */
        if ((uintptr_t)start_child >= 4 * GIB)
            syscall(SYS_munmap, NULL, 4 * GIB);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        _exit(raise(SIGSTOP));
    }
    need(waitpid(child, NULL, 0) == child &&
             ptrace(PTRACE_GETREGS, child, NULL, &first_registers) == 0 &&
             ptrace(PTRACE_GETREGSET, child, NT_X86_XSTATE, &first_vectors) == 0,
         "ptrace");
}

static void set_state(uint64_t seed)
{
    struct user_regs_struct r = first_registers;
    unsigned long long *const general[] = {&r.rax, &r.rbx, &r.rcx, &r.rdx, &r.rsi,
                                           &r.rdi, &r.rbp, &r.r8,  &r.r9,  &r.r10,
                                           &r.r11, &r.r12, &r.r13, &r.r14, &r.r15};
    for (size_t i = 0; i < sizeof general / sizeof *general; i++) {
        uint64_t random = nmt_mix(seed + i + 1); /* zeros take the other side of many branches */
        *general[i] = random % 4 == 0 ? 0 : (uintptr_t)data + PAGE / 4 + (random >> 8) % 64 * 16;
    }
    r.rsp = (uintptr_t)data + PAGE * 3 / 4;
    r.fs_base = r.gs_base = (uintptr_t)data + PAGE / 8;
    r.eflags = (r.eflags & ~ARITHMETIC_FLAGS) | (nmt_mix(seed) & ARITHMETIC_FLAGS);
    r.rip = (uintptr_t)function;
    r.orig_rax = -1;
    for (size_t i = 0; i < PAGE / sizeof(uint64_t); i++)
        ((uint64_t *)data)[i] = (uintptr_t)data + nmt_mix(seed ^ i) % PAGE;
    need(ptrace(PTRACE_SETREGS, child, NULL, &r) == 0 &&
             ptrace(PTRACE_SETREGSET, child, NT_X86_XSTATE, &first_vectors) == 0,
         "ptrace");
}

/* Takes one step, and then more while the code stays from start up to end. */
static void run(uint64_t seed, const uint8_t *start, const uint8_t *end, struct outcome *outcome)
{
    memset(outcome, 0, sizeof *outcome);
    set_state(seed);
    struct user_regs_struct *registers = &outcome->registers;
    int steps = 0, status;
    do {
        need(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) == 0 && waitpid(child, &status, 0) > 0 &&
                 ptrace(PTRACE_GETREGS, child, NULL, registers) == 0,
             "ptrace");
        outcome->signal = WSTOPSIG(status);
    } while (outcome->signal == SIGTRAP && ++steps < MOST_STEPS &&
             registers->rip >= (uintptr_t)start && registers->rip < (uintptr_t)end);
    siginfo_t info;
    ptrace(PTRACE_GETSIGINFO, child, NULL, &info);
    ptrace(PTRACE_GETFPREGS, child, NULL, &outcome->vectors);
    outcome->fault_address = outcome->signal == SIGSEGV ? (uintptr_t)info.si_addr : 0;
    memcpy(outcome->data, data, PAGE);
}

/* A moved call pushes before it faults, and leaves a word below its return address. */
static bool are_alike(struct outcome *original, struct outcome *moved, bool has_call)
{
    if (original->signal != moved->signal)
        return false;
    if (original->signal != SIGTRAP && has_call)
        return original->fault_address == moved->fault_address ||
               original->registers.rsp - (uintptr_t)data - 2 * sizeof(uint64_t) >= PAGE - 16;
    if (original->signal != SIGTRAP)
        moved->registers.rip = original->registers.rip;
    const size_t top = original->registers.rsp - (uintptr_t)data;
    if (has_call && top >= sizeof(uint64_t) && top <= PAGE)
        memcpy(moved->data + top - sizeof(uint64_t), original->data + top - sizeof(uint64_t),
               sizeof(uint64_t));
    return memcmp(original, moved, sizeof *moved) == 0;
}

/* The pages for moved code are no part of a real module, and an operand there would change them. */
static bool names_a_place(const uint8_t *field)
{
    int32_t distance;
    memcpy(&distance, field, sizeof distance);
    const intptr_t target = (intptr_t)field + distance;
    return labs(target - (intptr_t)places[0]) < 2 * PAGE ||
           labs(target - (intptr_t)places[1]) < 2 * PAGE;
}

static void load(const uint8_t *code, size_t bytes)
{
    memset(function - PAGE / 2, 0xf4, PAGE); /* hlt */
    memcpy(function, code, bytes);
}

enum verdict step_original_and_moved(const uint8_t *code, size_t bytes, uint64_t seed)
{
    static struct outcome original, patched, again;
    struct nmt_moved moved;
    if (child == 0)
        start_child();
    uint8_t *place = places[seed % 2] + seed / 2 % 256;
    if (patch_move(code, bytes, &moved) != NULL ||
        !nmt_moved_place(&moved, (uintptr_t)function, place))
        return MOVE_REFUSED;
    for (unsigned i = 0; i < moved.distance_count; i++)
        if (names_a_place(place + moved.distances[i]))
            return MOVE_REFUSED;
    load(code, moved.displaced_bytes);
    run(seed, function, function + NMT_JUMP_BYTES, &original);
    load(code, moved.displaced_bytes);
    nmt_jump_encode(function, (uintptr_t)function, (uintptr_t)place);
    run(seed, place, place + moved.code_bytes, &patched);
    const bool has_call = memmem(moved.code, moved.code_bytes, "\x50\x50\x48\x8d\x05", 5) != NULL;
    if (are_alike(&original, &patched, has_call))
        return MOVE_RIGHT;

    /* A wild address may have hit other memory of the child, which is not set afresh. */
    for (int i = 0; i < REPEATS; i++) {
        load(code, moved.displaced_bytes);
        run(seed, function, function + NMT_JUMP_BYTES, &again);
        if (memcmp(&original, &again, sizeof again) != 0)
            return MOVE_REFUSED;
    }
    return MOVE_WRONG;
}
