/* Functions that only recent releases of tcmalloc and mimalloc have, over an allocator that never
 * reuses memory. The plugin is that allocator. */
#include "case.h"

#include <wchar.h>

#ifdef PLUGIN
static _Alignas(64) char heap[1 << 16];
static size_t used_bytes;

void *mi_malloc(size_t bytes)
{
    used_bytes += bytes;
    return heap + used_bytes - bytes;
}

void mi_free(void *block)
{
    KEEP(block);
}

/* With these the library's calls to itself go through its PLT, as tail calls. */
#define GIVES(name, parameters, bytes)                                                             \
    void *name parameters                                                                          \
    {                                                                                              \
        return mi_malloc(bytes);                                                                   \
    }
#define TAKES(name)                                                                                \
    void name(void *block)                                                                         \
    {                                                                                              \
        mi_free(block);                                                                            \
    }

GIVES(mi_umalloc, (size_t bytes), bytes)
GIVES(mi_ucalloc, (size_t count, size_t bytes), (count * bytes))
GIVES(mi_wmalloc_small, (size_t words), words * sizeof(void *))
GIVES(mi_wcsdup, (const wchar_t *text), (wcslen(text) + 1) * sizeof *text)
TAKES(mi_ufree)
TAKES(mi_free_small)
TAKES(mi_free_small_nonnull)
TAKES(tc_free_aligned_sized)
#else
static void *library;

static uintptr_t call(const char *name, uintptr_t first, uintptr_t second)
{
    uintptr_t (*function)(uintptr_t, uintptr_t, uintptr_t) = dlsym(library, name);
    CHECK(function);
    return function(first, second, 0);
}

SITE void site_freed(void)
{
    call("mi_ufree", call("mi_umalloc", 8, 0), 0);
    call("mi_free_small", call("mi_ucalloc", 4, 4), 0);
    call("mi_free_small_nonnull", call("mi_wmalloc_small", 4, 0), 0);
    call("tc_free_aligned_sized", call("mi_wcsdup", (uintptr_t)L"fifteen letters", 0), 4);
    KEEP(0);
}

int main(void)
{
    library = open_plugin(1, RTLD_LAZY);
    site_freed();
    puts("expect malloc site_freed 0 0");
    puts("expect total site_freed 120 4");
    puts("ok");
}
#endif
