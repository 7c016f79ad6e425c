// HotSpot's own allocator and regions under the loops that time nmt. What its tracker adds is the
// difference from the same JVM with -XX:NativeMemoryTracking=off.
#include <dlfcn.h>
#include <jni.h>
#include <unistd.h>

#include "support/shapes.h"

namespace
{

struct OsMalloc {
    using Block = void *;
    static constexpr uint8_t tag = 4; // mtCode, which an idle JVM leaves alone
    static inline void *(*os_malloc)(size_t, uint8_t);
    static inline void (*os_free)(void *);

    static Block allocate(size_t bytes)
    {
        return os_malloc(bytes, tag);
    }
    static void release(Block block, size_t)
    {
        os_free(block);
    }
};

void find_allocator(JNIEnv *jni, jlong malloc_offset, jlong free_offset)
{
    Dl_info libjvm;
    dladdr(reinterpret_cast<void *>(jni->functions->GetVersion), &libjvm);
    char *base = static_cast<char *>(libjvm.dli_fbase);
    OsMalloc::os_malloc = reinterpret_cast<decltype(OsMalloc::os_malloc)>(base + malloc_offset);
    OsMalloc::os_free = reinterpret_cast<decltype(OsMalloc::os_free)>(base + free_offset);
}

// Commits or uncommits a page in a random one of many reservations. The JVM makes the system calls
// too, at every level.
void change_region(benchmark::State &state, JNIEnv *jni, jobject box)
{
    jclass type = jni->GetObjectClass(box);
    jmethodID reserve = jni->GetMethodID(type, "NMTReserveMemory", "(J)J");
    jmethodID commit = jni->GetMethodID(type, "NMTCommitMemory", "(JJ)V");
    jmethodID uncommit = jni->GetMethodID(type, "NMTUncommitMemory", "(JJ)V");
    const jlong page_bytes = sysconf(_SC_PAGESIZE);

    std::vector<jlong> bases(state.range(0));
    for (jlong &base : bases)
        base = jni->CallLongMethod(box, reserve, 4 * page_bytes);
    bench::Random random(0);
    while (state.KeepRunningBatch(2)) {
        jlong page = bases[random.below(bases.size())] + page_bytes;
        jni->CallVoidMethod(box, commit, page, page_bytes);
        jni->CallVoidMethod(box, uncommit, page, page_bytes);
    }
}

void initialize_benchmarks(JNIEnv *jni, jobjectArray arguments)
{
    static std::vector<char *> words; // google-benchmark keeps pointers to them
    for (jsize i = 0; i < jni->GetArrayLength(arguments); i++) {
        auto *word = static_cast<jstring>(jni->GetObjectArrayElement(arguments, i));
        words.push_back(const_cast<char *>(jni->GetStringUTFChars(word, nullptr)));
    }
    int count = (int)words.size();
    benchmark::Initialize(&count, words.data());
}

} // namespace

extern "C" JNIEXPORT void JNICALL Java_HotSpot_run(JNIEnv *jni, jclass, jobject box,
                                                   jlong malloc_offset, jlong free_offset,
                                                   jobjectArray arguments)
{
    find_allocator(jni, malloc_offset, free_offset);
    initialize_benchmarks(jni, arguments);
    bench::register_threaded("hot_site/malloc", bench::hot_site<OsMalloc>);
    // With one thread, google-benchmark runs on the calling one, for which jni is valid.
    benchmark::RegisterBenchmark("change", change_region, jni, box)
        ->Arg(1000)
        ->Arg(100000)
        ->Iterations((int64_t)bench::operations());
    benchmark::RunSpecifiedBenchmarks();
}
