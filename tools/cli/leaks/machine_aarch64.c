#include "leaks/machine.h"

#include "arch/aarch64/cpu.h"
#include "leaks/memory.h"

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* NT_PRSTATUS */
struct general_set {
    uint64_t x[31], sp, pc, flags;
};

const unsigned leak_vector_register_set = NT_PRFPREG;
const unsigned leak_red_zone_bytes = 0;
const unsigned leak_pointer_guard_offset = 0;

bool leak_registers_read(pid_t tid, struct leak_registers *registers)
{
    struct general_set set;
    uint64_t thread_pointer;
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&set, sizeof set}) != 0 ||
        ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS,
               &(struct iovec){&thread_pointer, sizeof thread_pointer}) != 0)
        return false;
    *registers = (struct leak_registers){.general[31] = set.sp,
                                         .general_count = 32,
                                         .pc = set.pc,
                                         .stack_pointer = set.sp,
                                         .thread_pointer = thread_pointer};
    memcpy(registers->general, set.x, sizeof set.x);
    return true;
}

/* By the time of the stop, the kernel has forgotten which system call the thread was in. */
void leak_hide_interruption(pid_t tid)
{
    (void)tid;
}

uint64_t leak_without_signature(uint64_t word)
{
    return nmt_without_signature(word);
}

/* The record of the vector registers follows the general ones, and begins with its tag and size. */
bool leak_registers_before_signal(struct leak_memory *memory, uint64_t from,
                                  struct leak_registers *registers)
{
    enum { MOST_SEARCHED_BYTES = 64 << 10, ALIGNMENT = 16 };
    const uint64_t head = (uint64_t)sizeof(struct fpsimd_context) << 32 | FPSIMD_MAGIC;
    uint64_t at = NMT_ROUND_UP(from, ALIGNMENT);
    for (; leak_memory_word(memory, at) != head; at += ALIGNMENT)
        if (at - from > MOST_SEARCHED_BYTES)
            return false;
    const uint64_t context = at - offsetof(mcontext_t, __reserved);
    for (unsigned i = 0; i < registers->general_count; i++) /* sp is the last */
        registers->general[i] =
            leak_memory_word(memory, context + offsetof(mcontext_t, regs) + i * sizeof at);
    registers->pc = leak_memory_word(memory, context + offsetof(mcontext_t, pc));
    return true;
}
