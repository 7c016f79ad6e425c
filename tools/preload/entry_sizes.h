/* The functions with which extensions.def gives the size of a request. */
#ifndef NMT_PRELOAD_ENTRY_SIZES_H
#define NMT_PRELOAD_ENTRY_SIZES_H

#include "base/compiler.h"

#include <stdint.h>
#include <string.h>
#include <wchar.h>

static inline size_t product(size_t count, size_t bytes_each)
{
    size_t bytes = 0;
    return __builtin_mul_overflow(count, bytes_each, &bytes) ? SIZE_MAX : bytes;
}

static inline size_t text_bytes(uintptr_t text, size_t most_length)
{
    return text != 0 ? strnlen((const char *)text, NMT_MIN(most_length, PTRDIFF_MAX)) + 1 : 0;
}

static inline size_t wide_text_bytes(uintptr_t text)
{
    return text != 0 ? (wcslen((const wchar_t *)text) + 1) * sizeof(wchar_t) : 0;
}

#endif
