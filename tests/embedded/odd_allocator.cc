// An allocator with jemalloc's prefixed names, and an oddity that a macro chooses.
#include <cstddef>
#include <sys/mman.h>

#define FUNCTION extern "C" __attribute__((noipa))

FUNCTION void *take(size_t bytes)
{
    if (bytes == 0)
        throw 0;
    return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

FUNCTION void je_free_default(void *block)
{
    munmap(block, 1);
}

#ifndef NO_FREE
FUNCTION void je_free([[maybe_unused]] void *block)
{
#ifndef LEAF_FREE
    je_free_default(block);
#endif
}
#else
#define je_free(block) (void)(block)
#endif

extern "C" void *je_malloc(size_t bytes);

// The call is among the instructions that a jump displaces.
asm(".pushsection .text; .type je_malloc, @function; je_malloc: .cfi_startproc\n"
#ifdef UNMOVABLE
    "jrcxz 2f\n"
#endif
    "push %rbx; .cfi_adjust_cfa_offset 8\n"
    "1: call take\n"
#ifdef BRANCH_INTO_START
    "test %rax, %rax; jz 1b\n"
#endif
    "pop %rbx; .cfi_adjust_cfa_offset -8; 2: ret\n"
    ".cfi_endproc; .size je_malloc, . - je_malloc; .popsection");

void *volatile kept;

FUNCTION void site_odd()
{
    kept = je_malloc(100);
    je_free(kept);
    kept = je_malloc(3000);
#ifdef INLINED_FREE
    je_free_default(kept);
#endif
}

int main()
{
    try {
        kept = je_malloc(0);
    } catch (int) {
        site_odd();
        return 0;
    }
    return 1;
}
