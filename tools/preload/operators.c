/* The hooks for C++'s operator new and operator delete.
 *
 * - If the allocator defines an operator, the hook counts and forwards.
 * - If all are the standard library's, which only call malloc and free, the hook calls those itself
 *   and forwards only a failure, so that the library runs the new_handler and throws.
 * - Otherwise the program has replaced some, and the rest must reach the replacements. The hooks
 *   are withdrawn, and what the replacements get from malloc is counted there.
 *
 * Exceptions pass through these frames, so none of them holds anything to clean up. */
#include "operators.h"

#include "binding.h"
#include "heap_hooks.h"
#include "lookup.h"

#include <string.h>

_Static_assert(sizeof(size_t) == sizeof(unsigned long), "the mangled names spell size_t as m");

/* The arguments that follow the size, or the block, are at most two words. */
typedef void *new_function(size_t bytes, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

#define FORM_NUMBER(name, ...) FORM##name,
#define FORM_NAME(name, ...)   #name,

enum form { NMT_NEW_FORMS(FORM_NUMBER) NMT_DELETE_FORMS(FORM_NUMBER) FORMS };

static const char *const form_names[FORMS] = {NMT_NEW_FORMS(FORM_NAME) NMT_DELETE_FORMS(FORM_NAME)};

static bool all_are_standard;
static void *next_forms[FORMS];
static struct nmt_dynamic runtime; /* libstdc++ or libc++abi, if the process began with one */
static void (*throw_bad_alloc)(void);

static bool is_standard_library(const struct link_map *map)
{
    static const char *const names[] = {"libstdc++.so.", "libc++.so.", "libc++abi.so."};
    for (size_t i = 0; map != NULL && i < NMT_COUNT_OF(names); i++)
        if (strncmp(nmt_dynamic_of(map).soname, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

static bool is_standard(enum form form)
{
    return is_standard_library(nmt_next_module(form_names[form])) &&
           !nmt_is_defined_ahead(form_names[form]);
}

void nmt_operator_hooks_bind(void)
{
    all_are_standard = !nmt_is_defined_ahead("malloc") && !nmt_is_defined_ahead("free") &&
                       !nmt_is_defined_ahead("aligned_alloc");
    for (enum form form = 0; form < FORMS; form++)
        all_are_standard = all_are_standard && is_standard(form);
    for (enum form form = 0; form < FORMS; form++) {
        const char *name = form_names[form];
        next_forms[form] = nmt_binding_add(name, all_are_standard || nmt_leads_to_allocator(name));
    }
    const struct link_map *module = nmt_next_module("_ZSt15get_new_handlerv");
    if (is_standard_library(module))
        runtime = nmt_dynamic_of(module);
    throw_bad_alloc = nmt_next_symbol("_ZSt17__throw_bad_allocv");
}

NMT_INLINE void *next_form(enum form form)
{
    return NMT_LIKELY(next_forms[form] != NULL) ? next_forms[form]
                                                : nmt_binding_next(form_names[form]);
}

void nmt_hook_throw_bad_alloc(void)
{
    if (throw_bad_alloc != NULL)
        throw_bad_alloc();
}

/* A hard budget refused the block: fail as operator new does when memory has run out. */
static NMT_COLD void *refuse(enum form form, bool throws, size_t bytes, uintptr_t second,
                             uintptr_t third)
{
    void *(*get_new_handler)(void) = nmt_dynamic_address(&runtime, "_ZSt15get_new_handlerv");
    new_function *standard = nmt_dynamic_address(&runtime, form_names[form]);
    if (standard != NULL && get_new_handler() != NULL)
        return standard(bytes, second, third); /* tries malloc and the handler in turn */
    if (!throws)
        return NULL;
    nmt_hook_throw_bad_alloc();
    return ((new_function *)next_form(form))(PTRDIFF_MAX, second, third);
}

/* The same request that the standard library would make. */
NMT_INLINE void *allocate_as_standard(bool is_aligned, size_t bytes, size_t alignment)
{
    bytes += bytes == 0;
    if (!is_aligned)
        return nmt_next.malloc(bytes);
    size_t rounded = NMT_ROUND_UP(bytes, alignment);
    bool is_valid = rounded >= bytes && (alignment & (alignment - 1)) == 0;
    return is_valid ? nmt_next.aligned_alloc(alignment, rounded) : NULL;
}

static NMT_NOINLINE void *new_under_budgets(enum form form, bool is_aligned, bool throws,
                                            size_t bytes, uintptr_t second, uintptr_t third,
                                            struct nmt_caller caller)
{
    bool has_asked_allocator = false;
    void *given = NULL, *block = NULL;
    if (all_are_standard) {
        block = NMT_HOOK_ALLOCATE(
            bytes, caller,
            (has_asked_allocator = true, given = allocate_as_standard(is_aligned, bytes, second)));
        if (has_asked_allocator && given == NULL)
            return ((new_function *)next_forms[form])(bytes, second, third);
    } else if (nmt_hook_may_allocate(bytes)) {
        given = ((new_function *)next_form(form))(bytes, second, third);
        block = nmt_heap_add_call(&nmt_next, NMT_SCOPE_CATEGORY, given, bytes, caller);
        if (given == NULL)
            return NULL;
    }
    return block ?: refuse(form, throws, bytes, second, third);
}

NMT_INLINE void *hook_new(enum form form, bool is_aligned, bool throws, size_t bytes,
                          uintptr_t second, uintptr_t third)
{
    if (nmt_hard_budgets_exist())
        return new_under_budgets(form, is_aligned, throws, bytes, second, third, NMT_CALLER());
    void *block = NULL;
    if (NMT_LIKELY(all_are_standard)) {
        block = allocate_as_standard(is_aligned, bytes, second);
        if (NMT_UNLIKELY(block == NULL))
            return ((new_function *)next_forms[form])(bytes, second, third);
    } else {
        block = ((new_function *)next_form(form))(bytes, second, third);
        if (NMT_UNLIKELY(block == NULL))
            return NULL;
    }
    return NMT_HOOK_ADD(block, bytes) ?: refuse(form, throws, bytes, second, third);
}

static NMT_NOINLINE void delete_by_allocator(void *block, uintptr_t second, uintptr_t third,
                                             enum form form)
{
    nmt_heap_remove(block);
    ((delete_function *)next_form(form))(block, second, third);
}

/* Nothing is inlined into the twelve forms of delete, which need no frame of their own. */
static NMT_NOINLINE void hook_delete(void *block, uintptr_t second, uintptr_t third, enum form form)
{
    if (NMT_LIKELY(all_are_standard))
        nmt_heap_free(&nmt_next, block);
    else
        delete_by_allocator(block, second, third, form);
}

/* An argument that a form lacks is passed on as 0, so that no register is saved for it. */
#define DEFINE_NEW(name, is_aligned, throws)                                                       \
    NMT_HOOK new_function name;                                                                    \
    void *name(size_t bytes, uintptr_t second, uintptr_t third)                                    \
    {                                                                                              \
        return hook_new(FORM##name, is_aligned, throws, bytes,                                     \
                        (is_aligned) || !(throws) ? second : 0,                                    \
                        (is_aligned) && !(throws) ? third : 0);                                    \
    }

#define DEFINE_DELETE(name)                                                                        \
    NMT_HOOK delete_function name;                                                                 \
    void name(void *block, uintptr_t second, uintptr_t third)                                      \
    {                                                                                              \
        hook_delete(block, second, third, FORM##name);                                             \
    }

NMT_NEW_FORMS(DEFINE_NEW)
NMT_DELETE_FORMS(DEFINE_DELETE)
