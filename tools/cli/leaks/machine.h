/* What a scan must know about the CPU. The build picks one of the files machine_*.c. */
#ifndef NMT_CLI_LEAKS_MACHINE_H
#define NMT_CLI_LEAKS_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { LEAK_MOST_GENERAL_REGISTERS = 32 };

struct leak_registers {
    uint64_t general[LEAK_MOST_GENERAL_REGISTERS]; /* by DWARF's numbers */
    unsigned general_count;
    uint64_t pc, stack_pointer, thread_pointer;
};

/* These are for a thread in a ptrace stop. */
bool leak_registers_read(pid_t tid, struct leak_registers *registers);
/* As nmt_hide_interruption(), where the kernel allows it. */
void leak_hide_interruption(pid_t tid);

/* The set of ptrace that holds the vector registers. */
extern const unsigned leak_vector_register_set;
/* How far below the stack pointer a function may keep data. */
extern const unsigned leak_red_zone_bytes;
/* From the thread pointer to the key with which glibc mangles a jmp_buf; 0 if it is not there. */
extern const unsigned leak_pointer_guard_offset;

/* A saved return address may be signed, which libdw cannot follow. Other addresses stay as they
 * are. */
uint64_t leak_without_signature(uint64_t word);

/* Where the kernel gives a signal's frame no unwind tables: finds the first such frame from an
 * address upwards, and in it the general registers of the interrupted code. */
struct leak_memory;
bool leak_registers_before_signal(struct leak_memory *memory, uint64_t from,
                                  struct leak_registers *registers);

#endif
