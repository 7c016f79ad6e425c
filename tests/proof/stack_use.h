/* Measures the stack that an operation needs, by the paint that it wears off. */
#ifndef NMT_TESTS_PROOF_STACK_USE_H
#define NMT_TESTS_PROOF_STACK_USE_H

#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { PAINTED_WORDS = 2048 };

#ifdef __x86_64__
#define READ_SP "mov %%rsp, %0"
#ifdef __GLIBC__
#define MOST_BYTES 2048
#else
#define MOST_BYTES 2560 /* the walker reads musl's instructions */
#endif
#else
#define READ_SP    "mov %0, sp"
#define MOST_BYTES 4096 /* a frame saves twice as many registers */
#endif

#define PAINT UINT64_C(0x5afe5afe5afe5afe)

/* Ends the process with a failure if it needs too much. */
static __attribute__((noinline)) void measure(void (*operation)(void))
{
    volatile uint64_t *top;
    __asm__ volatile(READ_SP : "=r"(top));
    for (int i = 1; i <= PAINTED_WORDS; i++)
        top[-i] = PAINT;
    operation();
    int words = PAINTED_WORDS;
    while (top[-words] == PAINT)
        words--;
    if (words == 0 || words * 8 > MOST_BYTES) {
        dprintf(STDERR_FILENO, "%d bytes of stack\n", words * 8);
        _exit(1);
    }
}

#endif
