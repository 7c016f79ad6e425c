/* What every header provides when NMT_DISABLE is defined; the program then needs no libnmt.
 *
 * Allocations go to the plain allocator. Calls that record succeed and do nothing, calls that ask
 * or set return NMT_EOFF, and every figure is 0. */
#if defined(NMT_DISABLE) && !defined(NMT_DISABLED_API_H)
#define NMT_DISABLED_API_H

#include <nmt/budget.h>
#include <nmt/category.h>
#include <nmt/code.h>
#include <nmt/diagnose.h>
#include <nmt/heap.h>
#include <nmt/pool.h>
#include <nmt/process.h>
#include <nmt/region.h>
#include <nmt/snapshot.h>
#include <nmt/stack.h>
#include <nmt/thread.h>

#include <stdlib.h>
#include <string.h>

/* Nearly every parameter is unused. */
#if defined(__GNUC__) || defined(__clang__)
#pragma GCC system_header
#endif
#ifdef _MSC_VER
#pragma warning(push)
#pragma warning(disable : 4100)
#endif

#include <nmt/disabled_heap.h>

NMT_API char *nmt_strdup(nmt_category category, const char *text)
{
    void *copy = text != NULL ? malloc(strlen(text) + 1) : NULL;
    return copy != NULL ? (char *)memcpy(copy, text, strlen(text) + 1) : NULL;
}

/* Each defines a function that returns result, after zeroing *out if it has one. */
#define NMT_PLAIN(result, function)                                                                \
    NMT_API function                                                                               \
    {                                                                                              \
        return result;                                                                             \
    }
#define NMT_ZEROS(result, function)                                                                \
    NMT_API function                                                                               \
    {                                                                                              \
        if (out != NULL)                                                                           \
            memset(out, 0, sizeof *out);                                                           \
        return result;                                                                             \
    }
#define NMT_EMPTY(function)                                                                        \
    NMT_API function                                                                               \
    {                                                                                              \
    }

/* clang-format off */
NMT_PLAIN(malloc(bytes), void *nmt_malloc(nmt_category category, size_t bytes))
NMT_PLAIN(calloc(count, bytes), void *nmt_calloc(nmt_category category, size_t count, size_t bytes))
NMT_PLAIN(0, size_t nmt_block_bytes(const void *block))
NMT_PLAIN(1, nmt_ticket nmt_charge(nmt_category category, size_t bytes))
NMT_EMPTY(void nmt_discharge(nmt_ticket ticket, size_t bytes))
NMT_PLAIN(1, nmt_ticket nmt_recharge(nmt_category c, nmt_ticket ticket, size_t old, size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_block_retag(nmt_category category, void *block))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_allocator_set(const nmt_allocator_functions *functions))

NMT_PLAIN(NMT_EOFF, nmt_status nmt_publish(void))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_track_process(bool on))
NMT_PLAIN(NMT_LEVEL_OFF, nmt_level nmt_level_get(void))
NMT_PLAIN(level == NMT_LEVEL_OFF ? NMT_OK : NMT_EOFF, nmt_status nmt_level_set(nmt_level level))
NMT_EMPTY(void nmt_shutdown(void))

NMT_PLAIN(NMT_ALL, nmt_category nmt_category_get(const char *path))
NMT_PLAIN(NMT_ALL, nmt_category nmt_category_open(nmt_category parent, const char *name))
NMT_PLAIN(NMT_OK, nmt_status nmt_category_close(nmt_category category))
NMT_PLAIN("", const char *nmt_category_path(nmt_category category))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_category_stats(nmt_category category, nmt_stats *out))

NMT_PLAIN(NMT_OK, nmt_status nmt_scope_push(nmt_category category))
NMT_PLAIN(NMT_OK, nmt_status nmt_scope_pop(void))
NMT_PLAIN(NMT_ALL, nmt_category nmt_scope_swap(nmt_category category))
NMT_PLAIN(NMT_ALL, nmt_category nmt_scope_category(void))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_thread_stats(nmt_thread_totals *out))
NMT_PLAIN(0, uint64_t nmt_thread_allocated_bytes(void))

NMT_PLAIN(NMT_OK, nmt_status nmt_pool_record(nmt_category pool, const void *block, size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_pool_record_as(nmt_category pool, nmt_category category,
                                                const void *block, size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_pool_forget(nmt_category pool, const void *block))
NMT_PLAIN(NMT_OK, nmt_status nmt_pool_change(nmt_category pool, nmt_category category,
                                             const void *block, const void *to, size_t bytes))
NMT_PLAIN(reallocate(context, block, bytes),
          void *nmt_pool_realloc(nmt_category pool, nmt_category c, void *block, size_t bytes,
                                 void *(*reallocate)(void *, void *, size_t), void *context))
NMT_PLAIN(0, size_t nmt_pool_block_bytes(nmt_category pool, const void *block))
NMT_PLAIN(NMT_OK, nmt_status nmt_pool_drop(nmt_category pool))
NMT_ZEROS(NMT_OK, nmt_status nmt_arena_open(nmt_arena *out, nmt_category category))
NMT_PLAIN(NMT_OK, nmt_status nmt_arena_resize(nmt_arena *arena, size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_arena_close(nmt_arena *arena))

NMT_PLAIN(NMT_EOFF, nmt_status nmt_budget_set_hard(nmt_category category, uint64_t bytes))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_budget_set_soft(nmt_category category, uint64_t bytes,
                                                   nmt_budget_callback *callback, void *context))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_budget_set_reclaim(nmt_category category,
                                                      nmt_reclaim_callback *callback, void *context))
NMT_PLAIN(NMT_OK, nmt_status nmt_budget_exempt(bool on))
NMT_ZEROS(NMT_ENOENT, nmt_status nmt_budget_last_refusal(nmt_refusal *out))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_budget_get(nmt_category category, nmt_budget *out))

