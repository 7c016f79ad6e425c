// Uses the heap in every way, over whatever allocator it is linked with. With an argument it takes
// one-letter commands from standard input, and echoes each when it is done.
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>
#include <string>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#define SITE             extern "C" __attribute__((noipa))
#define CHECK(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

extern "C" {
void *mallocx(size_t, int) __attribute__((weak));
void *rallocx(void *, size_t, int) __attribute__((weak));
void sdallocx(void *, size_t, int) __attribute__((weak));
}

namespace
{

struct alignas(256) Wide {
    char bytes[512];
};

void *volatile kept, *volatile reserve;
volatile size_t too_much = PTRDIFF_MAX / 2;
std::atomic<bool> ends;
std::atomic<int> parking; // 1 while a thread is parked, 2 to let it go

template <typename T> T *keep(T *block)
{
    CHECK(block != nullptr);
    kept = block;
    return static_cast<T *>(kept);
}

} // namespace

SITE void site_c()
{
    void *aligned;
    for (int i = 0; i < 2; i++) {
        CHECK(posix_memalign(&aligned, 64, 1000) == 0);
        for (void *block : {keep(malloc(70000)), keep(calloc(30, 10)), keep(aligned),
                            keep(realloc(keep(realloc(nullptr, 10)), 5000)),
                            keep(aligned_alloc(128, 256)), keep(memalign(32, 40))})
            if (i == 0)
                free(block);
    }
    keep(strdup("seven b"));
}

SITE void site_tiny()
{
    for (int i = 0; i < 1000; i++)
        keep(malloc(1 + i % 16));
}

SITE void site_cxx()
{
    delete keep(new long);
    delete[] keep(new char[3000]);
    delete keep(new Wide);
    operator delete(keep(operator new(24, std::nothrow)), std::nothrow);
    keep(new Wide[2]);
    keep(new char[123]);
}

SITE void site_extended()
{
    if (mallocx != nullptr && rallocx != nullptr) {
        sdallocx(keep(mallocx(100, 0)), 100, 0);
        keep(rallocx(keep(mallocx(100, 0)), 900, 0));
    }
}

// From deeper than the call that threw, where a mark that was left behind would hide it.
SITE void site_after_throw()
{
    volatile char room[4096];
    room[0] = 0;
    keep(malloc(777 + room[0]));
}

SITE void site_reserve()
{
    reserve = keep(malloc(4444));
}

SITE void site_in_handler()
{
    keep(realloc(keep(malloc(10)), 3000));
    delete keep(new long);
    keep(new char[333]);
}

SITE void fail_to_allocate()
{
    site_reserve();
    std::set_new_handler([] {
        free(reserve);
        site_in_handler();
        std::set_new_handler(nullptr);
    });
    try {
        keep(new char[too_much]);
        CHECK(false);
    } catch (const std::bad_alloc &) {
        site_after_throw();
    }
}

SITE void site_mapped()
{
    CHECK(mmap(nullptr, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

// The program's own, whatever its name is.
SITE double vfree(double value, int, int, int, int addend)
{
    return value + addend;
}

SITE void site_forked()
{
    keep(malloc(555));
}

SITE void use_everything()
{
    CHECK(vfree(1, 0, 0, 0, 2) == 3);
    site_c();
    site_tiny();
    site_cxx();
    site_extended();
    site_mapped();
    fail_to_allocate();
    kept = nullptr;
}

namespace
{

void churn()
{
    std::vector<std::string> texts(64);
    for (size_t i = 0; !ends; i++) {
        std::string &text = texts[i % texts.size()];
        CHECK(text.find_first_not_of(static_cast<char>(text.size())) == std::string::npos);
        text = std::string(i * 7 % 999, static_cast<char>(i * 7 % 999));
        void *volatile block = realloc(calloc(1, i % 100), 200);
        free(block);
    }
}

// Single-steps into calloc(), and waits in the handler once it is past the first instruction.
void park_in_entry()
{
    constexpr greg_t trap_flag = 0x100;
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t *, void *context) {
        greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
        const uintptr_t offset = registers[REG_RIP] - reinterpret_cast<uintptr_t>(calloc);
        if (offset == 0 || offset >= 5)
            return;
        registers[REG_EFL] &= ~trap_flag;
        for (parking = 1; parking != 2;)
            usleep(1000);
    };
    sigaction(SIGTRAP, &action, nullptr);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | trap_flag);
    free(keep(calloc(1, 1)));
}

// No tracer can stop a thread while its vfork child lives. Then it says how calloc() begins.
void wait_in_vfork()
{
    const pid_t child = vfork(); // NOLINT: what is tested
    if (child == 0) {
        parking = 1;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
    }
    const bool is_patched = *reinterpret_cast<volatile unsigned char *>(calloc) == 0xe9;
    CHECK(write(STDOUT_FILENO, is_patched ? "y" : "n", 1) == 1);
}

} // namespace

int main(int count, char **arguments)
{
    if (count == 1) {
        use_everything();
        return 0;
    }
    if (strcmp(arguments[1], "fork") == 0) {
        if (fork() == 0)
            site_forked();
        wait(nullptr);
        return 0;
    }
    if (strcmp(arguments[1], "exec") == 0)
        return execvp(arguments[2], arguments + 2);
    if (strcmp(arguments[1], "busy") == 0 && write(STDOUT_FILENO, ".", 1) == 1)
        churn(); // the only thread never waits
    std::vector<std::thread> threads;
    for (char command = '.'; write(STDOUT_FILENO, &command, 1) == 1 &&
                             read(STDIN_FILENO, &command, 1) == 1 && command != 'q';) {
        if (command == 'u')
            use_everything();
        if (command == 't')
            threads.emplace_back(churn);
        if (command == 'p' || command == 'v')
            for (threads.emplace_back(command == 'p' ? park_in_entry : wait_in_vfork);
                 parking != 1;)
                usleep(1000);
        if (command == 'r') {
            parking = 2;
            threads.back().join();
            threads.pop_back();
        }
    }
    ends = true;
    for (std::thread &thread : threads)
        thread.join();
}
