#include "thunks.h"

#include "mark.h"

/* X(number), for every number of three octal digits */
#define EACH_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_64(X, n)                                                                              \
    EACH_8(X, n##0)                                                                                \
    EACH_8(X, n##1)                                                                                \
    EACH_8(X, n##2) EACH_8(X, n##3) EACH_8(X, n##4) EACH_8(X, n##5) EACH_8(X, n##6) EACH_8(X, n##7)
#define EACH_THUNK(X)                                                                              \
    EACH_64(X, 00)                                                                                 \
    EACH_64(X, 01)                                                                                 \
    EACH_64(X, 02) EACH_64(X, 03) EACH_64(X, 04) EACH_64(X, 05) EACH_64(X, 06) EACH_64(X, 07)

static struct thunk {
    nmt_function *next; /* NULL if the thunk is free */
    nmt_handler *handler;
    const struct nmt_thunk_owner *owner;
} thunks[01000];
static size_t live_count, end; /* no thunk from end on has been used */

extern NMT_HIDDEN const char __start_nmt_forwarding[], __stop_nmt_forwarding[];

NMT_DEFINE_MARK(wrapper_mark)

static NMT_FORWARDS NMT_NOINLINE void *enter_wrapper(NMT_PARAMETERS, const struct thunk *thunk)
{
    return NMT_MARKED(wrapper_mark, NMT_IS_MARKED(wrapper_mark) ? wrapper_mark : 0,
                      thunk->next(NMT_ARGUMENTS));
}

static NMT_FORWARDS NMT_NOINLINE void *enter(NMT_PARAMETERS, const struct thunk *thunk,
                                             struct nmt_caller caller)
{
    if (thunk->owner == NULL)
        return enter_wrapper(NMT_ARGUMENTS, thunk);
    const struct nmt_range forwarding = {(uintptr_t)__start_nmt_forwarding,
                                         (uintptr_t)__stop_nmt_forwarding};
    const uintptr_t from = nmt_caller_address(caller);
    void *result =
        nmt_range_holds(thunk->owner->own_code, from) || nmt_range_holds(forwarding, from) ||
                NMT_IS_MARKED(wrapper_mark)
            ? thunk->next(NMT_ARGUMENTS)
            : thunk->handler(NMT_ARGUMENTS, thunk->next, &thunk->owner->allocator, caller);
    nmt_signal_fence(); /* a tail call would take the return address out of the section */
    return result;
}

#define DEFINE_THUNK(number)                                                                       \
    static void *thunk_##number(NMT_PARAMETERS)                                                    \
    {                                                                                              \
        return enter(NMT_ARGUMENTS, &thunks[number], NMT_CALLER());                                \
    }
#define RETURN_THUNK(number)                                                                       \
    case number:                                                                                   \
        return thunk_##number;

EACH_THUNK(DEFINE_THUNK)

/* A table would have to be relocated in every process. */
static void *code_of(size_t number)
{
    switch (number) {
        EACH_THUNK(RETURN_THUNK)
    default:
        return NULL;
    }
}

static size_t find(const void *function)
{
    size_t number = 0;
    while (number < end && (void *)thunks[number].next != function)
        number++;
    return number;
}

size_t nmt_thunks_left(void)
{
    return NMT_COUNT_OF(thunks) - live_count;
}

void *nmt_thunk_make(const struct nmt_thunk_owner *owner, void *function, nmt_handler *handler)
{
    size_t number = find(function);
    if (number == end) {
        number = find(NULL);
        thunks[number] = (struct thunk){function, handler, owner};
        end += number == end;
        live_count++;
    }
    return code_of(number);
}

void *nmt_thunk_around_wrapper(void *function)
{
    return nmt_thunk_make(NULL, function, NULL);
}

void *nmt_thunk_of(const void *function)
{
    size_t number = find(function);
    return function != NULL && number < end && thunks[number].owner != NULL ? code_of(number)
                                                                            : NULL;
}

void nmt_thunks_release(const struct nmt_thunk_owner *owner)
{
    for (struct thunk *thunk = thunks; thunk < thunks + end; thunk++) {
        if (thunk->owner == owner) {
            *thunk = (struct thunk){0};
            live_count--;
        }
    }
}
