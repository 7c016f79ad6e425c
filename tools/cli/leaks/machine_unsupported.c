#include "leaks/machine.h"

#include <errno.h>

const unsigned leak_vector_register_set, leak_red_zone_bytes, leak_pointer_guard_offset;

bool leak_registers_read(pid_t tid, struct leak_registers *registers)
{
    (void)tid, (void)registers;
    errno = ENOTSUP;
    return false;
}

void leak_hide_interruption(pid_t tid)
{
    (void)tid;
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
