/* A part of disabled.h: aligned blocks, and the calls that must take them like any other. */
#include <nmt/heap.h> /* outside the guard, since with NMT_DISABLE it includes this header */

#if defined(NMT_DISABLE) && !defined(NMT_DISABLED_HEAP_H)
#define NMT_DISABLED_HEAP_H

#if defined(__GNUC__) || defined(__clang__)
#pragma GCC system_header
#endif

#ifndef _WIN32

/* Strict C11 hides it. */
#if !defined(__cplusplus) && !defined(_POSIX_C_SOURCE)
int posix_memalign(void **block, size_t alignment, size_t bytes);
#endif

NMT_API void *nmt_aligned_alloc(nmt_category category, size_t alignment, size_t bytes)
{
    void *block = NULL;
    if (alignment == 0 || (alignment & (alignment - 1)) != 0)
        return NULL;
    if (alignment < sizeof block)
        alignment = sizeof block;
    return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

NMT_API void *nmt_realloc(nmt_category category, void *block, size_t bytes)
{
    return realloc(block, bytes);
}

NMT_API void nmt_free(void *block)
{
    free(block);
}

#else

/* Windows has no aligned block that free() takes, and a header has no state that all modules share.
 * So such a block lies inside one of malloc(), above two words: that block's address, and a seal
 * which ties it to the aligned one. All other blocks are malloc()'s own. */
#define NMT_SEAL(block, outer) (((uintptr_t)(block)*UINT64_C(0x9e3779b97f4a7c15)) ^ (outer))
enum { NMT_MALLOC_ALIGNMENT = 16, NMT_LEAST_PAGE_BYTES = 4096 };

/* As in windows.h, which is too much to bring in. */
#ifdef __cplusplus
extern "C"
#endif
    __declspec(dllimport) int __stdcall ReadProcessMemory(void *process, const void *from, void *to,
                                                          size_t bytes, size_t *bytes_read);

static inline volatile uintptr_t *nmt_words_below(const void *block)
{
    const volatile uintptr_t address = (uintptr_t)block; /* hidden from checks of bounds */
    return (volatile uintptr_t *)address - 2;
}

/* The block of malloc() that an aligned block lies in; NULL for any other. */
static inline char *nmt_outer_block(const void *block)
{
    uintptr_t words[2] = {0, 0};
    if (block == NULL || (uintptr_t)block % (2 * NMT_MALLOC_ALIGNMENT) != 0)
        return NULL;
#ifndef __SANITIZE_ADDRESS__ /* which forbids a look below a block */
    if ((uintptr_t)block % NMT_LEAST_PAGE_BYTES != 0) {
        words[0] = nmt_words_below(block)[0];
        words[1] = nmt_words_below(block)[1];
    } else /* the page below may be missing */
#endif
        ReadProcessMemory((void *)(intptr_t)-1, (const void *)nmt_words_below(block), words,
                          sizeof words, NULL);
    return words[1] == NMT_SEAL(block, words[0]) ? (char *)words[0] : NULL;
}

NMT_API void *nmt_aligned_alloc(nmt_category category, size_t alignment, size_t bytes)
{
    if (alignment == 0 || (alignment & (alignment - 1)) != 0 || bytes >= SIZE_MAX - alignment)
        return NULL;
    if (alignment <= NMT_MALLOC_ALIGNMENT)
        return malloc(bytes);
    char *outer = (char *)malloc(alignment + bytes);
    if (outer == NULL)
        return NULL;
    char *block = outer + (alignment - (uintptr_t)outer % alignment);
    nmt_words_below(block)[0] = (uintptr_t)outer;
    nmt_words_below(block)[1] = NMT_SEAL(block, (uintptr_t)outer);
    return block;
}

NMT_API void nmt_free(void *block)
{
    char *outer = nmt_outer_block(block);
    if (outer != NULL) /* malloc() may later give out this very address */
        nmt_words_below(block)[1] = ~nmt_words_below(block)[1];
    free(outer != NULL ? outer : block);
}

NMT_API void *nmt_realloc(nmt_category category, void *block, size_t bytes)
{
    char *outer = nmt_outer_block(block);
    if (outer == NULL)
        return realloc(block, bytes);
    const size_t old_bytes = _msize(outer) - (size_t)((char *)block - outer);
    void *moved = bytes > 0 ? malloc(bytes) : NULL;
    if (moved != NULL)
        memcpy(moved, block, bytes < old_bytes ? bytes : old_bytes);
    if (moved != NULL || bytes == 0)
        nmt_free(block);
    return moved;
}

#undef NMT_SEAL

#endif
#endif
