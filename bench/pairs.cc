// The cost of an allocation and its free, for each shape through each interface.
// The environment chooses the tracker: NMT_LEVEL, or whatever is preloaded.
#include <nmt/nmt.h>

#include <atomic>
#include <cstdlib>

#include "support/shapes.h"

namespace
{

using bench::ResizeByReplacing;

const nmt_category &category()
{
    static const nmt_category shared_by_all_threads = nmt_category_get("bench");
    return shared_by_all_threads;
}

struct Malloc {
    using Block = void *;

    static Block allocate(size_t bytes)
    {
        return malloc(bytes);
    }
    static void release(Block block, size_t)
    {
        free(block);
    }
    static Block resize(Block block, size_t, size_t bytes)
    {
        return realloc(block, bytes);
    }
};

struct New : ResizeByReplacing<New> {
    using Block = void *;

    static Block allocate(size_t bytes)
    {
        return operator new(bytes);
    }
    static void release(Block block, size_t bytes)
    {
        operator delete(block, bytes);
    }
};

struct NmtMalloc {
    using Block = void *;

    static Block allocate(size_t bytes)
    {
        return nmt_malloc(category(), bytes);
    }
    static void release(Block block, size_t)
    {
        nmt_free(block);
    }
    static Block resize(Block block, size_t, size_t bytes)
    {
        return nmt_realloc(category(), block, bytes);
    }
};

// malloc stands in for someone else's allocator: run it with nothing preloaded.
struct Pool {
    using Block = void *;

    static Block allocate(size_t bytes)
    {
        return recorded(malloc(bytes), bytes);
    }
    static void release(Block block, size_t)
    {
        nmt_pool_forget(category(), block);
        free(block);
    }
    static Block resize(Block block, size_t, size_t bytes)
    {
        nmt_pool_forget(category(), block);
        return recorded(realloc(block, bytes), bytes);
    }

  private:
    static Block recorded(Block block, size_t bytes)
    {
        if (nmt_pool_record(category(), block, bytes) != NMT_OK)
            abort(); // a refusal would be timed as if it were the work
        return block;
    }
};

struct Ticket : ResizeByReplacing<Ticket> {
    using Block = nmt_ticket;

    static Block allocate(size_t bytes)
    {
        return nmt_charge(category(), bytes);
    }
    static void release(Block ticket, size_t bytes)
    {
        nmt_discharge(ticket, bytes);
    }
};

// The shape's own work, to be taken from Ticket's time.
struct Nothing : ResizeByReplacing<Nothing> {
    using Block = nmt_ticket;

    static Block allocate(size_t bytes)
    {
        benchmark::DoNotOptimize(bytes);
        return NMT_NO_TICKET;
    }
    static void release(Block ticket, size_t)
    {
        benchmark::DoNotOptimize(ticket);
    }
};

// The obvious tracker. It shows what contention costs on this machine, and is the control for
// instruments/count.cc, which must find two locked writes to a shared line in each pair.
struct SharedAtomic : ResizeByReplacing<SharedAtomic> {
    using Block = nmt_ticket;
    static inline std::atomic<size_t> live_bytes;

    static Block allocate(size_t bytes)
    {
        live_bytes.fetch_add(bytes, std::memory_order_relaxed);
        return NMT_NO_TICKET;
    }
    static void release(Block, size_t bytes)
    {
        live_bytes.fetch_sub(bytes, std::memory_order_relaxed);
    }
};

[[maybe_unused]] const bool registered = [] {
    bench::register_shapes<Malloc>("malloc");
    bench::register_shapes<New>("new");
    bench::register_shapes<NmtMalloc>("nmt_malloc");
    bench::register_shapes<Pool>("pool");
    bench::register_shapes<Ticket>("ticket");
    bench::register_shapes<Nothing>("nothing");
    bench::register_threaded("hot_site/shared_atomic", bench::hot_site<SharedAtomic>);
    return true;
}();

} // namespace
