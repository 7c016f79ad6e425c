/* For Microsoft's ABI, with no C library. It exits with the bytes that nmt has counted. */
#include <nmt/nmt.h>

__declspec(dllimport) void __stdcall ExitProcess(unsigned status);
void start(void);

void start(void)
{
    static nmt_stats stats;
    const nmt_category category = nmt_category_get("msvc");
    nmt_free(nmt_aligned_alloc(category, 256, 1000));
    nmt_malloc(category, 42);
    nmt_category_stats(category, &stats);
    ExitProcess((unsigned)stats.live_bytes);
}
