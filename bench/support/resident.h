#ifndef NMT_BENCH_RESIDENT_H
#define NMT_BENCH_RESIDENT_H

#include <fstream>
#include <string>

namespace bench
{

// This process's resident memory, shared mappings included. Unlike the figure in /proc/self/status,
// it is counted page by page.
inline double resident_kib()
{
    std::ifstream rollup("/proc/self/smaps_rollup");
    for (std::string word; rollup >> word && word != "Rss:";) {
    }
    double kib = 0;
    rollup >> kib;
    return kib;
}

} // namespace bench

#endif
