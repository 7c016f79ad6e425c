#include "attach/musl.h"

#include <link.h>
#include <string.h>
#include <sys/syscall.h>

/* By its headers, since the kernel lists most of its variables under no file. */
static bool is_in_libc(const struct image *image, uint64_t address)
{
    GElf_Addr bias;
    Elf *elf = dwfl_module_getelf(image->libc, &bias);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++)
        if (segment.p_type == PT_LOAD && address - bias - segment.p_vaddr < segment.p_memsz)
            return true;
    return false;
}

/* In musl, and not just waiting for an event. A thread that waits for one of musl's own locks may
 * hold another. */
static bool is_at_work(const struct image *image, struct nmt_stopping_point point)
{
    return is_in_libc(image, point.pc) &&
           (!point.was_waiting || point.system_call == SYS_fork || point.system_call == SYS_clone ||
            (point.system_call == SYS_futex && is_in_libc(image, point.arguments[0])));
}

struct interruption {
    const struct image *image;
    uint64_t present_pc;
    bool counts_nmt;
};

/* Calls that wait go through one stub. A signal that came there stands before its system call, or
 * after it. */
static bool is_in_waiting_stub(const struct image *image, uint64_t pc)
{
    enum { BEFORE_CALL = 5, AFTER_CALL = 7 };
    static const uint8_t stub[] = {0x4c, 0x89, 0x5c, 0x24, 0x08, /* mov %r11, 8(%rsp) */
                                   0x0f, 0x05, 0xc3};            /* syscall; ret */
    uint8_t code[AFTER_CALL - BEFORE_CALL + sizeof stub];
    return image_read(image, pc - AFTER_CALL, code, sizeof code) &&
           memmem(code, sizeof code, stub, sizeof stub) != NULL;
}

static bool was_at_work(uint64_t pc, const void *context)
{
    const struct interruption *interruption = context;
    const struct image *image = interruption->image;
    if (pc == interruption->present_pc)
        return false;
    return is_in_libc(image, pc) ? !is_in_waiting_stub(image, pc)
                                 : interruption->counts_nmt &&
                                       image_role(dwfl_addrmodule(image->dwfl, pc)) == MODULE_NMT;
}

bool musl_may_hide_nmt(const struct image *image, const struct nmt_borrowed *thread)
{
    const struct nmt_stopping_point point = nmt_borrow_point(thread);
    return is_at_work(image, point) ||
           nmt_borrow_may_resume_at(thread, was_at_work,
                                    &(struct interruption){image, point.pc, true});
}

const char *musl_obstacle(const struct image *image, const struct nmt_borrowed *thread)
{
    const struct nmt_stopping_point point = nmt_borrow_point(thread);
    struct r_debug debug;
    if (is_at_work(image, point))
        return "was inside libc, where it may hold the allocator's locks";
    if (nmt_borrow_may_resume_at(thread, was_at_work,
                                 &(struct interruption){image, point.pc, false}))
        return "was in a signal handler";
    if (!image_read(image, image->debug_address, &debug, sizeof debug) ||
        debug.r_state != RT_CONSISTENT)
        return "would have had to wait for the dynamic loader";
    return NULL;
}
