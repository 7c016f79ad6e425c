#include "leaks/machine.h"

#include <elf.h>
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
