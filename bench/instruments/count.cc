// count RESULT COMMAND...
//
// Single-steps each thread of the command between two marks (see support/window.cc), decodes every
// instruction, and writes totals to RESULT as JSON. A write is shared if any other thread reads or
// writes the same cache line between its own marks. Unlike a timing, the answer does not depend on
// how many cores the machine has. x86-64 only.
#include "report/symbols/x86_64/decode.h"

#include <err.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>
#include <unordered_map>
#include <vector>

namespace
{

constexpr uint64_t line_bytes = 64;

struct Instruction {
    uint8_t length;
    bool locked; // or a full fence, which costs as much
    bool system_call;
    std::vector<ZydisDecodedOperand> accesses;
};

struct Line {
    pid_t first_user;
    bool shared;
    uint64_t writes;
};

Instruction decode(pid_t thread, uint64_t address)
{
    long code[2];
    for (size_t i = 0; i < 2; i++)
        code[i] = ptrace(PTRACE_PEEKTEXT, thread, address + i * sizeof(long), 0);
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!nmt_decode(code, sizeof code, NMT_DECODE_FULL, &decoded, operands))
        errx(1, "cannot decode the instruction at %#lx", address);

    const ZydisMnemonic mnemonic = decoded.mnemonic;
    Instruction instruction{decoded.length, false, mnemonic == ZYDIS_MNEMONIC_SYSCALL, {}};
    for (size_t i = 0; i < decoded.operand_count && mnemonic != ZYDIS_MNEMONIC_NOP; i++) {
        const ZydisDecodedOperand &operand = operands[i];
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_MEM)
            instruction.accesses.push_back(operand);
    }
    instruction.locked = (decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 ||
                         (mnemonic == ZYDIS_MNEMONIC_XCHG && !instruction.accesses.empty()) ||
                         mnemonic == ZYDIS_MNEMONIC_MFENCE;
    return instruction;
}

uint64_t value_of(ZydisRegister name, const user_regs_struct &cpu, uint8_t instruction_length)
{
    if (name == ZYDIS_REGISTER_NONE)
        return 0;
    if (name == ZYDIS_REGISTER_RIP)
        return cpu.rip + instruction_length;
    const uint64_t by_id[] = {cpu.rax, cpu.rcx, cpu.rdx, cpu.rbx, cpu.rsp, cpu.rbp,
                              cpu.rsi, cpu.rdi, cpu.r8,  cpu.r9,  cpu.r10, cpu.r11,
                              cpu.r12, cpu.r13, cpu.r14, cpu.r15};
    return by_id[ZydisRegisterGetId(name)];
}

uint64_t address_of(const decltype(ZydisDecodedOperand::mem) &memory, const user_regs_struct &cpu,
                    uint8_t instruction_length)
{
    return (memory.segment == ZYDIS_REGISTER_FS ? cpu.fs_base : 0) +
           value_of(memory.base, cpu, instruction_length) +
           value_of(memory.index, cpu, instruction_length) * memory.scale + memory.disp.value;
}

class Census
{
  public:
    // Counts the instruction that a stopped thread is about to run.
    void count_next(pid_t thread)
    {
        user_regs_struct cpu;
        if (ptrace(PTRACE_GETREGS, thread, 0, &cpu) != 0)
            err(1, "cannot read registers");
        auto [entry, is_new] = decoded.try_emplace(cpu.rip);
        if (is_new)
            entry->second = decode(thread, cpu.rip);
        const Instruction &instruction = entry->second;
        instructions++;
        locked += instruction.locked;
        system_calls += instruction.system_call;
        for (const ZydisDecodedOperand &operand : instruction.accesses)
            touch(thread, address_of(operand.mem, cpu, instruction.length), operand);
    }

    void write(const char *path) const
    {
        uint64_t shared_writes = 0;
        for (const auto &[number, line] : lines)
            shared_writes += line.shared ? line.writes : 0;
        std::ofstream file(path);
        file << "{\"instructions\": " << instructions << ", \"locked\": " << locked
             << ", \"shared_writes\": " << shared_writes << ", \"system_calls\": " << system_calls
             << "}\n";
        if (!file.flush())
            err(1, "%s", path);
    }

  private:
    void touch(pid_t thread, uint64_t address, const ZydisDecodedOperand &operand)
    {
        uint64_t last = address + std::max(operand.size / 8, 1) - 1;
        for (uint64_t number = address / line_bytes; number <= last / line_bytes; number++) {
            Line &line = lines.try_emplace(number, Line{thread, false, 0}).first->second;
            line.shared |= line.first_user != thread;
            line.writes += (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
        }
    }

    std::unordered_map<uint64_t, Instruction> decoded;
    std::unordered_map<uint64_t, Line> lines;
    uint64_t instructions = 0, locked = 0, system_calls = 0;
};

// A step is far quicker when the tracer and the traced share a core.
void stay_on_this_core()
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

pid_t start_traced(char **command)
{
    pid_t pid = fork();
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
            err(1, "ptrace");
        execvp(command[0], command);
        err(1, "%s", command[0]);
    }
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status))
        errx(1, "cannot trace %s", command[0]);
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
    ptrace(PTRACE_CONT, pid, 0, 0);
    return pid;
}

// Returns the process's wait status.
int trace(pid_t pid, Census &census)
{
    std::set<pid_t> stepping;
    for (;;) {
        int status = 0;
        pid_t thread = waitpid(-1, &status, __WALL);
        if (thread < 0)
            err(1, "waitpid");
        if (!WIFSTOPPED(status)) {
            if (thread == pid)
                return status;
            continue;
        }
        int signal = WSTOPSIG(status);
        if (signal == SIGURG && stepping.erase(thread) == 0)
            stepping.insert(thread);
        if (signal == SIGURG || signal == SIGTRAP || signal == SIGSTOP)
            signal = 0; // a mark, a step or a new thread
        bool step = stepping.count(thread) != 0;
        if (step)
            census.count_next(thread);
        ptrace(step ? PTRACE_SINGLESTEP : PTRACE_CONT, thread, 0, signal);
    }
}

} // namespace

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: count RESULT COMMAND...");
    stay_on_this_core();
    Census census;
    if (trace(start_traced(argv + 2), census) != 0)
        errx(1, "%s failed", argv[2]);
    census.write(argv[1]);
    return 0;
}
