/* Reads /proc/self/maps a letter at a time, since a hook has no room for a line. */
#include "os/linux/syscall.h"
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>

struct maps {
    long file, next, end;
    char text[256];
};

/* A newline at the end of the file. */
static char next_letter(struct maps *maps)
{
    while (maps->next == maps->end) {
        long got = NMT_SYSCALL(SYS_read, maps->file, maps->text, sizeof maps->text);
        if (got <= 0 && got != -EINTR)
            return '\n';
        maps->next = 0;
        maps->end = got > 0 ? got : 0;
    }
    return maps->text[maps->next++];
}

/* Also takes the letter that ends it. */
static uintptr_t next_address(struct maps *maps)
{
    uintptr_t address = 0;
    for (char digit; (digit = next_letter(maps)) >= '0';)
        address = address * 16 + (uintptr_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return address;
}

bool nmt_os_visit_mappings(nmt_mapping_visitor *visit, void *context)
{
    struct maps maps = {
        .file = NMT_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC)};
    if (maps.file < 0)
        return false;
    for (bool goes_on = true; goes_on;) {
        struct nmt_range mapping = {.start = next_address(&maps)};
        mapping.end = next_address(&maps);
        bool is_accessible = false;
        for (int i = 0; i < 3; i++)
            is_accessible |= next_letter(&maps) != '-';
        while (next_letter(&maps) != '\n') {
        }
        goes_on = mapping.end != 0 && visit(context, mapping, is_accessible);
    }
    NMT_SYSCALL(SYS_close, maps.file);
    return true;
}
