/* For LLVM's JIT to compile and run. */
#include <stdlib.h>

static void *volatile kept;

static __attribute__((noinline)) void descend(int depth)
{
    volatile char locals[200];
    locals[0] = (char)depth;
    if (depth > 0)
        descend(depth - 1);
    else
        kept = malloc(7000000);
    locals[1] = locals[0];
}

int main(int count, char **arguments)
{
    (void)arguments;
    descend(count + 2);
    return 0;
}
