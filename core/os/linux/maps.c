#include "os/linux/maps.h"

#include "os/linux/syscall.h"

#include <fcntl.h>

bool nmt_kernel_maps_open(struct nmt_kernel_maps *maps)
{
    /* Not /proc/self, which is empty once the main thread has ended. */
    maps->descriptor =
        NMT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    maps->next = maps->count = 0;
    return maps->descriptor >= 0;
}

/* 0 at the end. */
static char next_character(struct nmt_kernel_maps *maps)
{
    if (maps->next >= maps->count) {
        maps->count = NMT_SYSCALL(SYS_read, maps->descriptor, maps->text, sizeof maps->text);
        maps->next = 0;
    }
    if (maps->count <= 0)
        return 0;
    return maps->text[maps->next++];
}

/* Also passes the character that follows it. */
static uint64_t next_hexadecimal(struct nmt_kernel_maps *maps)
{
    uint64_t value = 0;
    for (char digit; (digit = next_character(maps)) >= '0';)
        value = value << 4 | (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}

/* A line begins "7f0000000000-7f0000001000 rwxp". */
bool nmt_kernel_maps_next(struct nmt_kernel_maps *maps, struct nmt_kernel_mapping *out)
{
    out->start = next_hexadecimal(maps);
    out->end = next_hexadecimal(maps);
    out->is_accessible = false;
    for (int permission = 0; permission < 3; permission++)
        out->is_accessible |= next_character(maps) != '-';
    char rest;
    do
        rest = next_character(maps);
    while (rest != '\n' && rest != 0);
    return rest == '\n';
}

void nmt_kernel_maps_close(struct nmt_kernel_maps *maps)
{
    NMT_SYSCALL(SYS_close, maps->descriptor);
}
