/* Registers unwind tables at run time, as a JIT does. libgcc sorts them at the next throw, and
 * calls malloc for that while it holds the lock that every unwind then takes. */
#include "case.h"

#include <exception>
#include <link.h>
#include <string.h>

extern "C" void __register_frame(void *eh_frame);

/* .eh_frame_hdr begins with four bytes of encodings and the distance to .eh_frame. */
static void *own_eh_frame()
{
    dl_find_object object;
    CHECK(_dl_find_object(reinterpret_cast<void *>(own_eh_frame), &object) == 0);
    char *field = static_cast<char *>(object.dlfo_eh_frame) + 4;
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
