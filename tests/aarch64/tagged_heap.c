/* Runs over tagging_allocator.c. A coroutine has a tagged block for its stack. */
#include "case.h"

#include <ucontext.h>

enum { BLOCKS = 3000, STACK_BYTES = 256 << 10 };

static uintptr_t tag_of(const void *pointer)
{
    return (uintptr_t)pointer >> 56;
}

/* Keeps every third block, of 20, 300 and 5000 bytes in turn. Some are freed without their tag. */
static __attribute__((always_inline)) inline void churn(void)
{
    static const size_t sizes[] = {20, 300, 5000};
    for (int i = 0; i < BLOCKS; i++) {
        void *block = realloc(malloc(1), sizes[i / 3 % 3]);
        CHECK(tag_of(block) != 0);
        if (i % 3 != 0)
            free(i % 3 == 1 ? block : (void *)((uintptr_t)block << 8 >> 8));
    }
}

SITE void site_thread(void)
{
    churn();
}

SITE void site_coroutine(void)
{
    churn();
}

SITE void site_mapping(void)
{
    char *pages = mmap(NULL, 4 * PAGE, RW, ANON, -1, 0), *tagged = pages + (UINT64_C(9) << 56);
    CHECK(munmap(tagged, PAGE) == 0 && mprotect(tagged + PAGE, PAGE, PROT_NONE) == 0);
}

int main(void)
{
    site_thread();
    ucontext_t origin, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    coroutine.uc_link = &origin;
    makecontext(&coroutine, site_coroutine, 0);
    CHECK(swapcontext(&origin, &coroutine) == 0);
    site_mapping();

    const int kept_bytes = 334 * 20 + 333 * 300 + 333 * 5000;
    printf("expect malloc site_thread %d %d\n", kept_bytes, BLOCKS / 3);
    printf("expect malloc site_coroutine %d %d\n", kept_bytes, BLOCKS / 3);
    printf("expect mmap site_mapping %zu %zu\n", 3 * PAGE, 2 * PAGE);
    puts("ok");
}
