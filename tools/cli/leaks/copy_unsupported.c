#include "leaks/copy.h"

uint64_t leak_copy_code_address(const struct image *image)
{
    (void)image;
    return 0;
}

const char *leak_copy_obstacle(pid_t tid)
{
    (void)tid;
    return NULL;
}

bool leak_copy_make(struct leak_copy *copy, pid_t pid, struct leak_threads *threads,
                    struct leak_thread *lender, uint64_t code_address)
{
    (void)copy, (void)pid, (void)threads, (void)lender, (void)code_address;
    return false;
}

void leak_copy_unmap(const struct leak_copy *copy, struct nmt_range range)
{
    (void)copy, (void)range;
}

void leak_copy_release_lender(struct leak_copy *copy)
{
    (void)copy;
}

void leak_copy_end(struct leak_copy *copy)
{
    (void)copy;
}
