/* nmt for C++17: guards, an allocator and a pmr resource; and from C++20, scopes for coroutines.
 * Each has the contract of the C calls that it names. */
#ifndef NMT_NMT_HPP
#define NMT_NMT_HPP

#include <nmt/nmt.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory_resource>
#include <new>
#include <type_traits>
#include <utility>

namespace nmt
{
/* Keeps the linker from merging the two forms, where a program has files of both. */
#ifdef NMT_DISABLE
inline namespace disabled
{
#endif

/* Sets the thread's scope until it is destroyed, with nmt_scope_swap(). It may live across a
 * co_await only in a coroutine that has a scoped_promise. */
class scope
{
  public:
    [[nodiscard]] explicit scope(nmt_category category) noexcept : outer_(nmt_scope_swap(category))
    {
    }
    ~scope()
    {
        nmt_scope_swap(outer_);
    }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

  private:
    nmt_category outer_;
};

/* While it lives, no budget refuses this thread: see nmt_budget_exempt(). It belongs to the thread,
 * so it must not live across a co_await. */
class exempt_section
{
  public:
    [[nodiscard]] exempt_section() noexcept
    {
        nmt_budget_exempt(true);
    }
    ~exempt_section()
    {
        nmt_budget_exempt(false);
    }
    exempt_section(const exempt_section &) = delete;
    exempt_section &operator=(const exempt_section &) = delete;
};

/* Owns a short-lived category: see nmt_category_open(). Destroy its scopes and its children first;
 * a category whose children are open stays open. */
class unique_category
{
  public:
    unique_category() noexcept = default;
    [[nodiscard]] unique_category(nmt_category parent, const char *name) noexcept
        : category_(nmt_category_open(parent, name))
    {
    }
    unique_category(unique_category &&other) noexcept : category_(other.release())
    {
    }
    unique_category &operator=(unique_category &&other) noexcept
    {
        unique_category old(std::move(other));
        std::swap(category_, old.category_);
        return *this;
    }
    ~unique_category()
    {
        if (category_ != NMT_NO_CATEGORY)
            nmt_category_close(category_);
    }

    /* NMT_NO_CATEGORY if it owns none, as when the open failed. */
    [[nodiscard]] nmt_category get() const noexcept
    {
        return category_;
    }

    /* Leaves nmt_category_close() to the caller. */
    [[nodiscard]] nmt_category release() noexcept
    {
        return std::exchange(category_, NMT_NO_CATEGORY);
    }

  private:
    nmt_category category_ = NMT_NO_CATEGORY;
};

namespace detail
{

template <class Error> [[noreturn]] void fail()
{
#ifdef __cpp_exceptions
    throw Error();
#else
    std::abort();
#endif
}

inline void *allocate(nmt_category category, std::size_t bytes, std::size_t alignment)
{
    if (bytes == 0)
        bytes = 1; /* malloc(0) may return NULL */
    /* malloc() is quicker, but need align a block only for the types that can fill it. */
    void *block = alignment <= alignof(std::max_align_t) && (bytes & (alignment - 1)) == 0
                      ? nmt_malloc(category, bytes)
                      : nmt_aligned_alloc(category, alignment, bytes);
    if (block == nullptr)
        fail<std::bad_alloc>();
    return block;
}

} // namespace detail

/* A standard allocator that counts in a category; by default, in the scope of each allocation.
 *
 * All are equal, since any can free another's blocks: containers move, swap and splice without
 * copying, and each block stays in the category that it has. None propagates, so assigning a
 * query's result to a lasting container does not leave that with a category that is about to close.
 * A container that is constructed from another does take its category.
 *
 * Errors: std::bad_alloc, after which nmt_budget_last_refusal() tells why; for a count that
 *         overflows, std::bad_array_new_length. With -fno-exceptions, std::abort(). */
template <class T> class allocator
{
  public:
    using value_type = T;
    using is_always_equal = std::true_type;

    constexpr allocator() noexcept = default;
    constexpr explicit allocator(nmt_category category) noexcept : category_(category)
    {
    }
    template <class U>
    constexpr allocator(const allocator<U> &other) noexcept : category_(other.category())
    {
    }

    [[nodiscard]] T *allocate(std::size_t count)
    {
        if (count > max_size())
            detail::fail<std::bad_array_new_length>();
        return static_cast<T *>(detail::allocate(category_, count * bytes_each(), alignof(T)));
    }

    void deallocate(T *block, std::size_t) noexcept
    {
        nmt_free(block);
    }

    constexpr std::size_t max_size() const noexcept
    {
        return PTRDIFF_MAX / bytes_each();
    }

    constexpr nmt_category category() const noexcept
    {
        return category_;
    }

  private:
    /* A function, since T may be incomplete where a container of it is declared. */
    static constexpr std::size_t bytes_each() noexcept
    {
        return sizeof(T); /* NOLINT(bugprone-sizeof-expression): T may be a pointer */
    }

    nmt_category category_ = NMT_SCOPE_CATEGORY;
};

template <class T, class U>
constexpr bool operator==(const allocator<T> &, const allocator<U> &) noexcept
{
    return true;
}

template <class T, class U>
constexpr bool operator!=(const allocator<T> &, const allocator<U> &) noexcept
{
    return false;
}

/* The same for std::pmr. With -fno-rtti, one is equal only to itself. */
class memory_resource final : public std::pmr::memory_resource
{
  public:
    memory_resource() noexcept = default;
    explicit memory_resource(nmt_category category) noexcept : category_(category)
    {
    }

    nmt_category category() const noexcept
    {
        return category_;
    }

  private:
    void *do_allocate(std::size_t bytes, std::size_t alignment) override
    {
        return detail::allocate(category_, bytes, alignment);
    }

    void do_deallocate(void *block, std::size_t, std::size_t) override
    {
        nmt_free(block);
    }

    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override
    {
#ifdef __cpp_rtti
        return dynamic_cast<const memory_resource *>(&other) != nullptr;
#else
        return this == &other;
#endif
    }

    nmt_category category_ = NMT_SCOPE_CATEGORY;
};

#if defined(__cpp_impl_coroutine) && defined(__cpp_concepts)

/* A base for a promise type, which gives each coroutine a scope of its own. That starts as its
 * caller's, and nmt::scope changes it. It is in force while the coroutine runs or its locals are
 * destroyed, on any thread; the thread then has its own scope back. Keep the category open until
 * the coroutine has ended or is destroyed.
 *
 * Every co_await in the body is covered. The promise type covers the other ways in and out:
 *
 *   auto initial_suspend() { return carry_scope(std::suspend_always()); }
 *   auto yield_value(T value) { ...; return carry_scope(std::suspend_always()); }
 *   auto final_suspend() noexcept { leave_scope(); return std::suspend_always(); }
 *   void unhandled_exception() { leave_scope(); throw; } // needed only if it throws
 *
 * An await_transform() of its own must return carry_scope(awaiter) too. */
class scoped_promise
{
    template <class Awaitable> static decltype(auto) awaiter_of(Awaitable &&from)
    {
        if constexpr (requires { std::forward<Awaitable>(from).operator co_await(); })
            return std::forward<Awaitable>(from).operator co_await();
        else if constexpr (requires { operator co_await(std::forward<Awaitable>(from)); })
            return operator co_await(std::forward<Awaitable>(from));
        else
            return std::forward<Awaitable>(from);
    }

    template <class Awaiter> class carrier
    {
      public:
        /* make() builds the awaiter in place, since not all can be moved. */
        template <class Make>
        carrier(scoped_promise &promise, Make make) : promise_(promise), awaiter_(make())
        {
        }
        /* There is no await_resume() if await_suspend() throws or the coroutine is destroyed. The
         * guards among its locals go next, and must change its scope and not the thread's. */
        ~carrier()
        {
            promise_.enter_scope();
        }
        carrier(const carrier &) = delete;
        carrier &operator=(const carrier &) = delete;

        bool await_ready()
        {
            return static_cast<bool>(awaiter_.await_ready());
        }

        template <class Handle> auto await_suspend(Handle coroutine)
        {
            promise_.leave_scope(); /* first: once handed on, the coroutine may run or be gone */
            return awaiter_.await_suspend(coroutine);
        }

        decltype(auto) await_resume()
        {
            promise_.enter_scope();
            return awaiter_.await_resume();
        }

      private:
        scoped_promise &promise_;
        Awaiter awaiter_;
    };

  public:
    scoped_promise() noexcept = default;
    ~scoped_promise()
    {
        leave_scope();
    }
    scoped_promise(const scoped_promise &) = delete;
    scoped_promise &operator=(const scoped_promise &) = delete;

    /* The operand outlives the co_await, so a reference to it is enough. */
    template <class Awaitable> auto await_transform(Awaitable &&awaitable)
    {
        auto make = [&]() -> decltype(auto) {
            return awaiter_of(std::forward<Awaitable>(awaitable));
        };
        return carrier<decltype(make())>(*this, make);
    }

  protected:
    template <class Awaiter> carrier<Awaiter> carry_scope(Awaiter awaiter)
    {
        return carrier<Awaiter>(*this, [&] { return std::move(awaiter); });
    }

    void leave_scope() noexcept
    {
        if (std::exchange(is_running_, false))
            other_ = nmt_scope_swap(other_);
    }

  private:
    void enter_scope() noexcept
    {
        if (!std::exchange(is_running_, true))
            other_ = nmt_scope_swap(other_);
    }

    /* The thread's scope while the coroutine runs, and otherwise the coroutine's. */
    nmt_category other_ = nmt_scope_category();
    bool is_running_ = false;
};

#endif

#ifdef NMT_DISABLE
} // namespace disabled
#endif
} // namespace nmt

#endif
