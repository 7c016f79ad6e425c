/* Registers unwind tables at run time, as a JIT does. libgcc sorts them at the next throw, and
 * calls malloc for that while it holds the lock that every unwind then takes. */
#include "case.h"

#include <exception>
#include <link.h>
#include <string.h>

extern "C" void __register_frame(void *eh_frame);

/* The first module is the program. */
static int find_eh_frame_header(dl_phdr_info *module, size_t, void *header)
{
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
            *static_cast<char **>(header) =
                reinterpret_cast<char *>(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    return 1;
}

/* .eh_frame_hdr begins with four bytes of encodings and the distance to .eh_frame. */
static void *own_eh_frame()
{
    char *header = nullptr;
    dl_iterate_phdr(find_eh_frame_header, &header);
    CHECK(header);
    char *field = header + 4;
    int32_t distance = 0;
    memcpy(&distance, field, sizeof distance);
    return field + distance;
}

SITE void site_kept()
{
    leak(19);
}

int main()
{
    for (int i = 0; i < 3; i++) {
        __register_frame(own_eh_frame());
        try {
            throw std::exception();
        } catch (const std::exception &) {
            site_kept();
        }
    }
    puts("expect malloc site_kept 57 3");
    puts("ok");
}
