/* Memory for the arguments of an exec, where the stack has no room.
 *
 * A vfork child shares it with its parent, and is not there to unmap it once the exec has worked.
 * So the kernel is asked to tell when the child has left, and the next exec unmaps it. */
#ifndef NMT_PRELOAD_EXEC_MEMORY_H
#define NMT_PRELOAD_EXEC_MEMORY_H

#include <stddef.h>

struct nmt_exec_memory {
    void *start; /* NULL if there is none */
    size_t bytes;
    struct nmt_exec_slot *slot;
};

struct nmt_exec_memory nmt_exec_memory_map(size_t bytes);
/* After an exec that failed, or a spawn. */
void nmt_exec_memory_unmap(struct nmt_exec_memory memory);

#endif
