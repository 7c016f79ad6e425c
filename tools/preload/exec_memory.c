#include "exec_memory.h"

#include "base/compiler.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <sys/prctl.h>

/* One for each vfork child that may be in an exec at the same time. */
static struct nmt_exec_slot {
    _Atomic uint32_t is_taken; /* the kernel clears it at the child's exec or end */
    void *start;               /* what the last child left, or NULL */
    size_t bytes;
} slots[64];

/* The kernel clears one word for each task. Threads and the children of fork() have theirs set
 * already, and take their memory with them. */
static bool has_word_to_spare(void)
{
    void *word = &word;
    return NMT_SYSCALL(SYS_prctl, PR_GET_TID_ADDRESS, &word) == 0 && word == NULL;
}

static struct nmt_exec_slot *take_slot(void)
{
    for (struct nmt_exec_slot *slot = slots; slot < slots + NMT_COUNT_OF(slots); slot++) {
        if (atomic_exchange(&slot->is_taken, 1) != 0)
            continue;
        if (NMT_SYSCALL(SYS_set_tid_address, &slot->is_taken) >= 0)
            return slot;
        atomic_store(&slot->is_taken, 0);
        break;
    }
    return NULL;
}

struct nmt_exec_memory nmt_exec_memory_map(size_t bytes)
{
    struct nmt_exec_memory memory = {nmt_os_map(bytes), bytes, NULL};
    if (memory.start != NULL && has_word_to_spare())
        memory.slot = take_slot();
    if (memory.slot != NULL) {
        const struct nmt_exec_slot left = {0, memory.slot->start, memory.slot->bytes};
        memory.slot->start = NULL; /* we may be killed at any point */
        nmt_signal_fence();
        memory.slot->bytes = bytes;
        nmt_signal_fence();
        memory.slot->start = memory.start;
        if (left.start != NULL)
            nmt_os_unmap(left.start, left.bytes);
    }
    return memory;
}

void nmt_exec_memory_unmap(struct nmt_exec_memory memory)
{
    if (memory.slot != NULL) {
        memory.slot->start = NULL;
        NMT_SYSCALL(SYS_set_tid_address, NULL);
        atomic_store(&memory.slot->is_taken, 0);
    }
    if (memory.start != NULL)
        nmt_os_unmap(memory.start, memory.bytes);
}
