/* Gives each of glibc's blocks another tag. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>

void *__libc_malloc(size_t bytes);
void *__libc_realloc(void *block, size_t bytes);
void __libc_free(void *block);

static void *with_tag(void *block)
{
    static _Atomic uintptr_t count;
    return block != NULL ? (char *)block + ((1 + count++ % 255) << 56) : NULL;
}

static void *without_tag(void *block)
{
    return (void *)((uintptr_t)block << 8 >> 8);
}

void *malloc(size_t bytes)
{
    return with_tag(__libc_malloc(bytes));
}

void *realloc(void *block, size_t bytes)
{
    return with_tag(__libc_realloc(without_tag(block), bytes));
}

void free(void *block)
{
    __libc_free(without_tag(block));
}

__attribute__((constructor)) static void let_system_calls_take_tags(void)
{
    prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0);
}
