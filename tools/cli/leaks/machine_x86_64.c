#include "leaks/machine.h"

#include "attach/thread_state.h"
#include "base/compiler.h"

#include <elf.h>
#include <sys/ptrace.h>

const unsigned leak_vector_register_set = NT_X86_XSTATE;
const unsigned leak_red_zone_bytes = 128;
const unsigned leak_pointer_guard_offset = 0x30;

bool leak_registers_read(pid_t tid, struct leak_registers *registers)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0)
        return false;
    *registers = (struct leak_registers){
        .general = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                    r.r11, r.r12, r.r13, r.r14, r.r15},
        .general_count = 16,
        .pc = r.rip,
        .stack_pointer = r.rsp,
        .thread_pointer = r.fs_base,
    };
    return true;
}

void leak_hide_interruption(pid_t tid)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) == 0 && nmt_hide_interruption(&registers))
        ptrace(PTRACE_SETREGS, tid, NULL, &registers);
}

uint64_t leak_without_signature(uint64_t word)
{
    return word;
}

bool leak_registers_before_signal(struct leak_memory *memory, uint64_t from,
                                  struct leak_registers *registers)
{
    (void)memory, (void)from, (void)registers;
    return false;
}