NMT_ZEROS(NMT_EOFF, nmt_status nmt_address_find(const void *address, nmt_extent *out))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_category_blocks(nmt_category category,
                                                   bool (*visit)(const nmt_extent *, void *),
                                                   void *context))
NMT_PLAIN(0, size_t nmt_ticket_stack(nmt_ticket ticket, void **frames, size_t count))
NMT_PLAIN(0, size_t nmt_stack_capture(void **frames, size_t count, size_t skip))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_watch_begin(void))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_watch_end(nmt_watch *out))
NMT_PLAIN(1, uint64_t nmt_fail_allocation(uint64_t nth))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_guard_start(nmt_fault_callback *callback, void *context))

NMT_PLAIN(NMT_OK, nmt_status nmt_code_register(const void *start, size_t bytes, const char *name))
NMT_PLAIN(NMT_OK, nmt_status nmt_code_move(const void *from, const void *to))
NMT_PLAIN(NMT_OK, nmt_status nmt_code_drop(const void *start))

NMT_PLAIN(NMT_OK, nmt_status nmt_region_reserve(nmt_category c, const void *base, size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_region_reserve_and_commit(nmt_category category, const void *base,
                                                           size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_region_commit(const void *base, size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_region_uncommit(const void *base, size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_region_release(const void *base, size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_region_retag(nmt_category c, const void *base, size_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_region_move(const void *from, const void *to, size_t bytes))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_region_find(const void *address, nmt_region *out))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_region_get_overhead(nmt_region_overhead *out))

NMT_PLAIN(0, nmt_space nmt_space_get(const char *name))
NMT_PLAIN(NMT_OK, nmt_status nmt_space_reserve(nmt_space space, nmt_category category,
                                               uint64_t base, uint64_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_space_reserve_and_commit(nmt_space space, nmt_category category,
                                                          uint64_t base, uint64_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_space_commit(nmt_space space, uint64_t base, uint64_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_space_uncommit(nmt_space space, uint64_t base, uint64_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_space_release(nmt_space space, uint64_t base, uint64_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_space_retag(nmt_space space, nmt_category category, uint64_t base,
                                             uint64_t bytes))
NMT_PLAIN(NMT_OK, nmt_status nmt_space_move(nmt_space space, uint64_t from, uint64_t to,
                                            uint64_t bytes))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_space_find(nmt_space space, uint64_t address, nmt_region *out))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_space_list(nmt_space space, uint64_t from, nmt_region *regions,
                                              size_t capacity, size_t *out))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_space_totals(nmt_space space, nmt_category category,
                                                nmt_region_totals *out))
NMT_ZEROS(NMT_OK, nmt_status nmt_thread_stack_record(nmt_category category, const void *base,
                                                     size_t bytes, nmt_stack_form form,
                                                     nmt_thread_stack *out))
NMT_PLAIN(NMT_OK, nmt_status nmt_thread_stack_delete(nmt_thread_stack stack))

NMT_ZEROS(NMT_EOFF, nmt_status nmt_snapshot_take(nmt_level level, nmt_snapshot **out))
NMT_ZEROS(NMT_EOFF, nmt_status nmt_snapshot_diff(const nmt_snapshot *before,
                                                 const nmt_snapshot *after, nmt_snapshot **out))
NMT_EMPTY(void nmt_snapshot_free(nmt_snapshot *snapshot))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_snapshot_print(const nmt_snapshot *snapshot, FILE *out,
                                                  nmt_level level, size_t unit_bytes))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_snapshot_print_with(const nmt_snapshot *snapshot, FILE *out, nmt_level level, size_t unit_bytes, size_t (*write_function)(const void *, size_t, size_t, FILE *), int (*flush_function)(FILE *)))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_snapshot_save(const nmt_snapshot *snapshot, const char *path))
NMT_PLAIN(NMT_EOFF, nmt_status nmt_report_at_exit(nmt_level level, size_t unit_bytes))
NMT_ZEROS(false, bool nmt_snapshot_category_at(const nmt_snapshot *s, size_t i, nmt_category_info *out))
NMT_ZEROS(false, bool nmt_snapshot_site_at(const nmt_snapshot *s, size_t i, nmt_site_info *out))
NMT_ZEROS(false, bool nmt_snapshot_region_at(const nmt_snapshot *s, size_t i, nmt_region_info *out))
NMT_ZEROS(false, bool nmt_snapshot_thread_at(const nmt_snapshot *s, size_t i, nmt_thread_info *out))
NMT_ZEROS(false, bool nmt_snapshot_next_frame(const nmt_snapshot *snapshot, nmt_stack_id *stack,
                                              nmt_frame_info *out))
/* clang-format on */

#undef NMT_PLAIN
#undef NMT_ZEROS
#undef NMT_EMPTY

#ifdef _MSC_VER
#pragma warning(pop)
#endif

#endif
