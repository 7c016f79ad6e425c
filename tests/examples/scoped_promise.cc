// Every way into and out of a coroutine leaves it with its scope, and the thread with the thread's.
#include <coroutine>
#include <string>
#include <thread>

#include "support.h"

namespace
{

struct error {
};

// Starts suspended, lets exceptions out to its resumer, and can be awaited.
class task
{
  public:
    struct promise_type;
    using handle = std::coroutine_handle<promise_type>;

    struct promise_type : nmt::scoped_promise {
        struct to_parent : std::suspend_always {
            std::coroutine_handle<> await_suspend(handle self) noexcept
            {
                return self.promise().parent;
            }
        };

        task get_return_object()
        {
            return task(handle::from_promise(*this));
        }
        auto initial_suspend()
        {
            return carry_scope(std::suspend_always());
        }
        auto yield_value(int)
        {
            return carry_scope(std::suspend_always());
        }
        to_parent final_suspend() noexcept
        {
            leave_scope();
            return {};
        }
        void unhandled_exception()
        {
            leave_scope();
            throw;
        }
        void return_void()
        {
        }

        std::coroutine_handle<> parent = std::noop_coroutine();
    };

    explicit task(handle made) : coroutine(made)
    {
    }
    task(task &&other) noexcept : coroutine(std::exchange(other.coroutine, nullptr))
    {
    }
    ~task()
    {
        if (coroutine)
            coroutine.destroy();
    }

    auto operator co_await() const
    {
        struct to_child : std::suspend_always {
            handle child;
            handle await_suspend(std::coroutine_handle<> parent)
            {
                child.promise().parent = parent;
                return child;
            }
        };
        return to_child{{}, coroutine};
    }

    handle coroutine;
};

// The scopes that were in force at each note(), one letter each.
std::string notes;

void note()
{
    const char *path = nmt_category_path(nmt_scope_category());
    notes += path[0] != '\0' ? path[0] : '-';
}

struct note_at_end {
    ~note_at_end()
    {
        note();
    }
};

// Runs action on a new thread in the scope "t", and notes the scope that it leaves there.
template <class Action> void on_a_thread(Action action)
{
    std::thread([&] {
        nmt::scope inside(nmt_category_get("t"));
        if (throws<error>(action))
            notes += '!';
        note();
    }).join();
}

// Makes a coroutine in the scope "c". Then resumes it and destroys it, each on a thread of its own.
void check(task (*make)(), int resumptions, const char *expected)
{
    notes.clear();
    task made = [&] {
        nmt::scope inside(nmt_category_get("c"));
        return make();
    }();
    for (int i = 0; i < resumptions; i++) {
        on_a_thread([&] { made.coroutine.resume(); });
        notes += ' ';
    }
    on_a_thread([&] { task last = std::move(made); });
    assert_string_equal(notes.c_str(), expected);
}

task guarded()
{
    note_at_end outer_end;
    note();
    nmt::scope inside(nmt_category_get("g"));
    note_at_end inner_end;
    co_await std::suspend_always();
    note();
    co_yield 0;
    note();
}

void test_it_runs_to_its_end(void **)
{
    check(guarded, 3, "ct gt ggct t");
}

void test_it_is_destroyed_while_suspended(void **)
{
    check(guarded, 0, "t");
    check(guarded, 1, "ct gct");
    check(guarded, 2, "ct gt gct");
}

// It has no note_at_end: clang 14 destroys locals twice where unhandled_exception() throws.
task throwing()
{
    nmt::scope inside(nmt_category_get("g"));
    co_await std::suspend_always();
    note();
    throw error();
}

void test_it_throws(void **)
{
    check(throwing, 2, "t g!t t");
}

struct declines : std::suspend_always {
    bool await_suspend(std::coroutine_handle<>)
    {
        note();
        return false;
    }
    void await_resume()
    {
        note();
    }
};

struct throws_at_suspension : std::suspend_always {
    void await_suspend(std::coroutine_handle<>)
    {
        throw error();
    }
};

task never_suspended()
{
    co_await std::suspend_never();
    note();
    co_await declines();
    note();
    try {
        co_await throws_at_suspension();
    } catch (const error &) {
        note();
    }
}

void test_awaiters_that_do_not_suspend(void **)
{
    check(never_suspended, 1, "ctccct t");
}

task child()
{
    note();
    nmt::scope inside(nmt_category_get("k"));
    note_at_end end;
    co_return;
}

task parent()
{
    nmt::scope inside(nmt_category_get("p"));
    note_at_end end;
    co_await child();
    note();
    co_await guarded();
}

void test_a_child_starts_in_its_parents_scope_and_dies_with_it(void **)
{
    check(parent, 1, "pkppt gppt");
}

struct immovable : std::suspend_never {
    immovable() = default;
    immovable(immovable &&) = delete;
    std::string &await_resume()
    {
        return notes;
    }
};

struct has_free_operator {
};

immovable operator co_await(has_free_operator)
{
    return {};
}

task awaiting_all_kinds()
{
    immovable named;
    (co_await named) += '1';
    (co_await immovable()) += '2';
    (co_await has_free_operator()) += '3';
}

void test_awaitables_are_not_copied_and_results_pass_through(void **)
{
    check(awaiting_all_kinds, 1, "123t t");
}

} // namespace

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(test_it_runs_to_its_end),
        cmocka_unit_test(test_it_is_destroyed_while_suspended),
        cmocka_unit_test(test_it_throws),
        cmocka_unit_test(test_awaiters_that_do_not_suspend),
        cmocka_unit_test(test_a_child_starts_in_its_parents_scope_and_dies_with_it),
        cmocka_unit_test(test_awaitables_are_not_copied_and_results_pass_through),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
