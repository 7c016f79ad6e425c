/* Hooks for the data segment's break, and for System V segments. */
#include "embedded/apply.h"
#include "mappings.h"

#include "heap/blocks.h"
#include "os/linux/syscall.h"

#include <sys/shm.h>

/* The break. glibc's malloc() moves it too, but not through these hooks. */

enum way { BY_SBRK, BY_BRK, BY_NUMBER };

static uintptr_t present_break(enum way way)
{
    return way == BY_NUMBER ? (uintptr_t)NMT_NEXT(syscall)(SYS_brk, 0L)
                            : (uintptr_t)NMT_NEXT(sbrk)(0);
}

/* Returns where the break was, or 0 if it has not moved. */
static uintptr_t forward(enum way way, uintptr_t from, intptr_t bytes)
{
    const uintptr_t to = from + (uintptr_t)bytes;
    nmt_note_forwarding(1);
    if (way == BY_SBRK)
        from = (uintptr_t)NMT_NEXT(sbrk)(bytes);
    else if (way == BY_BRK ? NMT_NEXT(brk)((void *)to) != 0
                           : (uintptr_t)NMT_NEXT(syscall)(SYS_brk, to) != to)
        from = UINTPTR_MAX;
    nmt_note_forwarding(-1);
    return from != UINTPTR_MAX ? from : 0;
}

static uintptr_t lower_break(enum way way, uintptr_t from, intptr_t bytes)
{
    struct nmt_mapping_call call;
    nmt_unmap_begin(&call, (struct nmt_range){from + (uintptr_t)bytes, from});
    nmt_fibers_unmapping_begin();
    const uintptr_t result = forward(way, from, bytes);
    nmt_fibers_unmapping_end();
    nmt_unmap_end(&call, present_break(way) == from); /* libc may call that a success */
    return result;
}

/* Its regions are of just the bytes that were asked for, since malloc() may get the next. */
static uintptr_t move_break(enum way way, uintptr_t from, intptr_t bytes, struct nmt_caller caller)
{
    if (bytes <= 0)
        return bytes < 0 ? lower_break(way, from, bytes) : from;
    const struct nmt_new_mapping mapping = {
        (size_t)bytes, .is_accessible = true, .is_fixed = true,
        .is_allocators = nmt_is_allocators_mapping((const void *)nmt_caller_address(caller))};
    struct nmt_mapping_call call;
    if (nmt_map_begin(&call, mapping, caller)) {
        from = forward(way, from, bytes);
        const uintptr_t to = from != 0 ? from + (uintptr_t)bytes : 0;
        if (nmt_map_end(&call, (struct nmt_range){from, to}))
            return from;
        if (present_break(way) == to)
            forward(way, to, -bytes);
    }
    if (way != BY_NUMBER)
        nmt_refuse_mapping();
    return 0;
}

NMT_HOOK void *sbrk(intptr_t bytes)
{
    return (void *)(move_break(BY_SBRK, present_break(BY_SBRK), bytes, NMT_CALLER())
                        ?: UINTPTR_MAX);
}

/* tcmalloc's own sbrk() calls this. Where that is a shared library's, the hook above has counted.
 */
NMT_HOOK void *__sbrk(intptr_t bytes);
void *__sbrk(intptr_t bytes)
{
    if (NMT_NEXT(sbrk) != NMT_NEXT(__sbrk))
        return NMT_NEXT(__sbrk)(bytes);
    return (void *)(move_break(BY_SBRK, present_break(BY_SBRK), bytes, NMT_CALLER())
                        ?: UINTPTR_MAX);
}

/* brk(0) only asks. */
NMT_HOOK int brk(void *end)
{
    if (end == NULL)
        return NMT_NEXT(brk)(end);
    const uintptr_t from = present_break(BY_BRK);
    return move_break(BY_BRK, from, (intptr_t)((uintptr_t)end - from), NMT_CALLER()) != 0 ? 0 : -1;
}

long nmt_set_break(uintptr_t end, struct nmt_caller caller)
{
    const uintptr_t from = present_break(BY_NUMBER);
    const bool moves = end != 0 && move_break(BY_NUMBER, from, (intptr_t)(end - from), caller) != 0;
    return (long)(moves ? end : from);
}

/* System V segments. shmdt() is told no size, and regions merge, so each size is kept here. */

static struct nmt_block_table attached = NMT_EMPTY_BLOCK_TABLE;

static NMT_NOINLINE size_t segment_bytes(int id)
{
    struct shmid_ds segment;
    return NMT_SYSCALL(SYS_shmctl, id, IPC_STAT, &segment) == 0 ? segment.shm_segsz : 0;
}

long nmt_attach_segment(struct nmt_origin origin, int id, const void *address, int flags)
{
    const size_t bytes = segment_bytes(id);
    const bool is_overlay = (flags & SHM_REMAP) != 0;
    const uintptr_t start =
        (uintptr_t)address & (flags & SHM_RND ? -(uintptr_t)nmt_os_page_bytes() : UINTPTR_MAX);
    const struct nmt_new_mapping mapping = {bytes, nmt_pages(start, is_overlay ? bytes : 0), true,
                                            false, is_overlay};
    struct nmt_mapping_call call;
    if (!nmt_map_begin(&call, mapping, origin.caller))
        return nmt_refuse_mapping();
    const long base = NMT_FORWARD(origin, is_overlay, shmat, (long)id, address, (long)flags);
    const struct nmt_range mapped = nmt_pages_as_mapped((uintptr_t)base, bytes);
    if (!nmt_map_end(&call, mapped)) {
        NMT_FORWARD(origin, false, shmdt, (const void *)base);
        return nmt_refuse_mapping();
    }
    if (mapped.end != mapped.start && nmt_phase() == NMT_PHASE_RUNNING)
        nmt_blocks_put(&attached, mapped.start,
                       (struct nmt_block){mapped.end - mapped.start, NMT_NO_STACK}, NULL, NULL);
    return base;
}

long nmt_detach_segment(struct nmt_origin origin, const void *base)
{
    const struct nmt_block segment = nmt_blocks_take(&attached, (uintptr_t)base);
    struct nmt_mapping_call call;
    nmt_unmap_begin(&call, nmt_pages((uintptr_t)base, segment.bytes));
    const long result = NMT_FORWARD(origin, true, shmdt, base);
    nmt_unmap_end(&call, result != 0);
    return result;
}

NMT_HOOK void *shmat(int id, const void *address, int flags)
{
    return (void *)nmt_attach_segment(NMT_BY_NAME, id, address, flags);
}

NMT_HOOK int shmdt(const void *base)
{
    return (int)nmt_detach_segment(NMT_BY_NAME, base);
}
