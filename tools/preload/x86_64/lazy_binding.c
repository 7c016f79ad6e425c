/* dlsym(RTLD_DEFAULT) searches the scope of the module that it returns to, RTLD_DEEPBIND and all.
 * So we let the module make the call: the _init that crti.o gives it ends in an indirect call and
 * a return. Calls and returns stay paired, as a shadow stack demands. */
#include "../lazy_binding.h"

#include <dlfcn.h>
#include <string.h>

enum { INIT_BYTES = 27 }; /* with endbr64; the PLT follows a shorter one */

static const uint8_t end_of_init[] = {
    0xff, 0xd0,             /* call *%rax */
    0x48, 0x83, 0xc4, 0x08, /* add $8, %rsp */
    0xc3,                   /* ret */
};

void *nmt_call_through_init(void *handle, const char *name, void *(*function)(void *, const char *),
                            const void *end);
__asm__(".pushsection .text\n"
        ".globl nmt_call_through_init\n"
        ".hidden nmt_call_through_init\n"
        ".type nmt_call_through_init, @function\n"
        "nmt_call_through_init:\n"
        "    sub $8, %rsp\n"
        "    mov %rdx, %rax\n"
        "    notrack jmp *%rcx\n"
        ".size nmt_call_through_init, . - nmt_call_through_init\n"
        ".popsection");

/* An unbound slot points back into its module's PLT. */
bool nmt_may_be_unbound(const struct nmt_dynamic *module, struct nmt_import import)
{
    return import.relocation_type == R_X86_64_JUMP_SLOT &&
           nmt_link_map_at(*import.slot) == module->map;
}

void *nmt_look_up_from(const struct nmt_dynamic *module, const char *name)
{
    for (const Elf64_Dyn *entry = module->map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_INIT)
            continue;
        const void *init = (const void *)(module->map->l_addr + entry->d_un.d_ptr);
        const void *end = memmem(init, INIT_BYTES, end_of_init, sizeof end_of_init);
        return end != NULL ? nmt_call_through_init(RTLD_DEFAULT, name, dlsym, end) : NULL;
    }
    return NULL;
}
