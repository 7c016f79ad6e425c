// Tasks that move from thread to thread, each with a category that follows it across co_await.
#include <nmt/nmt.hpp>

#include <array>
#include <condition_variable>
#include <coroutine>
#include <iostream>
#include <latch>
#include <mutex>
#include <queue>
#include <thread>
#include <unistd.h>
#include <vector>

namespace
{

// A coroutine that starts at once and frees itself.
struct task {
    struct promise_type : nmt::scoped_promise {
        task get_return_object()
        {
            return {};
        }
        auto initial_suspend()
        {
            return carry_scope(std::suspend_never());
        }
        std::suspend_never final_suspend() noexcept
        {
            leave_scope();
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            std::terminate();
        }
    };
};

// A thread that resumes coroutines. It knows nothing of their scopes.
class worker
{
  public:
    ~worker()
    {
        post(nullptr);
        thread_.join();
    }

    auto take_over()
    {
        struct awaiter : std::suspend_always {
            worker *to;
            void await_suspend(std::coroutine_handle<> coroutine) const
            {
                to->post(coroutine);
            }
        };
        return awaiter{{}, this};
    }

  private:
    void post(std::coroutine_handle<> coroutine)
    {
        std::lock_guard lock(mutex_);
        queue_.push(coroutine);
        posted_.notify_one();
    }

    std::coroutine_handle<> next()
    {
        std::unique_lock lock(mutex_);
        posted_.wait(lock, [this] { return !queue_.empty(); });
        auto coroutine = queue_.front();
        queue_.pop();
        return coroutine;
    }

    void run()
    {
        nmt::scope inside(nmt_category_get("workers"));
        while (auto coroutine = next()) {
            coroutine.resume();
            // The worker's own memory, which would count for a task if that left its scope behind.
            nmt_free(nmt_malloc(NMT_SCOPE_CATEGORY, 10));
        }
    }

    std::mutex mutex_;
    std::condition_variable posted_;
    std::queue<std::coroutine_handle<>> queue_;
    std::thread thread_{&worker::run, this};
};

constexpr std::size_t worker_count = 3, task_count = 4;
using worker_pool = std::array<worker, worker_count>;

struct result {
    std::array<pid_t, worker_count> threads;
    nmt_stats stats;
};

// Visits every worker, and there replaces its buffer with a larger one.
task visit(worker_pool &workers, std::size_t number, result &out, std::latch &done)
{
    nmt::unique_category category(nmt_category_get("tasks"), "task");
    nmt::scope inside(category.get());
    std::vector<char, nmt::allocator<char>> buffer;
    for (std::size_t step = 0; step < worker_count; step++) {
        co_await workers[(number + step) % worker_count].take_over();
        buffer.reserve(1000 * number * (step + 1));
        // Not this_thread::get_id(), whose result a compiler may keep across a co_await.
        out.threads[step] = gettid();
    }
    nmt_category_stats(category.get(), &out.stats);
    done.count_down();
}

std::array<result, task_count> run_tasks()
{
    std::array<result, task_count> results{};
    std::latch done(task_count);
    worker_pool workers;
    for (std::size_t i = 0; i < task_count; i++)
        visit(workers, i + 1, results[i], done);
    done.wait();
    return results;
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): what a coroutine throws goes to its promise
int main()
{
    int number = 0;
    for (const auto &[threads, stats] : run_tasks()) {
        std::cout << "task " << ++number << ": " << stats.total_bytes << " bytes allocated, peak "
                  << stats.peak_bytes << ", live " << stats.live_bytes << "; threads";
        for (pid_t thread : threads)
            std::cout << ' ' << thread;
        std::cout << '\n';
    }
    for (const char *path : {"tasks", "workers"}) {
        nmt_stats stats;
        nmt_category_stats(nmt_category_get(path), &stats);
        std::cout << path << ": " << stats.total_bytes << " bytes allocated, live "
                  << stats.live_bytes << '\n';
    }
}
