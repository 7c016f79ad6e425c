/* A DLL that uses nmt as the process ends, when ExitProcess() has killed all other threads. Its
 * verdict becomes the exit code. */
#include "last_words.h"

#include <nmt/nmt.h>

#include <windows.h>

atomic_int threads_inside;

static bool counts_exactly(const char *path)
{
    const nmt_category category = nmt_category_get(path);
    nmt_stats stats;
    void *kept = nmt_aligned_alloc(category, 64, 100);
    nmt_free(nmt_malloc(category, 5000));
    return kept != NULL && nmt_budget_set_hard(category, 1 << 20) == NMT_OK &&
           nmt_region_reserve(category, path, 1) == NMT_OK &&
           nmt_category_stats(category, &stats) == NMT_OK && stats.live_bytes == 100 &&
           stats.total_blocks == 2 && stats.reserved_bytes == 1;
}

static bool detach_was_exact;

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved);

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    if (reason == DLL_THREAD_DETACH)
        nmt_free(nmt_malloc(NMT_ALL, 10));
    if (reason == DLL_PROCESS_DETACH)
        detach_was_exact = counts_exactly("detach");
    return TRUE;
}

__attribute__((destructor)) static void destroy(void)
{
    const bool is_exact = detach_was_exact && counts_exactly("destructor");
    TerminateProcess(GetCurrentProcess(), !is_exact            ? WAS_WRONG
                                          : threads_inside > 0 ? WAS_EXACT_AFTER_A_KILL
                                                               : WAS_EXACT);
}
