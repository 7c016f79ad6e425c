/* Makes a hole in its address space, allocates from a new stack, and maps the hole again. With one
 * thread nothing can take it meanwhile, so real programs do that with MAP_FIXED. */
#include "program.h"

static const size_t hole_bytes = 8 << 20;

static char *reserve(size_t bytes)
{
    char *range = mmap(NULL, bytes, PROT_NONE, ANON, -1, 0);
    CHECK(range != MAP_FAILED);
    return range;
}

static void allocate_and_refill(char *hole)
{
    leak(1000);
    CHECK(mmap(hole, hole_bytes, PROT_READ, ANON | MAP_FIXED_NOREPLACE, -1, 0) == hole);
}

static void unmap_once(void)
{
    char *range = reserve(hole_bytes);
    CHECK(munmap(range, hole_bytes) == 0);
    allocate_and_refill(range);
    CHECK(munmap(range, hole_bytes) == 0);
}

static void shrink_once(void)
{
    char *range = reserve(2 * hole_bytes);
    CHECK(mremap(range, 2 * hole_bytes, hole_bytes, 0) == range);
    allocate_and_refill(range + hole_bytes);
    CHECK(munmap(range, 2 * hole_bytes) == 0);
}

static void move_once(void)
{
    char *to = reserve(2 * hole_bytes), *from = to + hole_bytes;
    CHECK(mremap(from, hole_bytes, hole_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
    allocate_and_refill(from);
    CHECK(munmap(to, 2 * hole_bytes) == 0);
}

static void unmap(void)
{
    by_many_paths(amount, unmap_once);
}

static void shrink(void)
{
    by_many_paths(amount, shrink_once);
}

static void move(void)
{
    by_many_paths(amount, move_once);
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {{"unmap", unmap}, {"shrink", shrink}, {"move", move}};
    return perform(steps, COUNT_OF(steps), argc, argv);
}
