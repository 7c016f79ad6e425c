#include "trampolines.h"

#include "os/linux/syscall.h"
#include "os/os.h"

#include <errno.h>
#include <sys/mman.h>

#define SEARCH_STEP_BYTES (1L << 20)
#define SEARCH_BYTES      (2000 * SEARCH_STEP_BYTES) /* a little less than a jump reaches */

#define FROM_CODE(member)                                                                          \
    (offsetof(struct nmt_trampoline, member) - offsetof(struct nmt_trampoline, code))

static bool fill_trampoline(struct nmt_trampoline *trampoline,
                            const struct nmt_planned_module *module,
                            const struct nmt_planned_entry *planned,
                            const struct nmt_own_calls *own_calls)
{
    const uintptr_t function = module->bias + planned->address;
    const struct nmt_entry_point *entry = &nmt_entry_points[planned->name];
    *trampoline = (struct nmt_trampoline){
        /* movq self(%rip), %xmm0; jmp *hook(%rip) */
        .code = {0xf3, 0x0f, 0x7e, 0x05, FROM_CODE(self) - 8, 0, 0, 0, 0xff, 0x25,
                 FROM_CODE(hook) - 14},
        .self = trampoline,
        .hook = nmt_hook_of_entry(planned),
        .entry = entry,
        .own_calls = own_calls,
        .bias = module->bias,
        .plain = {.free = (void *)trampoline->moved, .realloc = (void *)trampoline->moved},
    };
    uint8_t jump[NMT_JUMP_BYTES];
    return nmt_jump_encode(jump, function, (uintptr_t)trampoline->code) &&
           nmt_moved_place(&planned->moved, function, trampoline->moved);
}

/* At address, or where the kernel likes if that is 0. Returns the trampolines' address, or -errno.
 */
static long make_at(const struct nmt_planned_module *module, uintptr_t address)
{
    const struct nmt_plan *plan = module->plan;
    const size_t own_calls_offset = plan->entry_count * sizeof(struct nmt_trampoline);
    const size_t bytes = own_calls_offset + sizeof plan->own_calls;
    long start = NMT_SYSCALL(SYS_mmap, address, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED_NOREPLACE : 0), -1);
    if (start < 0)
        return start;
    const struct nmt_own_calls *own_calls =
        memcpy((char *)start + own_calls_offset, &plan->own_calls, sizeof plan->own_calls);
    long error = 0;
    for (size_t i = 0; i < plan->entry_count && error == 0; i++)
        error = fill_trampoline((struct nmt_trampoline *)start + i, module, &plan->entries[i],
                                own_calls)
                    ? 0
                    : -ERANGE;
    if (error == 0)
        error = NMT_SYSCALL(SYS_mprotect, start, bytes, PROT_READ | PROT_EXEC);
    if (error != 0)
        NMT_SYSCALL(SYS_munmap, start, bytes);
    return error != 0 ? error : start;
}

/* The kernel maps nothing below an executable, and brk() grows above it. Near a library it may put
 * anything, so there its own choice is as good as any. */
const struct nmt_trampoline *nmt_trampolines_make(const struct nmt_planned_module *module)
{
    const uintptr_t top = module->range.start & -nmt_os_page_bytes();
    long start = make_at(module, 0);
    for (uintptr_t below = SEARCH_STEP_BYTES;
         (start == -ERANGE || start == -EEXIST) && below < NMT_MIN(top, SEARCH_BYTES);
         below += SEARCH_STEP_BYTES)
        start = make_at(module, top - below);
    return start > 0 ? (const struct nmt_trampoline *)start : NULL;
}
